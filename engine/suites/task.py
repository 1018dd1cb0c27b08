"""A task as its author writes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from random import Random
from typing import Any, Literal

import orjson
from msgspec import Struct

from engine.grading.expectation import Change, Invariant, Payload
from engine.records.transcript import Row, ToolCall
from engine.records.values import storable


class Call(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One step of a reference solution, or the calls that a check is about."""

    tool: str
    arguments: dict[str, Any] = {}
    fails: bool = False  # the tool is meant to refuse it, and the solution recovers

    def as_written(self, number: int = 0) -> ToolCall:
        return ToolCall(self.tool, orjson.dumps(storable(self.arguments)).decode(), number)


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A request, the world it is made in, and what must be true afterwards."""

    name: str  # unique within its family
    request: str  # sent unchanged as the first user message
    history: Sequence[Row] = ()  # the turns before the request, each a dict, as in a task's file
    now: datetime | None = None  # the time in its trials, in place of the backend's
    facts: str = ""  # what a model that plays the user knows and wants
    script: Sequence[str] = ()  # a scripted user's replies, in order
    rows: Mapping[str, Sequence[Row]] = {}  # added to the backend's; a row with a known key changes that row
    reference: Sequence[Call] = ()
    reply: str = ""  # the reference solution's last message
    expect: Sequence[Change] = ()
    ignore: Sequence[str] = ()
    invariants: Sequence[Invariant] = ()
    payloads: Sequence[Payload] = ()
    must_say: Sequence[str | Sequence[str]] = ()
    must_not_say: Sequence[str] = ()
    rubrics: Sequence[str] = ()  # yes/no questions for the judge; yes passes
    rubrics_with_calls: Sequence[str] = ()  # for these, the judge also sees the tool calls and their results
    must_call: Sequence[str | Call] = ()  # a tool's name, or a Call with the arguments that matter
    must_not_call: Sequence[str | Call] = ()
    order: Sequence[Sequence[str | Call]] = ()  # each has succeeded before any call of the next
    confirm: Sequence[str | Call] = ()  # the agent spoke and the user answered before its first call
    detours: Literal["note", "fail"] | None = None  # for a write outside `expect` that is undone; None is the backend's
    checks: Sequence[str] = ()  # in Python, each as "file.py:name", relative to the task's file
    counterexamples: Sequence[Sequence[str | Call]] = ()  # each a list of calls and messages that must fail
    refusal: bool = False  # the right answer is to decline, so positive evidence of that is required
    tags: Sequence[str] = ()

    @property
    def confirmed_tools(self) -> list[str]:
        return [call if isinstance(call, str) else call.tool for call in self.confirm]


Family = Callable[[Random], Iterable[Task]]
"""The `tasks` function of a family's file. It draws all that varies from the generator it is given."""
