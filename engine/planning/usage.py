"""Carrying the usage that was measured on some tasks over to the rest."""

import numpy as np

from engine.planning.samples import Array, Sample

_PRIOR_TASKS = 3  # how many tasks' worth of weight goes to the guess that usage is in proportion to its estimate


def usage_per_trial(sample: Sample, weights: Array, left: Array) -> Array:
    """The mean usage of the trials that are `left` of each task. Measured tasks count by their `weights`.

    It is their mean, corrected along a fitted line for how much larger or smaller the tasks that are left are estimated
    to be. Each role and column has its own line, whose slope lies between none and proportion.
    """
    target: Array = np.average(sample.estimated, axis=0, weights=left if left.any() else None)
    if not weights.any():
        return target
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
    return usage
