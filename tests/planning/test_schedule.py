from heapq import heapreplace
from random import Random
from statistics import fmean

import pytest

from engine.planning.schedule import Demand, schedule

SHARED = {"concurrency": 1 / 100}


def test_the_part_of_a_model_that_finishes_goes_to_the_others():
    quick, slow = Demand(1_000, 1.0, SHARED, {}), Demand(1_000, 9.0, SHARED, {})
    assert schedule([quick, slow]) == (pytest.approx(100), "concurrency")


def test_what_a_models_cap_leaves_goes_to_the_others():
    capped, free = Demand(100, 1.0, SHARED | {"cap": 1 / 10}, {}), Demand(900, 1.0, SHARED, {})
    assert schedule([capped, free]).amount == pytest.approx(10)


def test_a_model_that_waits_for_its_quota_keeps_its_part_of_the_concurrency():
    waiting, free = Demand(100, 1.0, SHARED, {"rpm": 0.1}), Demand(1_000, 1.0, SHARED, {})
    assert schedule([waiting, free]) == (pytest.approx(10 + 500 / 100), "concurrency")


def test_a_shared_endpoint_gives_one_model_what_another_cannot_use():
    held = Demand(100, 1.0, SHARED, {"own rpm": 1.0, "shared rpm": 0.1})
    other = Demand(1_000, 1.0, SHARED, {"shared rpm": 0.1})
    assert schedule([held, other]) == (pytest.approx(110), "shared rpm")


def test_nothing_left_takes_no_time():
    assert schedule([Demand(0, 1.0, SHARED, {})]) == (0, "")


@pytest.mark.parametrize("trials", [100, 500, 5_000])
def test_the_slowest_of_the_last_trials_counts_as_it_does_in_a_simulated_queue(trials):
    random, ends = Random(0), []
    for _ in range(20):
        free_at = [0.0] * 100
        for _ in range(trials):
            heapreplace(free_at, free_at[0] + random.lognormvariate(0, 0.7))
        ends.append(max(free_at))
    durations = [random.lognormvariate(0, 0.7) for _ in range(2_000)]
    planned = schedule([Demand(trials, fmean(durations), SHARED, {}, durations)])
    assert planned.amount == pytest.approx(fmean(ends), rel=0.15)
