"""An agent's working time."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic


class Clock:
    """It runs from its making. Pauses that overlap count once."""

    __slots__ = ("_counted", "_pauses", "_since")

    def __init__(self) -> None:
        self._counted, self._since, self._pauses = 0.0, monotonic(), 0

    @property
    def seconds(self) -> float:
        return self._counted + (0.0 if self._pauses else monotonic() - self._since)

    def add(self, seconds: float) -> None:
        self._counted += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._counted = self.seconds
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._since = monotonic()
