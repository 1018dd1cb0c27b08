"""The one rule for `budget_usd`: a job starts only if there is room for it, and for all that are in flight."""

from collections import defaultdict
from dataclasses import dataclass
from math import sqrt

from engine.records.run import Run
from engine.running.jobs import Job, JobResult

_MARGIN = 1.25


@dataclass
class _Forecast:
    """Each job's estimate, scaled by how the estimates have turned out, and never below the dearest job so far."""

    finished: int = 0
    paid: float = 0.0
    estimated: float = 0.0
    dearest: float = 0.0
    in_flight: int = 0
    estimated_in_flight: float = 0.0

    @property
    def scale(self) -> float:
        return self.paid / self.estimated if self.estimated else 1.0

    @property
    def caution(self) -> float:
        """How many times its likely cost is set aside for a job: several, while few are known."""
        return _MARGIN + 4 / sqrt(self.finished or 1)

    @property
    def reserved(self) -> float:
        return self.caution * max(self.in_flight * self.dearest, self.estimated_in_flight * self.scale)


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

    @property
    def overspent(self) -> bool:
        """The forecasts were too low, and the jobs in flight must stop."""
        return self.limit is not None and self.spent >= self.limit and self.spent > self._spent_before

    @property
    def refusal(self) -> str:
        spent = f"${self.spent:,.2f} of budget_usd = {self.limit:g} is spent"
        return f"{spent}, which leaves too little to go on. Raise the budget, then resume."

    def allows(self, job: Job) -> bool:
        if self.limit is None or _is_free(job):
            return True
        forecasts, forecast = self._forecasts.values(), self._forecast(job)
        likely = max(forecast.dearest, job.estimate * forecast.scale)
        if any(each.in_flight for each in forecasts):
            need = sum(each.reserved for each in forecasts) + likely * forecast.caution
        else:
            need = likely * _MARGIN if self.spent else 0.0  # an estimate alone never keeps a run from starting
        return self.spent < self.limit and self.spent + need <= self.limit

    def reserve(self, job: Job) -> None:
        if self.limit and not _is_free(job):
            forecast = self._forecast(job)
            forecast.in_flight += 1
            forecast.estimated_in_flight += job.estimate

    def release(self, job: Job, result: JobResult) -> None:
        if self.limit and not _is_free(job):
            forecast = self._forecast(job)
            forecast.in_flight -= 1
            forecast.estimated_in_flight = forecast.estimated_in_flight - job.estimate if forecast.in_flight else 0.0
            self.learn(job, result)

    def learn(self, job: Job, result: JobResult) -> None:
        """A job that an error cut short shows only the least that one can cost."""
        forecast, usd = self._forecast(job), result.usd
        forecast.dearest = max(forecast.dearest, usd)
        if result.status in ("pass", "fail") and (usd or not job.stored):
            forecast.finished += 1
            forecast.paid += usd
            forecast.estimated += job.estimate

    def _forecast(self, job: Job) -> _Forecast:
        return self._forecasts[job.model, job.stored is not None]


def _is_free(job: Job) -> bool:
    """Grading that asks no judge."""
    return job.stored is not None and not job.estimate
