import random
from itertools import combinations, product
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.metrics import estimators
from engine.metrics.intervals import ratio_interval
from engine.metrics.summary import summarize
from tests.metrics.runs import trials, write_run

grids = st.integers(1, 5).flatmap(lambda n: st.lists(st.text("PF", min_size=n, max_size=n), min_size=1, max_size=5))


@given(st.lists(st.booleans(), min_size=1, max_size=12), st.data())
def test_estimators_equal_enumeration(attempts, data):
    k = data.draw(st.integers(1, len(attempts)))
    draws = list(combinations(attempts, k))
    assert estimators.pass_at_k(len(attempts), sum(attempts), k) == pytest.approx(fmean(map(any, draws)))
    assert estimators.pass_hat_k(len(attempts), sum(attempts), k) == pytest.approx(fmean(map(all, draws)))


@settings(max_examples=30, deadline=None)
@given(grids)
def test_a_reports_curves_equal_enumeration(tmp_path_factory, grid):
    run = write_run(tmp_path_factory.mktemp("run"), trials("m", {f"t{i}": row for i, row in enumerate(grid)}))
    (model,) = summarize([run], intervals=False).models
    rows = [[letter == "P" for letter in row] for row in grid]
    for k in range(1, model.repeats + 1):
        assert model.pass_at_k[str(k)] == pytest.approx(fmean(any(d) for row in rows for d in combinations(row, k)))
        assert model.pass_hat_k[str(k)] == pytest.approx(fmean(all(d) for row in rows for d in combinations(row, k)))
        replaced = fmean(all(draw) for row in rows for draw in product(row, repeat=k))
        assert model.pass_hat_k_plugin[str(k)] == pytest.approx(replaced)
    assert (model.any_pass_tasks, model.all_pass_tasks) == (sum(map(any, rows)), sum(map(all, rows)))


def test_thousands_of_repeats_do_not_overflow():
    assert estimators.pass_hat_k(5000, 4999, 2500) == pytest.approx(0.5)


def coverage(families, resample_tasks=False):
    """How often the interval holds the true rate of one half, when a family's seven tasks share their difficulty."""
    chance, covered = random.Random(1), 0
    for _ in range(300):
        rates = [chance.betavariate(0.7, 0.7) for _ in range(families)]
        low, high = ratio_interval(
            (f"{family}/{task}" if resample_tasks else str(family), sum(chance.random() < rate for _ in range(4)), 4)
            for family, rate in enumerate(rates)
            for task in range(7)
        )
        covered += low <= 0.5 <= high
    return covered / 300


@pytest.mark.parametrize("families", [3, 5, 8, 72])
def test_intervals_cover_the_true_rate(families):
    assert (0.93 if families >= 5 else 0.9) <= coverage(families) <= 0.98


def test_resampling_tasks_would_not():
    assert coverage(8, resample_tasks=True) < 0.75


def test_one_family_gives_no_interval():
    assert ratio_interval([("f", 1, 2), ("f", 2, 2), ("unplayed", 0, 0)]) is None
