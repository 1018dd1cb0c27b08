"""The jobs that are left to do. A backlog makes each only when it is asked, so size costs no memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from engine.running.jobs import Job, JobResult


class Backlog(ABC):
    def __init__(self, cap: int | None = None) -> None:
        self.cap = cap  # on its jobs in flight
        self.waiting = self.in_flight = 0
        self.stopped = ""  # why

    def peek(self) -> Job | None:
        """The job that should start next, if one may."""
        if self.stopped or (self.cap is not None and self.in_flight >= self.cap):
            return None
        return self._next()

    @abstractmethod
    def _next(self) -> Job | None: ...

    def take(self, job: Job) -> None:
        self.in_flight += 1

    def finish(self, job: Job, result: JobResult) -> None:
        self.in_flight -= 1
        if result.status == "stopped":
            self.stop(result.reason)

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason


class JobStream(Backlog):
    """Jobs in a given order. Those with an estimate go one at a time, until one has shown what they cost."""

    def __init__(self, jobs: Iterator[Job], cap: int | None = None) -> None:
        super().__init__(cap)
        self._jobs, self._cost_known = jobs, False
        self._advance()

    def _advance(self) -> None:
        self._first = next(self._jobs, None)
        self.waiting = 1 if self._first else 0

    def _next(self) -> Job | None:
        if self._first and self._first.estimate and self.in_flight and not self._cost_known:
            return None
        return self._first

    def take(self, job: Job) -> None:
        super().take(job)
        self._advance()

    def finish(self, job: Job, result: JobResult) -> None:
        super().finish(job, result)
        self._cost_known |= bool(result.usd)
