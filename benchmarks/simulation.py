"""Campaigns on a simulated clock: made-up trials, through the engine's own backlogs, queue, prices and records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import heappop, heappush
from math import prod
from pathlib import Path

import msgspec
import numpy as np

from engine.models.prices import Billing, ListPrice, look_up
from engine.records.manifest import Manifest, ModelPin, TaskPin
from engine.records.run import Run, write_manifest
from engine.records.spend import Spend
from engine.records.trial import FORMAT, Trial
from engine.running.budget import Budget
from engine.running.jobs import Job, result_of
from engine.running.order import fair_order
from engine.running.queue import TrialQueue
from engine.running.trials import TrialBacklog
from engine.terminal import stay_quiet

TASKS, REPEATS = 507, 20
_TASKS_A_FAMILY, _DOMAINS = 7, 6


@dataclass(frozen=True)
class FittedModel:
    """Its tasks' pass rates follow the beta distribution that gives this pass@1 and this share of tasks at 20/20."""

    pass_at_1: float
    dependable_share: float
    usd_per_trial: float

    @cached_property
    def beta(self) -> tuple[float, float]:
        low, high = 0.001, 1000.0
        for _ in range(60):
            size = (low * high) ** 0.5
            all_pass = prod((self.pass_at_1 * size + k) / (size + k) for k in range(REPEATS))
            low, high = (size, high) if all_pass > self.dependable_share else (low, size)
        return self.pass_at_1 * size, (1 - self.pass_at_1) * size


PUBLISHED = [
    FittedModel(percent / 100, dependable / TASKS, usd / TASKS / REPEATS)
    for percent, dependable, usd in (  # ThinkingBox-Bench's pass@1, tasks at 20/20 and cost of 20 runs
        (65.36, 128, 869.80),
        (58.31, 231, 1720.60),
        (67.16, 241, 1880.77),
        (61.91, 82, 800.00),
        (66.50, 241, 3206.00),
        (59.19, 102, 1587.60),
        (46.28, 44, 878.00),
        (57.37, 68, 1406.40),
        (51.70, 38, 925.80),
    )
]
WEAKEST = [FittedModel(rate, 0.08 * rate, 800 / TASKS / REPEATS) for rate in (0.45, 0.40, 0.35)]
"""Only their retention of 8% is published. Their pass rates and costs are assumed, just under the lowest above."""


class World:
    """How every repeat of every task would go for each model, whether or not it is run.

    Half of a family's tasks share one pass rate. Failures take longer than passes, and on harder tasks more are silent.
    """

    def __init__(self, models: Sequence[FittedModel], seed: int, tasks: int = TASKS, failure_length: float = 2) -> None:
        random, families = np.random.default_rng(seed), np.arange(tasks) // _TASKS_A_FAMILY
        self.models = {f"sim-{index}": model for index, model in enumerate(models)}
        self.tasks = {
            f"task-{index}": TaskPin(domain=f"domain-{family % _DOMAINS}", family=f"family-{family}")
            for index, family in enumerate(families)
        }
        self._rows = {task: row for row, task in enumerate(self.tasks)}
        self.passes, self.silent, self.lengths, self._tokens = {}, {}, {}, {}
        for name, model in self.models.items():
            own, shared = random.beta(*model.beta, size=(2, tasks))
            rates = np.where(random.random(tasks) < 0.5, own, shared[families])[:, None]
            passes = self.passes[name] = random.random((tasks, REPEATS)) < rates
            self.silent[name] = ~passes & (random.random(passes.shape) < 0.9 - 0.6 * rates)
            self.lengths[name] = random.uniform(0.5, 1.5, passes.shape) * np.where(passes, 1, failure_length)
            self._tokens[name] = np.round(self.lengths[name] * model.usd_per_trial / _usd_per_token()).astype(int)

    def full_cost(self, model: str) -> float:
        """Of every repeat, at the standard tier."""
        return float(self._tokens[model].sum() * _usd_per_token())

    def _trial(self, job: Job, start: float, service_tier: str) -> Trial:
        place, pin = (self._rows[job.task], job.repeat), self.tasks[job.task]
        passed, length = bool(self.passes[job.model][place]), float(self.lengths[job.model][place])
        spend = Spend(None, None, calls=1, output=int(self._tokens[job.model][place]))
        _price().charge(spend, service_tier, Billing())
        return Trial(
            format=FORMAT,
            model=job.model,
            task=job.task,
            repeat=job.repeat,
            attempt=1,
            revision=0,
            status="pass" if passed else "fail",
            domain=pin.domain,
            family=pin.family,
            ending="done",
            silent=bool(self.silent[job.model][place]),
            signature=None if passed else "wrong_update",
            kinds=() if passed else ("wrong",),
            turns=1,
            tool_calls=1,
            seconds=length,
            finished=start + length,
            grader=1,
            agent=spend,
        )

    def trials(self, *, adaptive: bool, service_tier: str = "", concurrency: int = 256) -> Iterator[Trial]:
        """A campaign's trials, in the order in which they finish."""
        estimates = dict.fromkeys(fair_order(self.tasks), 0.0)
        backlogs = [TrialBacklog(name, estimates, REPEATS, stay_quiet) for name in self.models]
        for backlog in backlogs:
            backlog.adaptive = adaptive
        queue, now = TrialQueue(backlogs, concurrency, Budget(None), {}), 0.0
        in_flight: list[tuple[float, tuple[str, str, int], Trial]] = []
        while queue.has_work:
            for job in queue.admit(concurrency):
                trial = self._trial(job, now, service_tier)
                heappush(in_flight, (trial.finished or now, job.slot, trial))
            now, _, trial = heappop(in_flight)
            queue.finish(result_of(trial))
            yield trial

    def write(self, path: Path, trials: Iterable[Trial], *, adaptive: bool) -> Run:
        """A run of slim records alone, in place of any that was there."""
        models = {name: ModelPin(settings={"model": name}, simulated=True) for name in self.models}
        manifest = Manifest(
            format=FORMAT, engine="", created="", repeats=REPEATS, adaptive=adaptive, models=models, tasks=self.tasks
        )
        write_manifest(path, manifest)
        (path / "trials").mkdir(exist_ok=True)
        (path / "trials" / "log.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(trials))
        return Run(path)


@cache
def _price() -> ListPrice:
    """A list price whose flex tier is half the standard one."""
    price = look_up("gpt-5.4", "openai", "")
    assert price is not None
    return price


def _usd_per_token() -> float:
    """The trials' tokens are all output."""
    _, price = _price().bands()[-1]
    return price.output / 1e6
