"""The one rule for `budget_usd`: a job starts only if there is room for it, and for all that are in flight.

The budget covers every call in the run's journal: all roles, resumes and regrades, and errored and abandoned attempts.
`regrade`, `serve` and `synth` keep the same rule, and grading that asks no judge needs no budget.

A job's cost is judged by the model's mean so far, with a margin that narrows as jobs finish. So a run normally stops a
few trials short, with all its money in graded trials. If spend reaches the budget anyway, no further call is sent. Once
the budget is raised, the unfinished conversations go on first.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from engine.records.run import Run
from engine.records.trial import Slot
from engine.running.jobs import Job, JobResult
from engine.terminal import money

_MARGIN = 1.25
_DOUBT = 30.0  # how many times dearer than the first job the next ones may be


@dataclass
class _Forecast:
    """What one model's jobs cost, for each unit of their size. Means are used, so one dear job holds up no other."""

    finished: int = 0
    tasks: set[str] = field(default_factory=set)  # of the finished jobs
    paid: float = 0.0
    size: float = 0.0
    held: dict[Slot, float] = field(default_factory=dict)  # the size that is set aside for each job in flight
    held_in_all: float = 0.0
    size_in_flight: float = 0.0
    paid_in_flight: float = 0.0

    @property
    def rate(self) -> float:
        """Cheap jobs finish first, so what those in flight have already cost counts too, as half of their whole."""
        of_finished = self.paid / self.size if self.size else 1.0
        return max(of_finished, 2 * self.paid_in_flight / self.size_in_flight) if self.held else of_finished

    def size_to_hold(self, job: Job) -> float:
        """Many times its own while little is known. Repeats of one task say little about another."""
        evidence = self.finished if job.task in self.tasks else len(self.tasks)
        return _size(job) * (_MARGIN + _DOUBT / max(evidence, 1))


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit, self.spent = limit, 0.0
        self.by_model: dict[str, float] = defaultdict(float)
        self._spent_before = 0.0
        # By model, and by whether the job only grades.
        self._forecasts: dict[tuple[str, bool], _Forecast] = defaultdict(_Forecast)

    def read_journal(self, run: Run) -> None:
        """Start from all that the run has spent."""
        self.by_model.clear()
        for total in run.spend().values():
            self.by_model[total.model] += total.known_usd
        self.spent = self._spent_before = sum(self.by_model.values())

    def spend(self, model: str, usd: float) -> None:
        self.spent += usd
        self.by_model[model] += usd
        if self.limit and (forecast := self._forecasts[model, False]).held:
            forecast.paid_in_flight += usd

    @property
    def overspent(self) -> bool:
        """The forecasts were too low, and no further call may be made."""
        return self.limit is not None and self.spent >= self.limit and self.spent > self._spent_before

    @property
    def refusal(self) -> str:
        spent = f"{money(self.spent)} of budget_usd = {self.limit:g} is spent"
        return f"{spent}, which leaves too little to go on. Raise the budget."

    def allows(self, job: Job) -> bool:
        if self.limit is None or _is_free(job):
            return True
        forecasts, forecast = self._forecasts.values(), self._forecast(job)
        if any(each.held for each in forecasts):
            need = sum(each.held_in_all * each.rate for each in forecasts) + forecast.size_to_hold(job) * forecast.rate
        elif any(each.finished for each in forecasts):
            need = _size(job) * _MARGIN * forecast.rate
        else:
            need = 0.0  # an estimate alone never keeps a run from going on
        return self.spent < self.limit and self.spent + need <= self.limit

    def reserve(self, job: Job) -> None:
        if self.limit and not _is_free(job):
            forecast = self._forecast(job)
            forecast.held[job.slot] = held = forecast.size_to_hold(job)
            forecast.held_in_all += held
            forecast.size_in_flight += _size(job)
            forecast.paid_in_flight += job.paid

    def release(self, job: Job, result: JobResult) -> None:
        if self.limit and not _is_free(job):
            forecast = self._forecast(job)
            forecast.held_in_all -= forecast.held.pop(job.slot)
            forecast.size_in_flight -= _size(job)
            forecast.paid_in_flight -= _cost(job, result)
            if not forecast.held:
                forecast.held_in_all = forecast.size_in_flight = forecast.paid_in_flight = 0.0
            self.learn(job, result)

    def learn(self, job: Job, result: JobResult) -> None:
        """A job that an error cut short shows nothing."""
        if self.limit and result.status in ("pass", "fail") and (result.usd or not job.stored):
            forecast = self._forecast(job)
            forecast.finished += 1
            forecast.tasks.add(job.task)
            forecast.paid += _cost(job, result)
            forecast.size += _size(job)

    def _forecast(self, job: Job) -> _Forecast:
        return self._forecasts[job.model, job.stored is not None]


def _size(job: Job) -> float:
    """Its estimate. Jobs that have none count as equal, and as next to free until one has finished."""
    return job.estimate or 1e-9


def _cost(job: Job, result: JobResult) -> float:
    """All that it took of the budget. Only a worker says what was billed, and only a record what was counted."""
    return max(job.paid + result.billed, result.usd)


def _is_free(job: Job) -> bool:
    """Grading that asks no judge."""
    return job.stored is not None and not job.estimate
