from random import Random

import numpy as np
import pytest

from engine.metrics.intervals import ratio_interval
from engine.planning.power import detectable_difference
from engine.planning.samples import ROLES, Column, Sample

FAMILIES = [f"f{task // 6}" for task in range(240)]
NO_USAGE = np.zeros((len(ROLES), len(Column)))


def unmeasured():
    return Sample.unmeasured(np.zeros((len(FAMILIES), *NO_USAGE.shape)))


def pass_rates(random, mean, together):
    """A task has its family's rate with the chance `together`."""
    of_family = {family: random.betavariate(mean, 1 - mean) for family in dict.fromkeys(FAMILIES)}
    return [of_family[each] if random.random() < together else random.betavariate(mean, 1 - mean) for each in FAMILIES]


def piloted(random, together):
    sample = unmeasured()
    for task, rate in list(enumerate(pass_rates(random, 0.5, together)))[::2]:
        for repeat in range(2):
            sample.add(task, repeat, random.random() < rate, NO_USAGE)
    return sample


@pytest.mark.parametrize("together", [0, 0.8])
def test_simulated_models_that_far_apart_are_told_apart_about_four_times_in_five(together):
    random, shown, runs = Random(1), 0, 150
    for _ in range(runs):
        difference = detectable_difference([piloted(random, together), piloted(random, together)], FAMILIES, 4)
        worse, better = (pass_rates(random, 0.5 + sign * difference / 2, together) for sign in (-1, 1))
        changes = [
            (family, sum((random.random() < high) - (random.random() < low) for _ in range(4)), 4)
            for family, low, high in zip(FAMILIES, worse, better, strict=True)
        ]
        shown += ratio_interval(changes, least=-1)[0] > 0
    assert 0.7 < shown / runs < 0.9


def test_more_repeats_cannot_make_up_for_few_tasks():
    few, many = (detectable_difference([unmeasured()], FAMILIES, repeats) for repeats in (20, 10_000))
    assert 0.95 * few < many < few


def test_no_difference_is_promised_from_a_few_families():
    assert detectable_difference([unmeasured()], [family[:2] for family in FAMILIES if family[1] in "123"], 20) is None
