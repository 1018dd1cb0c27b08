"""Which jobs may start now: the one place that keeps the concurrency, each backend's `max_open` and the budget."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from engine.records.trial import Slot
from engine.running.backlog import Backlog
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult
from engine.suites.protocol import Case


class TrialQueue:
    """Each backlog has an equal part of the concurrency, so a model that stalls holds up no other."""

    def __init__(
        self, backlogs: Sequence[Backlog], concurrency: int, budget: Budget, cases: Mapping[str, Case]
    ) -> None:
        self.backlogs, self.concurrency, self.budget = backlogs, concurrency, budget
        self.in_flight: dict[Slot, tuple[Job, Backlog | None]] = {}
        self._turns = deque(backlogs)
        self._capped = {task: case.backend for task, case in cases.items() if case.backend.max_open}
        self._open: Counter[str] = Counter()

    @property
    def has_work(self) -> bool:
        return bool(self.in_flight) or any(backlog.waiting and not backlog.stopped for backlog in self.backlogs)

    def admit(self, limit: int) -> Iterator[Job]:
        """Start jobs from each backlog in turn, until `limit` are in flight or none may start."""
        most, refusals = self._concurrency_each(), 0
        while refusals < len(self._turns) and len(self.in_flight) < limit:
            backlog = self._turns[0]
            self._turns.rotate(-1)
            job = backlog.peek() if backlog.in_flight < most else None
            if job is None or self.obstacle(job):
                refusals += 1
            else:
                refusals = 0
                self.start(job, backlog)
                yield job

    def obstacle(self, job: Job) -> Literal["concurrency", "max_open", "budget"] | None:
        if len(self.in_flight) >= self.concurrency:
            return "concurrency"
        if (backend := self._capped.get(job.task)) and self._open[backend.name] == backend.max_open:
            return "max_open"
        return None if self.budget.allows(job) else "budget"

    def start(self, job: Job, backlog: Backlog | None = None) -> None:
        """A job that a client asked for comes from no backlog."""
        self.in_flight[job.slot] = job, backlog
        self.budget.reserve(job)
        if backend := self._capped.get(job.task):
            self._open[backend.name] += 1
        if backlog:
            backlog.take(job)

    def finish(self, result: JobResult) -> None:
        job, backlog = self.in_flight.pop(result.slot)
        self.budget.release(job, result)
        if backend := self._capped.get(job.task):
            self._open[backend.name] -= 1
        if backlog:
            backlog.finish(job, result)
            if self.budget.limit and result.unmetered and result.status != "error":
                backlog.stop("it reports no usage, so budget_usd can't be kept. Remove the budget.")

    def _concurrency_each(self) -> int:
        """What a backlog's cap keeps it from using is shared among the rest."""
        spare = self.concurrency
        caps = sorted(backlog.cap or spare for backlog in self._turns if backlog.waiting and not backlog.stopped)
        while len(caps) > 1 and caps[0] * len(caps) < spare:
            spare -= caps.pop(0)
        return math.ceil(spare / max(len(caps), 1))
