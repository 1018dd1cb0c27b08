"""What a part is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct


@dataclass(frozen=True)
class Bench:
    scratch: Path
    scale: float = 1.0
    inspect_python: Path | None = None
    tb: Path | None = None
    thinkingbox_data: Path | None = None
    verifiers_python: Path | None = None
    tau2: Path | None = None
    tau2_bench: Path | None = None

    def scaled(self, size: int, step: int = 1) -> int:
        return max(1, round(size * self.scale / step)) * step

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))


class Figure(Struct, omit_defaults=True):
    measure: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


Part = Callable[[Bench], Iterator[Figure]]


class Unsound(Exception):
    """A run did not do the work that it was meant to, so its figures would mean nothing."""


class Skipped(Exception):
    """A part lacks something that only the user can point to."""


def check(condition: object, complaint: str) -> None:
    if not condition:
        raise Unsound(complaint)
