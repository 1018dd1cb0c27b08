"""The figures of a run that skipped repeats after a failure."""

import csv
import io
from itertools import product
from math import prod

import pytest

from benchmarks.parts.adaptive import CONTROL, Study, pair_for
from benchmarks.simulation import World
from engine.metrics.paired import compare
from engine.metrics.summary import summarize
from engine.records.manifest import TaskPin
from engine.records.spend import Spend
from engine.report.html import render_html
from engine.report.markdown import render_markdown
from engine.report.spreadsheet import render_csv
from engine.running.order import fair_order
from tests.metrics.runs import trials, write_run

MIXED = {"a": "PPPPPPPP", "b": "PPPPPF", "c": "PFPF", "d": "FFFF"}


@pytest.fixture
def report_of(tmp_path):
    def report(records, **pinned):
        return summarize([write_run(tmp_path / "run", records, **{"repeats": 8, "adaptive": True} | pinned)])

    return report


def priced(records):
    """A failure costs three times what a pass does, and is silent only after the first repeats."""
    for record in records:
        usd = 1.0 if record.status == "pass" else 3.0
        record.agent, record.seconds = Spend(usd, 2 * usd, calls=1), usd
        record.silent = record.status == "fail" and record.repeat >= 4
    return records


def test_counts_are_of_every_trial_and_rates_of_the_first_repeats(report_of):
    report = report_of(priced(trials("m", MIXED)))
    (model,) = report.models
    assert (report.complete, model.estimated) == (True, True)
    assert (model.planned, model.trials, model.passed, model.all_pass_tasks, model.cost_usd) == (22, 22, 15, 1, 36)
    assert (model.pass_at_1, model.retention, model.usage.seconds, model.cost_per_trial) == (10 / 16, 0.4, 1.75, 1.75)
    assert (model.estimated_full_cost_usd, model.cost_per_success, model.cost_per_dependable_task) == (56, 2.8, 56)
    assert (model.list_cost_per_success, model.list_cost_per_dependable_task) == (5.6, 112)
    assert (model.silent_failure_share, report.common_set.silent_failure_share) == (0, 0)
    assert [model.pass_hat_k[k] for k in "4568"] == [0.5, 0.5, 0.25, 0.25]
    assert (model.pass_at_k["4"], model.pass_at_k["5"], model.any_pass_tasks) == (0.75, None, None)
    assert set(model.pass_hat_k_plugin.values()) == {None}
    assert (report.flakiest_tasks, report.unsolved_tasks) == (["c"], ["d"])
    assert model.by_domain["shop"].pass_at_1 == model.pass_at_1


def test_over_every_way_that_a_task_can_go_the_estimates_average_to_the_truth(tmp_path):
    rate, means = 0.7, {}
    ways = ["".join(letters) for letters in product("PF", repeat=4) if "F" in letters] + ["PPPPF", "PPPPPF", "PPPPPP"]
    for way in ways:
        (model,) = summarize([write_run(tmp_path / way, trials("m", {"t": way}), repeats=6, adaptive=True)]).models
        chance = prod(rate if letter == "P" else 1 - rate for letter in way)
        for name, value in {"pass@1": model.pass_at_1, "pass@3": model.pass_at_k["3"], **model.pass_hat_k}.items():
            means[name] = means.get(name, 0) + chance * value
    assert means == pytest.approx({"pass@1": rate, "pass@3": 1 - 0.3**3} | {str(k): rate**k for k in range(1, 7)})


def test_simulated_campaigns_show_no_bias_where_counting_every_trial_would(tmp_path):
    study = Study()
    for seed in range(10):
        study.simulate(World(pair_for(seed), seed, tasks=84), tmp_path)
    assert [name for name in study.errors if study.bias(name) > 3] == [CONTROL]
    assert sum(study.covered["pass@1"]) >= 17


def test_an_error_counts_as_a_failure_and_leaves_the_run_incomplete(report_of):
    (model,) = report_of(trials("m", {"a": "PEPP", "b": "PPPPPE"})).models
    assert (model.complete, model.planned, model.pass_at_1, model.pass_at_1_valid) == (False, 16, 7 / 8, 1)
    assert (model.all_pass_share, model.pass_hat_k["4"], model.pass_hat_k["5"]) == (0, None, None)


@pytest.mark.parametrize(("letters", "complete"), [("PFPPPE", True), ("FPEP", False), ("PPPPEF", False)])
def test_only_an_error_in_a_repeat_that_is_needed_must_be_run_again(report_of, letters, complete):
    assert report_of(trials("m", {"a": letters})).complete == complete


def test_dependability_is_withheld_while_a_task_may_yet_prove_dependable(report_of):
    report = report_of(trials("m", MIXED | {"a": "PPPPP"}) + trials("n", MIXED))
    slow, fast = report.models
    assert (slow.complete, slow.planned, slow.pass_at_1) == (False, 22, 10 / 16)
    assert {slow.all_pass_share, slow.all_pass_interval, slow.retention, slow.on_dependable_frontier} == {None}
    assert (slow.pass_hat_k["5"], slow.pass_hat_k["6"]) == (0.5, None)
    assert any("withheld for m:" in note for note in report.notes)
    paired = compare(slow, fast, report.tasks)
    assert (paired.pass_at_1.change, paired.all_pass_share, paired.gained, paired.gain) == (0, None, [], None)


