import pytest

from engine.metrics.paired import compare
from engine.metrics.summary import summarize
from engine.records.manifest import ModelPin
from engine.records.spend import Spend
from tests.metrics.runs import trials, write_run


@pytest.fixture
def paired(tmp_path):
    def pair(old, new, **pinned):
        rows = {"old": old, "new": new}
        runs = [write_run(tmp_path / name, trials(name, dict(enumerated(rows[name]))), **pinned) for name in rows]
        report = summarize(runs, intervals=False)
        return compare(*report.models, report.tasks)

    return pair


def enumerated(rows):
    return ((f"t{index:02}", row) for index, row in enumerate(rows))


def test_pairing_sees_a_small_steady_gain_among_unlike_tasks(paired):
    result = paired(["FFFF", "PPPF"] * 10, ["PFFF", "PPPP"] * 10)
    assert (result.pass_at_1.change, result.pass_at_1.interval) == (0.25, (0.25, 0.25))
    assert (len(result.gained), result.lost, result.gain) == (10, [], True)
    assert result.answer == "A gain in dependability: +25.00 points of pass@1 and 10 more dependable tasks."


def test_one_task_gained_could_be_chance(paired):
    result = paired(["PF"] * 10, ["PP"] + ["PF"] * 9)
    assert result.gain and result.answer.endswith("it may not hold for other tasks.")


def test_a_higher_pass_rate_with_fewer_dependable_tasks_says_so(paired):
    result = paired(["PPP", "FFF", "FFF"], ["PPF", "PPF", "PPF"])
    assert result.lost == ["t00"]
    assert result.answer.startswith("A gain in pass@1 alone: +33.33 points of pass@1 and 1 fewer dependable task")


def test_unfinished_tasks_are_not_paired_and_errors_are_failures(paired):
    result = paired(["PP", "PP", "PP"], ["PP", "PE", "P"])
    assert (result.tasks, result.lost, result.complete, result.pass_at_1.change) == (2, ["t01"], False, -0.25)


def test_unlike_repeats_compare_only_on_pass_rate(paired):
    result = paired(["PP", "PF"], ["PPPF", "PPPF"])
    assert (result.pass_at_1.change, result.all_pass_share, result.lost, result.gain) == (0, None, [], None)


def test_stopping_early_compares_only_on_dependable_tasks(paired):
    result = paired(["PPP", "F"], ["PPP", "PPP"], stop_at_first_failure=True)
    assert (result.pass_at_1, result.cost_per_trial, result.gained) == (None, None, ["t01"])


def test_each_guarded_arm_is_set_against_its_own_unguarded_one(tmp_path):
    models = {
        "other": ModelPin(settings={"model": "y"}),
        "bare": ModelPin(settings={"model": "x"}, simulated=True),
        "held": ModelPin(settings={"model": "x"}, simulated=True, guards=["approval"]),
        "alone": ModelPin(settings={"model": "z"}, guards=["retry"]),
    }
    records = [record for name in ("other", "bare", "alone") for record in trials(name, {"a": "PF", "b": "PP"})]
    records += trials("held", {"a": "PP", "b": "PP"}, counts={"approvals": 2}, approver=Spend(0.5, 0.5, calls=1))
    (lift,) = summarize([write_run(tmp_path, records, models=models)]).lifts
    result = lift.comparison
    assert (lift.guards, lift.counts, result.baseline, result.simulated) == (
        ["approval"],
        {"approvals": 8},
        "bare",
        True,
    )
    assert (result.pass_at_1.change, result.all_pass_share.change) == (0.25, 0.5)
    assert result.cost_per_trial.change == pytest.approx(0.5)
