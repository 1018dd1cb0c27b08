"""The smallest difference in pass@1 between two models that a campaign is likely to show.

A campaign shows it if `compare` would tell the models apart in four runs of five. More tasks narrow that difference far
more than more repeats do.
"""

from collections.abc import Sequence
from itertools import combinations
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from engine.planning.pass_rates import PassRates
from engine.planning.samples import Sample

_STANDARD_ERRORS = 1.96 + 0.84  # for a 95% interval that leaves out zero in four runs of five
_FEWEST_FAMILIES = 6  # with fewer, `compare` gives far wider intervals than this would suggest

# Of the true difference between two models: its variance over tasks, and its correlation within a family.
_TYPICAL_VARIANCE, _TYPICAL_CORRELATION = 0.1, 0.3
_PRIOR_TASKS = _PRIOR_PAIRS = 10  # how many tasks, and pairs of tasks in one family, those count as


def detectable_difference(samples: Sequence[Sample], families: Sequence[str], repeats: int) -> float | None:
    """For a typical pair of these models, compared task by task, with intervals over families as in `compare`."""
    family_of = np.unique(families, return_inverse=True)[1]
    sizes, tasks = np.bincount(family_of), len(families)
    if len(sizes) < _FEWEST_FAMILIES:
        return None
    noises = [PassRates.fit(sample, np.ones(tasks)).trial_variance for sample in samples]
    pairs = [
        _spread(samples[a], samples[b], noises[a], noises[b], family_of)
        for a, b in combinations(range(len(samples)), 2)
    ]
    variance, covariance = np.mean(pairs or [(_TYPICAL_VARIANCE, _TYPICAL_VARIANCE * _TYPICAL_CORRELATION)], axis=0)
    of_sum = tasks * (variance + 2 * np.mean(noises) / repeats) + (sizes * (sizes - 1)).sum() * covariance
    return _STANDARD_ERRORS * sqrt(of_sum) / tasks


def _spread(a: Sample, b: Sample, noise_a: float, noise_b: float, family_of: NDArray[np.intp]) -> tuple[float, float]:
    """The variance of two models' true difference over tasks, and its covariance between the tasks of a family."""
    shared = (a.early_trials > 0) & (b.early_trials > 0)
    trials_a, trials_b, families = a.early_trials[shared], b.early_trials[shared], family_of[shared]
    differences = a.early_passes[shared] / trials_a - b.early_passes[shared] / trials_b
    deviations = differences - differences.sum() / max(len(differences), 1)
    squares = (deviations**2 - noise_a / trials_a - noise_b / trials_b).sum()
    variance = (max(squares, 0.0) + _PRIOR_TASKS * _TYPICAL_VARIANCE) / (len(deviations) + _PRIOR_TASKS)
    sizes = np.bincount(families)
    products = ((np.bincount(families, deviations) ** 2).sum() - (deviations**2).sum()) / 2
    pairs = (sizes * (sizes - 1)).sum() / 2
    covariance = (products + _PRIOR_PAIRS * _TYPICAL_CORRELATION * variance) / (pairs + _PRIOR_PAIRS)
    return variance, min(max(covariance, 0.0), variance)
