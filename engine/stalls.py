"""Clocks that leave out the time in which the event loop stood still, because it was blocked or suspended."""

import math
from contextvars import ContextVar
from time import monotonic

BEAT_SECONDS = 0.025
STALL_SECONDS = 2 * BEAT_SECONDS
_LONG_STALL_SECONDS = 0.5


class Stalls:
    """The loop calls `beat` every BEAT_SECONDS. Until it does, both clocks are the ordinary one."""

    __slots__ = ("_last_beat", "_lost", "_lost_to_long")

    def __init__(self) -> None:
        self._last_beat, self._lost, self._lost_to_long = math.inf, 0.0, 0.0

    def beat(self) -> None:
        now = monotonic()
        gap, self._last_beat = now - self._last_beat, now
        if gap > STALL_SECONDS:
            self._lost += gap - STALL_SECONDS
        if gap > _LONG_STALL_SECONDS:
            self._lost_to_long += gap - STALL_SECONDS

    def loop_time(self) -> float:
        """For timing code that needs the loop."""
        now = monotonic()
        if now - self._last_beat > STALL_SECONDS:
            now = self._last_beat + STALL_SECONDS
        return now - self._lost

    def remote_time(self) -> float:
        """For timing a server. It works on through a short stall, but may well have finished during a long one."""
        now = monotonic()
        if now - self._last_beat > _LONG_STALL_SECONDS:
            now = self._last_beat + STALL_SECONDS
        return now - self._lost_to_long


STALLS = ContextVar("stalls", default=Stalls())  # noqa: B039 (the default never beats, and so never changes)
