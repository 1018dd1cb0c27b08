"""Tasks in the making, and where they come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from engine.records.values import clean
from engine.suites.protocol import Case
from engine.synthesis.cards import Card

Filter = Literal["malformed", "off_card", "unsolvable", "trivial", "duplicate", "errors", "too_easy", "too_hard"]
"""In the order in which a candidate meets them."""


class Rejected(Exception):
    def __init__(self, gate: Filter, reason: str) -> None:
        super().__init__(clean(reason))
        self.gate = gate


class Stopped(Exception):
    """The work can't go on now, and can be resumed. The message says why."""


class Interrupted(Stopped):
    """The user asked for it."""


@dataclass(eq=False)
class Source:
    """One source of tasks for a card: a case of a family to draw again, or a backend to write for."""

    card: Card
    like: Case  # a diagnostic task, for its backend and its file
    family: str
    prefix: str  # of its tasks' names, and so of their seeds: it differs from round to round
    originals: int = 0  # made so far
    kept: list[Case] = field(default_factory=list)  # of those
    misses: int = 0  # rejections in a row, variants included


@dataclass(eq=False)
class Candidate:
    source: Source
    name: str
    number: int  # among its source's originals, or its parent's variants
    parent: Case | None = None  # the kept task that it is a variant of
    text: str = ""  # the task as JSON, in its latest attempt
    attempts: int = 0
    case: Case | None = None
    rejection: Rejected | None = None

    @property
    def id(self) -> str:
        return f"{self.source.family}/{self.name}"


class Maker(Protocol):
    repairs: int  # how often a candidate may be made again, knowing why it was rejected

    async def make(self, candidates: Sequence[Candidate]) -> None:
        """Give each its `text`. Raises Stopped."""


def backend_folder(case: Case) -> Path:
    return Path(case.source).parents[2] / "backends" / case.backend.name