def test_tasks_that_finished_ahead_of_one_in_progress_are_left_out(report_of):
    tasks = {name: TaskPin(domain="shop", family=name) for name in "abcd"}
    outcomes = dict(zip(fair_order(tasks), ["PFPF", "PP", "PPPP", "PPPP"], strict=True))
    under_way = fair_order(tasks)[1]
    report = report_of([t for t in trials("m", outcomes) if (t.task, t.repeat) != (under_way, 0)], tasks=tasks)
    assert (report.models[0].pass_at_1, len(report.models[0].sample)) == (0.5, 1)
    assert "So far the estimates rest on only some of the 4 tasks: 1 for m." in report.notes


def test_a_pilot_of_fewer_repeats_is_a_sample_too(report_of):
    report = report_of(trials("m", {"a": "PF", "b": "PP"}) + trials("n", {"a": "FF", "b": "PP"}))
    assert [model.pass_at_1 for model in report.models] == [0.75, 0.5]
    assert report.shared.tasks == 2


@pytest.mark.parametrize("adaptive", [True, False])
def test_one_task_that_was_run_in_full_does_not_displace_a_pilot(report_of, adaptive):
    outcomes = dict.fromkeys("abcd", "PF") | {"c": "PFPF"}
    report = report_of(trials("m", outcomes) + trials("n", outcomes), adaptive=adaptive)
    assert [model.pass_at_1 for model in report.models] == [0.5, 0.5]
    assert compare(*report.models, report.tasks).tasks == 4


def test_a_run_that_stopped_at_first_failures_is_estimated_from_the_one_repeat_that_every_task_had(report_of):
    tasks = {name: TaskPin(domain="shop", family=name) for name in "abcdef"}
    outcomes = dict(zip(fair_order(tasks), ["P" * 8, "F", "PF", "F", "F", "PPF"], strict=True))
    report = report_of(trials("m", outcomes), tasks=tasks, adaptive=False, skipped_repeats=True)
    assert report.models[0].pass_at_1 == 0.5
    assert not any("adaptive" in note.lower() for note in report.notes)


def test_pooled_failure_shares_weigh_an_estimated_model_like_one_that_ran_every_repeat(report_of):
    report = report_of(trials("full", {"a": "F" * 8}, silent=False) + trials("adaptive", {"a": "F" * 4}, silent=True))
    assert (report.common_set.failed, report.common_set.silent_failure_share) == (12, 0.5)


def test_a_run_that_is_filling_in_skipped_repeats_is_estimated_until_it_has_them_all(report_of):
    records = trials("half", MIXED | {"d": "F" * 8}) + trials("whole", {t: x.ljust(8, "F") for t, x in MIXED.items()})
    half, whole = report_of(records, adaptive=False, skipped_repeats=True).models
    assert (half.estimated, half.complete, half.planned, half.pass_at_1) == (True, False, 32, 10 / 16)
    assert (whole.estimated, whole.complete, whole.pass_at_1, whole.any_pass_tasks) == (False, True, 15 / 32, 3)


def test_a_full_run_keeps_its_exact_figures_when_adaptive_is_turned_on(report_of):
    (model,) = report_of(trials("m", {"a": "PPPPFFFF"})).models
    assert (model.estimated, model.pass_at_1) == (False, 0.5)


def test_an_adaptive_run_is_compared_with_a_full_one_by_rates(tmp_path):
    full = write_run(tmp_path / "full", priced(trials("m", {"a": "P" * 8, "b": "PF" * 4})))
    adaptive = write_run(tmp_path / "adaptive", priced(trials("m", {"a": "P" * 8, "b": "PFPF"})), adaptive=True)
    report = summarize([full, adaptive])
    paired = compare(*report.models, report.tasks)
    assert (paired.pass_at_1.change, paired.all_pass_share.change, paired.cost_per_trial.change) == (0, 0, 0)
    assert paired.estimated
    assert report.shared is None


def test_every_form_labels_the_estimates(tmp_path):
    run = write_run(tmp_path, priced(trials("m", MIXED)), adaptive=True)
    report = summarize([run])
    assert r"| \~62.5% |" in render_markdown(report)
    assert "Adaptive repeats skipped 10 of 32 trials. Figures" in render_markdown(report)
    assert {row["estimated"] for row in csv.DictReader(io.StringIO(render_csv(report)))} == {"True"}
    page = render_html(report, [run])
    assert "<td>~62.5%</td>" in page
    assert "<td>~$56.00</td>" in page
    assert "Costs and pass@1 are estimates." in page


def test_trials_that_have_yet_to_run_are_not_counted_as_skipped(report_of):
    report = report_of(trials("m", {"a": "FFFF", "b": "PPPPP"}), repeats=8)
    assert any("skipped 4 of 16 trials. Another 3 have yet to be run." in note for note in report.notes)
