"""The slowest trials and tasks, which a run waits for at its end. A pilot is too small to have met them.

Lengths are taken to be log-normal.
"""

from collections.abc import Sequence
from math import exp, sqrt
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


def slowest_task(sample: Sample, kept: Array, among: float, repeats: int, mean: float) -> float:
    """The mean length of that many passes of the slowest among that many tasks, from the tasks where `kept` is 1.

    Until enough of those have passed twice, it is a typical multiple of a trial's `mean` length.
    """
    tasks = [seconds for task, seconds in sample.pass_durations.items() if kept[task] and len(seconds) > 1]
    if len(tasks) < _FEWEST_TASKS:
        return mean * _above_the_mean(_TYPICAL_TASK_VARIANCE, among)
    logs = [_logs(seconds) for seconds in tasks]
    within = fmean(each.var(ddof=1) for each in logs)
    of_means = float(np.var([each.mean() for each in logs], ddof=1))
    between = max(of_means - fmean(within / len(each) for each in logs), 0.0)
    return fmean(map(fmean, tasks)) * _above_the_mean(between + within / repeats, among)


def _above_the_mean(log_variance: float, among: float) -> float:
    """How many times their mean the largest among that many is."""
    return max(exp(_highest_of(among) * sqrt(log_variance) - log_variance / 2), 1.0)


def _highest_of(count: float) -> float:
    """The expected highest of that many standard normal values, by Blom's formula."""
    count = max(count, 1)
    return NormalDist().inv_cdf((count - 0.375) / (count + 0.25))


def _logs(seconds: Sequence[float]) -> Array:
    logs: Array = np.log(np.maximum(seconds, _SHORTEST))
    return logs
