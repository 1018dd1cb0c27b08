"""Carrying the usage that was measured on some tasks over to the rest."""

import numpy as np

from engine.planning.samples import Array, Column, Sample

_PRIOR_TASKS = 3  # how many tasks' worth of weight goes to the guess that usage is in proportion to its estimate


def usage_per_trial(sample: Sample, kept: Array, left: Array) -> Array:
    """The mean usage of the trials that are `left` of each task, from the measured tasks where `kept` is 1.

    It is their weighted mean, corrected along a fitted line for how much larger or smaller the tasks that are left are
    estimated to be. Each role and column has its own line, whose slope lies between none and proportion.
    """
    target: Array = np.average(sample.estimated, axis=0, weights=left if left.any() else None)
    if not kept.any():
        return target
    weights = _weights(sample, kept, left) if left.any() else kept
    used = weights > 0
    measured = sample.measured[used] / sample.trials[used, None, None]
    estimated = np.nan_to_num(sample.estimated)
    known = np.isfinite(measured) * weights[used, None, None]
    x, y, tasks = estimated[used], np.nan_to_num(measured), used.sum()
    with np.errstate(divide="ignore", invalid="ignore"):  # a column may be unknown, or the same for every task
        known /= known.sum(axis=0)
        mean_x, mean_y = (known * x).sum(axis=0), (known * y).sum(axis=0)
        covariance = (known * (x - mean_x) * (y - mean_y)).sum(axis=0)
        variance = (known * (x - mean_x) ** 2).sum(axis=0)
        ratio, prior = mean_y / mean_x, _PRIOR_TASKS * estimated.var(axis=0)
        slope = np.clip((tasks * covariance + prior * ratio) / (tasks * variance + prior), 0, ratio)
    usage: Array = mean_y + np.where(np.isfinite(slope), slope, 0) * (np.nan_to_num(target) - mean_x)
    # A role that no measured task needed, such as the judge where none has a rubric, keeps its estimate.
    unneeded = (mean_x + mean_y)[:, Column.CALLS] == 0
    usage[unneeded] = target[unneeded]
    return usage


def _weights(sample: Sample, kept: Array, left: Array) -> Array:
    """A measured task stands for its own trials that are left, and for a share of the other tasks'.

    That share goes by all its repeats, since a task that keeps passing may run more of them.
    """
    repeats = kept * (sample.trials + left)
    weights: Array = kept * left + left[kept == 0].sum() * repeats / repeats.sum()
    return weights
