"""Which tasks got worse or better beyond chance, and whether the tasks fell or rose as a whole.

The tasks are taken as given, and chance lies only in their repeats, so the files that hold them play no part. Each task
gets an exact test. The allowance for the number of tasks uses only the p-values that each task's counts make possible,
so tasks that always pass cost the others no power, as they would under Bonferroni's or Holm's method.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from engine.metrics.counts import Counts, Design, Statuses, count, outcomes
from engine.metrics.exact import Floats, Pair, chance_of_p_values, chances_at, overall_p_value, task_p_value
from engine.metrics.figures import ModelReport
from engine.records.manifest import FIRST_REPEATS

TASK_LEVEL = 0.025
"""The chance that any unchanged task is named as worse. It is the same for better."""
OVERALL_LEVEL = 0.015
"""The chance that an unchanged agent is found to have fallen overall. The gate can fail by the sum of the two."""
EXAMPLE_FALL = 0.95, 0.30
"""The fall in one task's pass rate for which the power is given."""

_MOST_ADAPTIVE_REPEATS = 200  # Barnard's test goes through every outcome of both runs
_AMPLE_REPEATS = 40  # with which the example fall is all but sure to be named

Overall = Literal["worse", "better", "within chance"]


class Changes(NamedTuple):
    pairs: dict[str, Pair]  # the tasks with a graded trial in both runs
    worse: list[str]  # the clearest first
    better: list[str]
    overall: Overall | None  # None while any task is unfinished
    power: float  # the chance that one task with the example fall would be named
    could_fall: bool  # False if nothing would be found even had every trial of the second run failed


def pair_tasks(
    baseline: ModelReport,
    before: Mapping[str, Statuses],
    candidate: ModelReport,
    after: Mapping[str, Statuses],
    tasks: Iterable[str],
) -> dict[str, Pair]:
    old, new = _design(baseline), _design(candidate)
    if old.stops_early or new.stops_early:
        old, new = old.limited(_MOST_ADAPTIVE_REPEATS), new.limited(_MOST_ADAPTIVE_REPEATS)
    pairs = {task: Pair(count(before.get(task, {}), old), count(after.get(task, {}), new)) for task in sorted(tasks)}
    return {task: pair for task, pair in pairs.items() if pair.before.trials and pair.after.trials}


def _design(model: ModelReport) -> Design:
    if model.stop_at_first_failure:
        return Design(1, model.repeats)
    return Design(min(FIRST_REPEATS, model.repeats) if model.estimated else model.repeats, model.repeats)


def find_changes(pairs: dict[str, Pair], comparisons: int = 1) -> Changes:
    """`comparisons` is how many pairs of models are tested together. They share the chance of a false alarm."""
    if not pairs:
        return Changes(pairs, [], [], None, 0.0, could_fall=False)
    task_level, overall_level = TASK_LEVEL / comparisons, OVERALL_LEVEL / comparisons
    finished = all(pair.before.finished and pair.after.finished for pair in pairs.values())
    collapsed = {task: _collapsed(pair) for task, pair in pairs.items()}
    return Changes(
        pairs=pairs,
        worse=_fallen(pairs, task_level),
        better=_fallen({task: pair.swapped for task, pair in pairs.items()}, task_level),
        overall=_overall(pairs.values(), overall_level) if finished else None,
        power=_power(pairs.values(), task_level),
        could_fall=bool(_fallen(collapsed, task_level)) or overall_p_value(list(collapsed.values())) <= overall_level,
    )


def pooled_fall(pairs: Collection[Pair]) -> float:
    """The fall in the pass rate over every counted repeat: Mantel and Haenszel's difference in risk."""
    weights = [before.trials * after.trials / (before.trials + after.trials) for before, after in pairs]
    return float(np.average([pair.fall for pair in pairs], weights=weights))


def _overall(pairs: Collection[Pair], level: float) -> Overall:
    if overall_p_value(list(pairs)) <= level:
        return "worse"
    return "better" if overall_p_value([pair.swapped for pair in pairs]) <= level else "within chance"


def _fallen(pairs: Mapping[str, Pair], level: float) -> list[str]:
    """Westfall and Young's step-down min-P method. Tasks are independent, so it needs no resampling."""
    left = sorted(pairs, key=lambda task: (task_p_value(pairs[task]), task))
    named: list[str] = []
    while left:
        p_values = np.array([task_p_value(pairs[task]) for task in left])
        clear = int((1 - _chance_of_none([pairs[task] for task in left], p_values) <= level).sum())
        if not clear:
            break
        named, left = named + left[:clear], left[clear:]
    return named


def _chance_of_none(pairs: Iterable[Pair], p_values: Floats) -> Floats:
    """For each p-value, the chance that none of these tasks would give one so low, if none has changed."""
    chances = np.ones_like(p_values)
    for pair, tasks in sorted(Counter(pairs).items()):
        chances *= (1 - chance_of_p_values(pair, p_values)) ** tasks
    return chances


def _power(pairs: Collection[Pair], level: float) -> float:
    """For one more task beside these, with the repeats that most of them have."""
    usual, _ = max(
        Counter((pair.before.design, pair.after.design) for pair in pairs).items(), key=lambda item: item[::-1]
    )
    p_values, chances = _example_fall(*(design.limited(_AMPLE_REPEATS) for design in usual))
    named = 1 - (1 - p_values) * _chance_of_none(pairs, p_values) <= level
    return float(chances @ named)


@lru_cache(maxsize=16)
def _example_fall(old: Design, new: Design) -> tuple[Floats, Floats]:
    """The p-value of each way in which the example fall can turn out, and its chance."""
    possible = [Pair(Counts(*was, old), Counts(*now, new)) for was in outcomes(old) for now in outcomes(new)]
    high, low = np.array(EXAMPLE_FALL)[:, None]
    chances = np.outer(chances_at(old, high), chances_at(new, low)).ravel()
    return np.array([task_p_value(pair) for pair in possible]), chances


def _collapsed(pair: Pair) -> Pair:
    design = pair.after.design
    return Pair(pair.before, Counts(0, design.first, design))
