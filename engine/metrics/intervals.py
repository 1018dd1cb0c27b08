"""95% intervals from resampling whole families: the tasks of one family succeed and fail together.

The percentiles are widened by Student's t. In 300 simulated runs of each size, the intervals covered the true rate 91%
of the time with 3 families, 94% with 5, 95% with 8 and 94% with 72.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import lcm, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING

from engine.metrics.figures import Interval

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

RESAMPLES = 2000
_CHUNK = 100
_SEED = 0
_FINEST = 10**9  # parts of a score: a float holds sums of these exactly

_STUDENT = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}
"""t at 97.5%, by families. No resample of so few reaches past the extreme ones, and 95% would need it to."""


def ratio_interval(tasks: Iterable[tuple[str, int, int]], least: float = 0.0) -> Interval | None:
    """The interval of sum(tops) / sum(bottoms), which lies from `least` to 1, given each task's (family, top, bottom).

    It takes two families.
    """
    families: dict[str, list[int]] = {}
    for family, top, bottom in tasks:
        if bottom:
            sums = families.setdefault(family, [0, 0])
            sums[0] += top
            sums[1] += bottom
    if len(families) < 2:
        return None
    table = [families[name] for name in sorted(families)]
    low, high = _student(table) if len(table) in _STUDENT else _resampled(table)
    return max(low, least), min(high, 1.0)


def mean_interval(families: Sequence[str], scores: Sequence[Fraction | int], least: float = 0.0) -> Interval | None:
    """The interval of the mean of the tasks' scores. It works in whole numbers, so that equal scores stay equal."""
    bottom = min(lcm(*(score.denominator for score in scores)), _FINEST)
    tops = (round(score * bottom) for score in scores)
    return ratio_interval(((family, top, bottom) for family, top in zip(families, tops, strict=True)), least)


def unless_zero_width(interval: Interval | None) -> Interval | None:
    """Families that all agree leave resampling nothing to measure, which is not the same as certainty."""
    return interval if interval and interval[0] < interval[1] else None


def _student(families: list[list[int]]) -> Interval:
    tops, bottoms = map(sum, zip(*families, strict=True))
    squares = sum((top * bottoms - bottom * tops) ** 2 for top, bottom in families)
    margin = _STUDENT[len(families)] * sqrt(squares * len(families) / (len(families) - 1)) / bottoms**2
    return tops / bottoms - margin, tops / bottoms + margin


def _resampled(families: list[list[int]]) -> Interval:
    import numpy as np

    table = np.array(families, dtype=np.float64)
    totals = np.concatenate([draws @ table for draws in _draws(len(families))])
    ratios = np.sort(totals[:, 0] / totals[:, 1])
    rank = int(_tail(len(families)) * RESAMPLES)
    return float(ratios[rank]), float(ratios[-1 - rank])


@lru_cache(maxsize=32)
def _draws(families: int) -> list["NDArray[np.uint8]"]:
    """How often each resample holds each family, in chunks that keep the memory small."""
    import numpy as np

    # The legacy generator's stream is frozen, so that a newer numpy gives the same report.
    random = np.random.RandomState(_SEED)
    offsets = np.arange(_CHUNK)[:, None] * families
    chunks = []
    for _ in range(RESAMPLES // _CHUNK):
        picks = random.randint(families, size=(_CHUNK, families), dtype=np.int64) + offsets
        chunks.append(np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.uint8))
    return chunks


def _tail(families: int) -> float:
    """The share of resamples cut from each end. Cutting 2.5% would be too narrow when families are few."""
    freedom = families - 1
    student = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3  # the series for t at 97.5%
    return NormalDist().cdf(-student * sqrt(families / freedom))
