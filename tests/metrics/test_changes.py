from itertools import product
from math import comb, prod

import pytest

from engine.metrics.changes import TASK_LEVEL, find_changes
from engine.metrics.counts import Counts, Design, count
from engine.metrics.exact import Pair, overall_p_value, task_p_value
from tests.metrics.runs import STATUS

ADAPTIVE = Design(4, 20)


def pair(before, after, repeats=20):
    design = Design(repeats, repeats)
    return Pair(Counts(before, repeats - before, design), Counts(after, repeats - after, design))


def counted(letters, design):
    return count({repeat: STATUS[letter] for repeat, letter in enumerate(letters) if letter != "."}, design)


def test_one_task_gets_fishers_exact_test():
    expected = sum(comb(25, passed) * comb(15, 20 - passed) for passed in (5, 6)) / comb(40, 20)
    assert task_p_value(pair(19, 6)) == pytest.approx(expected)
    assert overall_p_value([pair(19, 6)]) == pytest.approx(expected)


def test_tasks_that_could_show_nothing_cost_no_power_and_flaky_ones_do():
    fallen = {"fallen": pair(20, 14)}
    assert find_changes(fallen | {f"t{n}": pair(20, 20) for n in range(500)}).worse == ["fallen"]
    assert find_changes(fallen | {f"t{n}": pair(10, 10) for n in range(10)}).worse == []


def test_models_that_are_tested_together_share_the_chance_of_a_false_alarm():
    assert find_changes({"fallen": pair(20, 14)}, comparisons=3).worse == []


def test_a_rise_does_not_hide_a_fall():
    changes = find_changes({"down": pair(19, 6), "up": pair(6, 19), "same": pair(18, 17)})
    assert (changes.worse, changes.better, changes.overall) == (["down"], ["up"], "within chance")


@pytest.mark.parametrize(("before", "after", "overall"), [(19, 18, "worse"), (18, 19, "better")])
def test_small_changes_add_up_though_no_task_is_named(before, after, overall):
    changes = find_changes({f"t{n}": pair(before, after) for n in range(40)})
    assert (changes.worse, changes.better, changes.overall) == ([], [], overall)


@pytest.mark.parametrize(
    ("letters", "design", "expected"),
    [
        ("PFEP", Design(4, 4), Counts(2, 1, Design(3, 3))),
        ("PF.P", Design(4, 4), Counts(1, 1, Design(2, 2), finished=False)),
        ("PPPPPFPP", ADAPTIVE, Counts(5, 1, ADAPTIVE)),
        ("FPPPPP", ADAPTIVE, Counts(3, 1, ADAPTIVE)),
        ("PPPPPE", ADAPTIVE, Counts(5, 0, Design(4, 5), finished=False)),
    ],
)
def test_only_the_repeats_that_the_design_asks_for_are_counted(letters, design, expected):
    assert counted(letters, design) == expected


@pytest.mark.parametrize("firsts", [(7, 7), (4, 4), (7, 4), (4, 7), (1, 1)])
@pytest.mark.parametrize("recorded", [7, 5])
def test_over_every_sequence_of_repeats_an_unchanged_task_is_rarely_named(firsts, recorded):
    """The second run may have been stopped after five of its seven repeats."""
    old, new = (Design(first, 7) for first in firsts)
    for rate in 0.3, 0.5, 0.7, 0.85:
        before, after = chances(old, 7, rate), chances(new, recorded, rate)
        p_values = {(was, now): task_p_value(Pair(was, now)) for was, now in product(before, after)}
        for level in TASK_LEVEL, 0.1:
            assert sum(before[was] * after[now] for (was, now), p in p_values.items() if p <= level) <= level


def chances(design, recorded, rate):
    found = {}
    for letters in product("PF", repeat=recorded):
        counts = counted(letters, design)
        found[counts] = found.get(counts, 0) + prod(rate if letter == "P" else 1 - rate for letter in letters)
    return found
