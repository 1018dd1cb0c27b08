"""Exact one-sided tests that the pass rate fell between two runs. Chance lies in the repeats, and tasks are fixed.

Nothing here is random, and nothing looks at a task's family.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import exp, lgamma, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.metrics.counts import Counts, Design, outcomes

Floats = NDArray[np.float64]

TIE = 1e-9
"""Figures this close are equal but for rounding."""

_RATES = np.sin(np.linspace(0, np.pi / 2, 402)[1:-1]) ** 2  # closer together near 0 and 1
_SCORE_STEPS = 8  # to one failure
_NEGLIGIBLE = 1e-18


class Pair(NamedTuple):
    """One task in two runs."""

    before: Counts
    after: Counts

    @property
    def stops_early(self) -> bool:
        return self.before.design.stops_early or self.after.design.stops_early

    @property
    def fall(self) -> float:
        return self.before.passed / self.before.trials - self.after.passed / self.after.trials

    @property
    def swapped(self) -> "Pair":
        return Pair(self.after, self.before)


@lru_cache(maxsize=8192)
def task_p_value(pair: Pair) -> float:
    """Fisher's exact test. Where repeats stop early it does not hold, and Barnard's is used."""
    if pair.stops_early:
        return _barnard(pair)
    _, failed, chances = _given_totals(pair)
    return float(chances[failed >= pair.after.failed].sum())


def chance_of_p_values(pair: Pair, p_values: Floats) -> Floats:
    """The most that the chance can be of this task giving each p-value, or a lower one, if it has not changed.

    Few failures allow few p-values. A task that always passed allows none but 1, so it costs the others no power.
    """
    if pair.stops_early:
        return p_values
    _, failed, chances = _given_totals(pair)
    possible = np.concatenate([[0.0], np.cumsum(chances[np.argsort(-failed)])])
    return possible[np.searchsorted(possible, p_values * (1 + TIE), side="right") - 1]


def overall_p_value(pairs: Sequence[Pair]) -> float:
    """The exact Cochran-Mantel-Haenszel test, with a stratum for each task.

    Where repeats stop early, a task's totals allow so few outcomes that this misses even the collapse of five tasks.
    There it shares its level with Fisher's way of combining p-values, which does not.
    """
    if not any(pair.stops_early for pair in pairs):
        return _stratified(pairs, steps=1)
    return min(1.0, 2 * _stratified(pairs, _SCORE_STEPS), 2 * _combined([task_p_value(pair) for pair in pairs]))


def chances_at(design: Design, rates: Floats) -> Floats:
    """A row for each true pass rate, of the chance of each of the design's outcomes."""
    passed, failed = np.array(list(outcomes(design))).T
    ways = np.array(list(outcomes(design).values()))
    chances: Floats = np.exp(ways + np.outer(np.log(rates), passed) + np.outer(np.log1p(-rates), failed))
    return chances


def _given_totals(pair: Pair) -> tuple[Floats, Floats, Floats]:
    """The passes and failures that the second run could have had, given the two runs' totals, and their chances.

    The true pass rate cancels out, whatever the rule for stopping.
    """
    before, after = pair
    return _splits(before.design, after.design, before.passed + after.passed, before.failed + after.failed)


@lru_cache(maxsize=1024)
def _splits(before: Design, after: Design, passes: int, failures: int) -> tuple[Floats, Floats, Floats]:
    others = outcomes(before)
    rows = [
        (passed, failed, ways + others[passes - passed, failures - failed])
        for (passed, failed), ways in outcomes(after).items()
        if (passes - passed, failures - failed) in others
    ]
    passed, failed, ways = np.array(rows).T
    weights = np.exp(ways - ways.max())
    return passed, failed, weights / weights.sum()


def _barnard(pair: Pair) -> float:
    """The chance of a fall as clear as this one, at whichever shared pass rate makes that likeliest."""
    before, after = (np.array(list(outcomes(counts.design)), dtype=np.float64) for counts in pair)
    seen = _z_score(*(np.array([counts.passed, counts.failed], dtype=np.float64) for counts in pair))
    as_clear = _z_score(before[:, None], after[None, :]) >= seen - TIE
    was, now = (chances_at(counts.design, _RATES) for counts in pair)
    return 1.0 if seen <= 0 else min(1.0, float(((was @ as_clear) * now).sum(axis=1).max()))


def _z_score(before: Floats, after: Floats) -> Floats:
    """Of the fall, with pooled variance. The last axis holds the passes and the failures."""
    totals = before + after
    spread = before.sum(axis=-1) * after.sum(axis=-1) * totals.prod(axis=-1) / totals.sum(axis=-1)
    fall = before[..., 0] * after[..., 1] - before[..., 1] * after[..., 0]
    scores: Floats = fall / np.sqrt(np.maximum(spread, TIE))
    return scores


def _stratified(pairs: Sequence[Pair], steps: int) -> float:
    """Each task scores the second run's failures beyond its share. The sum's distribution comes by convolution."""
    distribution, place = np.ones(1), 0  # and the place in it of the sum that was seen
    for pair in sorted(pairs):
        passed, failed, chances = _given_totals(pair)
        failure_rate = (pair.before.failed + pair.after.failed) / (pair.before.trials + pair.after.trials)
        scores = (steps * failed - np.round(steps * failure_rate * (passed + failed))).astype(np.int64)
        scores -= scores.min()
        distribution = np.convolve(distribution, np.bincount(scores, chances))
        place += int(scores[(passed == pair.after.passed) & (failed == pair.after.failed)][0])
        kept = np.flatnonzero(distribution > _NEGLIGIBLE)
        distribution, place = distribution[kept[0] : kept[-1] + 1], place - int(kept[0])
    return float(distribution[max(place, 0) :].sum())


def _combined(p_values: Sequence[float]) -> float:
    """The chance that as many uniform values would have so small a product."""
    surprise = -sum(log(max(p_value, _NEGLIGIBLE)) for p_value in p_values)
    if surprise <= 0:
        return 1.0
    return sum(exp(k * log(surprise) - surprise - lgamma(k + 1)) for k in range(len(p_values)))
