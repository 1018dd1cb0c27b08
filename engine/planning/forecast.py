"""The cost and time of a campaign's trials that are left, with intervals.

A model's figures are rough until it has trials on ten tasks, in five families and in every domain. With no trials, they
come from the tasks alone, and may be ROUGHNESS times too high or too low, because models differ widely in how much they
reason. For the nine models with published ThinkingBox-Bench costs, that estimate is 0.34 to 3.1 times the published
figure.

An adaptive campaign is harder to forecast, because much of its cost is in its dependable tasks. Against the fake
provider, up to a third of 2% pilots missed the cost by more than 15%. With a high concurrency, the slowest dependable
task sets the time, which a pilot can miss by half.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import exp, hypot, sqrt
from typing import NamedTuple

import numpy as np

from engine.config.campaign import Selection
from engine.errors import some
from engine.planning.limits import CPU, in_flight_uses, rate_uses
from engine.planning.pass_rates import PassRates
from engine.planning.samples import Array, Column, Sample
from engine.planning.schedule import SEQUENCE, Demand, Limited, schedule
from engine.planning.stragglers import Sequences
from engine.planning.usage import usage_per_trial
from engine.records.manifest import FIRST_REPEATS
from engine.running.part import select_part
from engine.running.workers.capacity import useful_cores, worker_count
from engine.terminal import stay_quiet

ROUGHNESS = 3.5
"""How many times too high or too low an estimate may be. ThinkingBox-Bench's nine published costs lie within this."""

_GROUPS = 10  # of a model's measured tasks. Its interval comes from leaving out each in turn: the jackknife
_STUDENT = 2.262  # t at 97.5% for that many groups
_FEWEST_FAMILIES = 5
_USUAL_PILOT = 2  # percent
_TIME_DOUBT = 0.15  # that no pilot removes: a run ends with the slowest of its last trials
_SEQUENCE_DOUBT = 0.4  # the same, where the slowest task alone sets the time


class Range(NamedTuple):
    likely: float
    low: float
    high: float


@dataclass(frozen=True)
class Projection:
    """One reckoning of all that is left."""

    trials: dict[str, float]  # by model
    usage: dict[str, Array]  # of those trials together
    time: Limited

    @property
    def total(self) -> Array:
        total: Array = np.sum(list(self.usage.values()), axis=0)
        return total

    @property
    def usd(self) -> float:
        return float(self.total[:, Column.USD].sum())

    @property
    def seconds(self) -> float:
        return self.time.amount


class Forecast:
    def __init__(self, selection: Selection, samples: Mapping[str, Sample]) -> None:
        self._selection, self._samples = selection, samples
        reasons = {name: _why_rough(selection, _task_ids(selection, sample)) for name, sample in samples.items()}
        self.rough = {name: reason for name, reason in reasons.items() if reason}
        self.likely = self._project()
        self._lowest, self._highest = self._project(1 / ROUGHNESS), self._project(ROUGHNESS)
        measured = len(self.rough) < len(samples)
        self._replicates = [self._project(without=group) for group in range(_GROUPS)] if measured else []

    @property
    def usd(self) -> Range:
        return self.range(lambda projection: projection.usd)

    @property
    def seconds(self) -> Range:
        doubt = _SEQUENCE_DOUBT if self.likely.time.limit == SEQUENCE else _TIME_DOUBT
        likely, low, high = self.range(lambda projection: projection.seconds, doubt)
        if self.likely.time.limit == CPU:  # whose speed is assumed, and never measured
            return Range(likely, min(low, likely / ROUGHNESS), max(high, likely * ROUGHNESS))
        return Range(likely, low, high)

    def range(self, figure: Callable[[Projection], float], doubt: float = 0.0) -> Range:
        """A 95% interval, widened by the models whose figures are rough, and by any relative `doubt` besides."""
        replicates = np.array([figure(replicate) for replicate in self._replicates])
        logs = np.log(replicates[replicates > 0])
        margin = exp(hypot(_STUDENT * sqrt((_GROUPS - 1) * logs.var()), doubt)) if len(logs) else 1.0
        return Range(figure(self.likely), figure(self._lowest) / margin, figure(self._highest) * margin)

    def _project(self, rough_factor: float = 1.0, without: int | None = None) -> Projection:
        selection, certain = self._selection, certain_repeats(self._selection)
        planned = len(selection.agents) * len(selection.cases) * selection.repeats
        workers = worker_count(selection, useful_cores(planned), stay_quiet)
        trials, usages, demands = {}, {}, []
        for name, sample in self._samples.items():
            kept = _measured_tasks(sample, None if name in self.rough else without)
            left = PassRates.fit(sample, kept).trials_left(sample, selection.repeats, certain)
            usage = usage_per_trial(sample, kept, left)
            if name in self.rough:
                usage = usage * rough_factor
            trials[name], usages[name] = left.sum(), usage * left.sum()
            if left.any():
                demands.append(_demand(selection, name, sample, kept, left, usage, workers))
        return Projection(trials, usages, schedule(demands))


