"""The slowest trials and tasks, which a run waits for at its end. A pilot is too small to have met them.

Lengths are taken to be log-normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, inf, sqrt
from statistics import NormalDist, fmean

import numpy as np

from engine.planning.samples import Array, Sample

_SHORTEST = 1e-6  # seconds, so that every length has a logarithm
_FEWEST_TASKS = 3
_TYPICAL_TASK_VARIANCE = 0.1  # of the logarithm of a task's mean length, until it has been measured


def slowest_trial(durations: Sequence[float], among: float) -> float:
    """The likely length of the slowest among that many trials, from a sample of their lengths."""
    seen = float(np.quantile(durations, 1 - 1 / among))
    if among <= len(durations):
        return seen
    logs = _logs(durations)
    return max(seen, exp(logs.mean() + _highest_of(among) * logs.std()))


@dataclass(frozen=True)
class Sequences:
    """The runs of repeats, one for each task that keeps passing, in which each repeat waits for the one before."""

    count: float = 0.0
    repeats: int = 0  # in each
    seconds: float = 0.0  # of a repeat, on average
    log_variance: float = _TYPICAL_TASK_VARIANCE  # of a sequence's length

    @classmethod
    def fit(cls, sample: Sample, kept: Array, count: float, repeats: int, typical_seconds: float) -> "Sequences":
        """To the tasks where `kept` is 1, if enough of them have passed twice."""
        tasks = [seconds for task, seconds in sample.pass_durations.items() if kept[task] and len(seconds) > 1]
        if len(tasks) < _FEWEST_TASKS:
            return cls(count, repeats, typical_seconds)
        logs = [_logs(seconds) for seconds in tasks]
        within = fmean(each.var(ddof=1) for each in logs)
        of_means = float(np.var([each.mean() for each in logs], ddof=1))
        between = max(of_means - fmean(within / len(each) for each in logs), 0.0)
        return cls(count, repeats, fmean(map(fmean, tasks)), between + within / repeats)

    def longest(self, among: float = inf) -> float:
        """The likely seconds of the longest among that many."""
        above_mean = exp(_highest_of(min(among, self.count)) * sqrt(self.log_variance) - self.log_variance / 2)
        return self.repeats * self.seconds * max(above_mean, 1.0)


def _highest_of(count: float) -> float:
    """The expected highest of that many standard normal values, by Blom's formula."""
    count = max(count, 1)
    return NormalDist().inv_cdf((count - 0.375) / (count + 0.25))


def _logs(seconds: Sequence[float]) -> Array:
    logs: Array = np.log(np.maximum(seconds, _SHORTEST))
    return logs
