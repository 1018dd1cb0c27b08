"""An agent's working time."""

from typing import Self

from engine.stalls import STALLS


class Clock:
    """It runs from its making, and not while the loop is stalled. Pauses that overlap count once."""

    __slots__ = ("_counted", "_now", "_pauses", "_since")

    def __init__(self) -> None:
        self._now = STALLS.get().loop_time
        self._counted, self._since, self._pauses = 0.0, self._now(), 0

    @property
    def running(self) -> bool:
        return not self._pauses

    @property
    def seconds(self) -> float:
        return self._counted + (0.0 if self._pauses else self._now() - self._since)

    def add(self, seconds: float) -> None:
        self._counted += seconds

    def paused(self) -> Self:
        """For `with`. It is written out because every model call pauses the clock, and `contextmanager` is slow."""
        return self

    def __enter__(self) -> None:
        self._counted = self.seconds
        self._pauses += 1

    def __exit__(self, *_: object) -> None:
        self._pauses -= 1
        self._since = self._now()
