"""The fake provider as the benchmarks use it. It runs in their own process, so no harness is charged for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

from benchmarks.campaigns import TWELVE, Json
from benchmarks.figures import Figure, check
from benchmarks.provider import Answer, Call, Provider, Request, Script, judge, reference, user

PACE = 0.0015
"""Seconds of delay for each trial in flight. It leaves the engine time to spare, so its trials wait at the provider."""

_LONE_TRIALS = 2  # the run that measures start-up, and the trial that the engine makes before it fans out


def cast(agent: Script) -> dict[str, Script]:
    return {"agent": agent, **dict.fromkeys(TWELVE, agent), "user": user, "judge": judge}


def serving(tasks: Sequence[Json], **settings: Any) -> Provider:
    return Provider(cast(reference(tasks)), reasoning=False, **settings)


class Crowd:
    """A provider slow enough to hold a given number of trials at once, and to vouch that it did.

    It waits 1.5 ms for each trial in flight before it answers: 0.15 s at 100, and 15 s at 10,000. Other harnesses get
    50 ms for each, or their trials would queue for the CPU and not at the provider. A run is unsound unless the
    provider saw 95% to 100% of the intended number at once.
    """

    def __init__(self, agent: Script, in_flight: int, pace: float = PACE) -> None:
        self._agent, self._in_flight, self._delay = agent, in_flight, in_flight * pace
        self._opened, self._since = 0, 0.0
        self.provider = Provider(cast(self._answer) | {"floor": self._answer}, reasoning=False)

    def _answer(self, request: Request) -> Answer:
        """Trials that run alone are not delayed: they would take minutes, and show nothing."""
        self._opened += len(request.messages) == 1
        if self._opened > _LONE_TRIALS and not self._since:
            self._since, self.provider.settings.delay = monotonic(), self._delay
        return self._agent(request)

    @contextmanager
    def gathered(self) -> Iterator[str]:
        with self.provider.in_thread():
            yield self.provider.url
        peak, rejections = self.provider.stats.total.peak, self.provider.stats.rejections
        check(not rejections, f"The provider rejected requests: {dict(rejections)}")
        check(0.95 * self._in_flight <= peak <= self._in_flight, f"{peak} were in flight, not {self._in_flight}.")

    def figure(self, harness: str) -> Figure:
        total = self.provider.stats.total
        mean = total.request_seconds / (total.last - self._since)
        return Figure(f"{harness}: mean in flight at the provider (peak {total.peak:,})", mean)


def always_call(request: Request) -> Answer:
    """For the floor, which counts its own calls."""
    return Answer(calls=[Call(f"read_t{request.step}", {"id": 3})])
