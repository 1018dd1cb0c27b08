"""A few of the seeded simulations that `python -m benchmarks regressions` runs by the thousand."""

import numpy as np
import pytest

from benchmarks.gate_simulation import (
    SPREADS,
    Plan,
    all_tasks_fall,
    gate,
    one_file_or_many,
    one_task_falls,
    share,
    unchanged,
)


@pytest.mark.parametrize(("tasks", "spread", "simulations"), [(5, "all 50%", 100), (40, "U-shaped", 40)])
def test_an_unchanged_agent_rarely_fails(tasks, spread, simulations):
    assert share(unchanged, one_file_or_many(tasks), spread, simulations) <= 0.05


@pytest.mark.parametrize(("tasks", "least"), [(5, 0.9), (40, 0.75)])
def test_one_broken_task_is_named_among_flaky_ones(tasks, least):
    assert share(one_task_falls, one_file_or_many(tasks), "all 50%", 30) >= least


def test_a_fall_of_five_points_across_500_tasks_is_caught():
    assert share(all_tasks_fall, one_file_or_many(500), "U-shaped", 2) == 1


def test_the_verdict_does_not_depend_on_the_files():
    def verdict(plan, seed):
        random = np.random.default_rng(seed)
        rates = SPREADS["U-shaped"](random, plan.tasks)
        return gate(plan.run(rates, random), plan.run(rates * 0.8, random))

    one, two, many = ([verdict(Plan(5, files), seed) for seed in range(12)] for files in (1, 2, 5))
    assert one == two == many
    assert {each.failed for each in one} == {True, False}
