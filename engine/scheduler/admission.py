"""Which trials may start now."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

from engine.sandbox.protocol import Backend
from engine.scheduler.forecast import MARGIN
from engine.scheduler.lane import Lane
from engine.scheduler.messages import Done, Job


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
        part = self._part()
        reserved = sum(lane.forecast.reserved for lane in self._turns if lane.forecast)
        refusals = 0
        while refusals < len(self._turns) and self.in_flight < limit:
            lane = self._turns[0]
            self._turns.rotate(-1)
            refusals += 1
            if lane.in_flight >= part or (task := lane.next_task()) is None:
                continue
            if (backend := self._capped.get(task)) and self._open[backend.name] == backend.max_open:
                continue
            if self.budget and (forecast := lane.forecast):
                likely = forecast.judging if lane.awaits_grading(task) else forecast.likely(task)
                need = likely * (forecast.caution if self.in_flight else MARGIN)
                # An estimate alone never keeps a run from starting.
                if (self.spent or self.in_flight) and self.spent + reserved + need > self.budget:
                    continue
                reserved += likely * forecast.caution
            if backend:
                self._open[backend.name] += 1
            self.in_flight, refusals = self.in_flight + 1, 0
            yield lane.take(task)

    def _part(self) -> int:
        """What a lane's cap keeps it from using is shared among the rest."""
        spare = self.concurrency
        caps = sorted(lane.cap or spare for lane in self._turns if lane.waiting and not lane.stopped)
        while len(caps) > 1 and caps[0] * len(caps) < spare:
            spare -= caps.pop(0)
        return -(-spare // max(len(caps), 1))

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
