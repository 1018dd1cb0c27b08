"""Which trials may start now."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from math import sqrt

from engine.sandbox.protocol import Backend
from engine.scheduler.lane import Lane
from engine.scheduler.messages import Done, Job

_MARGIN = 1.25


class Admission:
    """Each model has an equal part of the concurrency, so one that stalls holds up no other."""

    def __init__(
        self,
        lanes: Sequence[Lane],
        backends: Mapping[str, Backend],
        concurrency: int,
        budget: float | None = None,
        spent: float = 0.0,
    ) -> None:
        self.lanes = {lane.model: lane for lane in lanes}
        self.concurrency, self.budget, self.spent = concurrency, budget, spent
        self.in_flight = 0
        self._turns = deque(lanes)
        self._capped = {task: backend for task, backend in backends.items() if backend.max_open}
        self._open: Counter[str] = Counter()

    @property
    def overspent(self) -> bool:
        return self.budget is not None and self.spent >= self.budget

    def admit(self, limit: int) -> Iterator[Job]:
        """Jobs in turn from each lane, until `limit` are in flight or none may start."""
        busy = sum(1 for lane in self._turns if lane.waiting and not lane.stopped)
        part = -(-self.concurrency // max(busy, 1))
        reserved = sum(lane.in_flight * _reserve(lane) for lane in self._turns) if self.budget else 0.0
        refusals = 0
        while refusals < len(self._turns) and self.in_flight < limit:
            lane = self._turns[0]
            self._turns.rotate(-1)
            refusals += 1
            if lane.in_flight >= part or (task := lane.next_task()) is None:
                continue
            if (backend := self._capped.get(task)) and self._open[backend.name] == backend.max_open:
                continue
            if self.budget:
                need = _reserve(lane) if self.in_flight else lane.dearest * _MARGIN
                if self.spent + reserved + need > self.budget:
                    continue
                reserved += _reserve(lane)
            if backend:
                self._open[backend.name] += 1
            self.in_flight, refusals = self.in_flight + 1, 0
            yield lane.take(task)

    def spend(self, model: str, usd: float) -> None:
        self.spent += usd
        self.lanes[model].usd += usd

    def finish(self, done: Done) -> None:
        lane = self.lanes[done.model]
        lane.finish(done)
        self.in_flight -= 1
        if backend := self._capped.get(done.task):
            self._open[backend.name] -= 1
        if self.budget and done.usd is None and done.status != "error":
            lane.stopped = lane.stopped or "it reports no usage, so budget_usd can't be kept. Remove the budget."


def _reserve(lane: Lane) -> float:
    """What is set aside for a trial in flight: the dearest so far, and several times that while few are known."""
    return lane.dearest * (_MARGIN + 4 / sqrt(lane.graded or 1))