def certain_repeats(selection: Selection) -> int:
    """How many repeats a task gets whatever their outcome."""
    if selection.stop_at_first_failure:
        return 1
    return min(FIRST_REPEATS, selection.repeats) if selection.adaptive else selection.repeats


def useful_pilot(selection: Selection, samples: Mapping[str, Sample]) -> int | None:
    """The percentage of the smallest pilot that is large enough, unless it would measure no new task."""
    for percent in range(_USUAL_PILOT, 101):
        tasks = select_part(selection, pilot=percent).cases.keys()
        if len(tasks) == len(selection.cases) or not _why_rough(selection, tasks):
            break
    return None if all(tasks <= _task_ids(selection, sample) for sample in samples.values()) else percent


def _task_ids(selection: Selection, sample: Sample) -> set[str]:
    return {task for task, trials in zip(selection.cases, sample.trials, strict=True) if trials}


def _why_rough(selection: Selection, tasks: Collection[str]) -> str:
    """Why trials of these tasks say too little of the rest, if they do."""
    if not tasks:
        return "no trial has been measured"
    if len(tasks) < _GROUPS:
        return f"fewer than {_GROUPS} tasks have been measured"
    cases, measured = selection.cases.values(), [selection.cases[task] for task in tasks]
    if missing := {case.backend.name for case in cases} - {case.backend.name for case in measured}:
        return f"no trial of {some(sorted(missing))} has been measured"
    seen, families = (len({case.family or case.id for case in each}) for each in (measured, cases))
    return "too few families of tasks have been measured" if seen < min(_FEWEST_FAMILIES, families) else ""


def _measured_tasks(sample: Sample, without: int | None) -> Array:
    """1 for each task that has trials, unless it is in that group, and otherwise 0."""
    kept = np.minimum(sample.trials, 1)
    if without is not None:
        kept[np.flatnonzero(kept)[without::_GROUPS]] = 0
    return kept


def _demand(
    selection: Selection, name: str, sample: Sample, kept: Array, left: Array, usage: Array, workers: int
) -> Demand:
    agent, seconds = selection.agents[name], usage[:, Column.SECONDS].sum()
    sizes = left * sample.estimated[:, :, Column.CALLS].sum(axis=1)
    return Demand(
        trials=left.sum(),
        seconds=seconds,
        in_flight_uses=in_flight_uses(selection, agent),
        rate_uses=rate_uses(selection, agent, usage, seconds * sizes / sizes.sum(), workers),
        durations=sample.durations,
        sequences=_sequences(selection, sample, kept, left, seconds),
    )


def _sequences(selection: Selection, sample: Sample, kept: Array, left: Array, seconds: float) -> Sequences:
    certain = certain_repeats(selection)
    unbroken = sample.trials[(left > 0) & (sample.passes == sample.trials)]  # the tasks that may run every repeat
    fewest_passes = int(unbroken.min(initial=selection.repeats))
    repeats = selection.repeats - max(certain, fewest_passes + 1)
    if repeats <= 0:
        return Sequences()
    later_trials = (left - np.maximum(certain - sample.trials, 0)).sum()
    return Sequences.fit(sample, kept, later_trials / repeats, repeats, seconds)
