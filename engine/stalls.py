"""Clocks that leave out the time in which the event loop stood still, because it was blocked or suspended.

Less than a second of each such pause counts towards an agent's time.
"""

import math
from contextvars import ContextVar
from time import monotonic

BEAT_SECONDS = 0.025
_SLOW_BEAT_SECONDS = 0.2
_CALM_SECONDS = 5.0  # with no stall, after which beats slow down: waking 40 times a second takes 1% of a core
_LONG_STALL_SECONDS = 0.5


class Stalls:
    """A stall begins when the loop is BEAT_SECONDS late for `beat`. Before any beat, both clocks are ordinary."""

    __slots__ = ("_calm_from", "_lost", "_lost_to_long", "stalled_from")

    def __init__(self) -> None:
        self.stalled_from = math.inf  # unless a beat comes first
        self._calm_from = monotonic() + _CALM_SECONDS
        self._lost, self._lost_to_long = 0.0, 0.0

    def beat(self) -> float:
        """Gives the seconds until the next is due."""
        now = monotonic()
        stall = now - self.stalled_from
        if stall > 0:
            self._lost += stall
            self._calm_from = now + _CALM_SECONDS
        if stall > _LONG_STALL_SECONDS:
            self._lost_to_long += stall
        pause = BEAT_SECONDS if now < self._calm_from else _SLOW_BEAT_SECONDS
        self.stalled_from = now + pause + BEAT_SECONDS
        return pause

    def loop_time(self) -> float:
        """For timing code that needs the loop."""
        now = monotonic()
        if now > self.stalled_from:
            now = self.stalled_from
        return now - self._lost

    def remote_time(self) -> float:
        """For timing a server. It works on through a short stall, but may well have finished during a long one."""
        now = monotonic()
        if now - self.stalled_from > _LONG_STALL_SECONDS:
            now = self.stalled_from
        return now - self._lost_to_long


STALLS = ContextVar("stalls", default=Stalls())  # noqa: B039 (the default never beats, and so never changes)
