import random

import msgspec
import pytest

from engine.metrics.figures import Report
from engine.metrics.summary import summarize
from engine.records.log import Log
from engine.records.manifest import ModelPin, TaskPin
from engine.records.spend import Charge, Spend
from tests.metrics.runs import trial, trials, write_run


@pytest.fixture
def report_of(tmp_path):
    return lambda records, **pinned: summarize([write_run(tmp_path / "run", records, **pinned)])


def noted(report, words):
    return any(words in note for note in report.notes)


def test_a_whole_run(report_of):
    report = report_of(trials("m", {"a": "PPPP", "b": "FPPP", "c": "FFFF", "d": "FFFP"}))
    (model,) = report.models
    assert (report.complete, report.notes) == (True, [])
    assert (model.planned, model.trials, model.passed, model.failed, model.errors) == (16, 16, 8, 8, 0)
    assert (model.pass_at_1, model.any_pass_tasks, model.all_pass_tasks, model.retention) == (0.5, 3, 1, 0.5)
    assert (model.cost_usd, model.cost_per_success, model.cost_per_dependable_task) == (0.16, 0.02, 0.16)
    assert (model.list_cost_usd, model.list_cost_per_success, model.uncounted_cost_usd) == (0.32, 0.04, 0)
    assert (model.usage.input_tokens, model.usage.turns, model.usage.seconds) == (100, 2, 1.5)
    assert model.pass_at_1_interval[0] < 0.5 < model.pass_at_1_interval[1]
    assert (report.flakiest_tasks, report.unsolved_tasks) == (["b", "d"], ["c"])
    assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report


def test_nineteen_passes_and_an_error_is_incomplete_and_not_dependable(report_of):
    report = report_of(trials("m", {"a": "P" * 19 + "E"}))
    (model,) = report.models
    assert (report.complete, model.all_pass_tasks, model.cost_per_dependable_task) == (False, 0, None)
    assert (model.pass_at_1, model.pass_at_1_valid, model.endings) == (0.95, 1, {"done": 19, "error": 1})
    assert (model.pass_at_k["19"], model.pass_at_k["20"]) == (1, None)
    assert noted(report, "of 20 planned trials, 19 are graded, 1 errored and 0 have no record")


def test_nineteen_of_twenty_flatters_only_the_plugin_formula(report_of):
    (model,) = report_of(trials("m", {"a": "P" * 19 + "F"})).models
    assert (model.all_pass_tasks, model.pass_hat_k["20"], round(model.pass_hat_k_plugin["20"], 2)) == (0, 0, 0.36)


def test_a_run_in_progress_keeps_unfinished_tasks_in_the_denominator(report_of):
    tasks = {name: TaskPin(domain="shop", family="") for name in "abc"}
    report = report_of(trials("m", {"a": "PPP", "b": "PP"}), tasks=tasks)
    (model,) = report.models
    assert (report.complete, model.planned, model.trials, model.all_pass_share) == (False, 9, 5, 1 / 3)
    assert model.pass_at_k == {"1": None, "2": None, "3": None}


def test_an_empty_run_has_no_rates(report_of):
    report = report_of([], models={"m": ModelPin()}, tasks={"a": TaskPin(domain="shop", family="f")})
    (model,) = report.models
    assert not report.complete
    assert {model.pass_at_1, model.all_pass_share, model.retention, model.seconds_p50, model.usage.turns} == {None}


def test_what_a_source_lacks_is_unknown(report_of):
    lacking = dict.fromkeys(("silent", "signature", "kinds", "turns", "tool_calls", "seconds"))
    records = [trial(), trial(repeat=1, status="fail", agent=Spend(None, None, unmetered=1), **lacking)]
    report = report_of(records, source="elsewhere")
    (model,) = report.models
    assert model.pass_at_1 == 0.5
    assert {model.cost_usd, model.cost_per_success, model.uncounted_cost_usd, model.on_success_frontier} == {None}
    assert {model.silent_failure_share, model.seconds_p95, *msgspec.structs.astuple(model.usage)} == {None}
    assert msgspec.structs.astuple(model.anatomy) == (None, None, None)
    assert noted(report, "Cost is unknown") and noted(report, "Imported from elsewhere")


def test_reruns_count_once_and_their_spend_is_shown_apart(tmp_path):
    others = {"user": Spend(0.5, 0.5, calls=1), "judge": Spend(0.25, 0.25, calls=1), "approver": Spend(2, 2, calls=1)}
    run = write_run(tmp_path, [trial(attempt=3, **others), trial(status="error"), trial(status="error", attempt=2)])
    with Log(tmp_path) as log:
        log.charge(Charge("m", "t", 0, 1, "user", Spend(1.0, 1.0, calls=1)))
    report = summarize([run])
    (model,) = report.models
    assert (report.complete, model.trials, model.reruns, model.cost_usd) == (True, 1, 2, 0.01)
    assert model.other_cost_usd == {"user": 0.5, "judge": 0.25, "approver": 2}
    assert model.uncounted_cost_usd == 1.02
    assert noted(report, "run again: 2")


def test_the_order_of_records_changes_nothing(tmp_path):
    chance = random.Random(0)
    records = [
        trial(
            chance.choice("mn"),
            f"t{chance.randrange(4)}",
            chance.randrange(30),
            chance.choice(["pass", "fail"]),
            attempt=attempt,
            agent=Spend(chance.random(), chance.random() * 9, calls=1),
            user=Spend(chance.random() / 7, None, calls=1),
            seconds=chance.random() * 99,
            fields=(f"a.{chance.randrange(40)}",),
            served=(chance.choice("xyz"),),
            counts={chance.choice("pqr"): 1},
        )
        for attempt in range(1, 400)
    ]
    first = msgspec.json.encode(summarize([write_run(tmp_path / "one", records)]))
    chance.shuffle(records)
    assert msgspec.json.encode(summarize([write_run(tmp_path / "other", records)])) == first


def test_domains_and_tags_get_their_own_figures_and_frontiers(report_of):
    tasks = {
        "a": TaskPin(domain="shop", family="", tags=["x", "y"]),
        "b": TaskPin(domain="bank", family="", tags=["x"]),
    }
    m, n = report_of(trials("m", {"a": "PP", "b": "PF"}) + trials("n", {"a": "PF", "b": "PP"}), tasks=tasks).models
    assert {name: part.pass_at_1 for name, part in m.by_domain.items()} == {"bank": 0.5, "shop": 1}
    assert {name: part.cost_usd for name, part in m.by_tag.items()} == {"x": 0.04, "y": 0.02}
    assert [each.by_domain["shop"].on_success_frontier for each in (m, n)] == [True, False]
    assert m.on_success_frontier and n.on_success_frontier


def test_anatomy_pools_defects_but_averages_signatures(report_of):
    skipped = {"silent": False, "kinds": ("missing",), "signature": "no_action"}
    records = [
        *trials("m", {"a": "FFF"}, kinds=("extra", "wrong"), fields=("orders.status",)),
        *trials("n", {"a": "FPP", "b": "EEE"}, **skipped),
        *trials("m", {"b": "FPP"}, **skipped),
    ]
    report = report_of(records)
    m, common = report.models[0], report.common_set
    assert (m.silent_failure_share, m.anatomy.defects) == (0.75, {"wrong": 0.75, "extra": 0.75, "missing": 0.25})
    assert m.anatomy.silent_defects == {"wrong": 1, "extra": 1, "missing": 0}
    assert (common.tasks, common.graded, common.failed, common.anatomy.defects["missing"]) == (1, 6, 4, 0.25)
    assert common.anatomy.signatures["no_action"] == common.anatomy.signatures["wrong_update"] == 0.5
    assert report.wrong_fields == {"orders.status": 3}


def test_latency_percentiles_are_within_a_percent(report_of):
    (model,) = report_of([trial(repeat=index, seconds=float(index + 1)) for index in range(100)]).models
    assert (model.seconds_p50, model.seconds_p95) == pytest.approx((50, 95), rel=0.01)


def test_stopping_at_a_first_failure_settles_the_task_and_withholds_biased_figures(report_of):
    report = report_of(trials("m", {"a": "PPP", "b": "PF", "c": "F"}), stop_at_first_failure=True)
    (model,) = report.models
    assert (report.complete, model.planned, model.all_pass_tasks, model.cost_usd) == (True, 6, 1, 0.06)
    withheld = {model.pass_at_1, model.pass_at_1_interval, model.any_pass_tasks, model.retention}
    withheld |= {model.silent_failure_share, model.cost_per_success, model.cost_per_dependable_task}
    assert withheld | {*model.pass_at_k.values(), report.common_set.silent_failure_share} == {None}
    assert report.unsolved_tasks == [] and noted(report, "withheld")


def test_an_error_is_not_a_first_failure(report_of):
    assert not report_of(trials("m", {"a": "PPP", "b": "E"}), stop_at_first_failure=True).complete


def test_notes_name_every_doubt(tmp_path):
    records = [trial(flags=("unjudged", "user_invented_id"), served=("v1",)), trial(repeat=1, served=("v2",))]
    models = {"m": ModelPin(simulated=True), "old": ModelPin(active=False)}
    tasks = {"t": TaskPin(domain="d", family=""), "gone": TaskPin(domain="d", family="", active=False)}
    run = write_run(tmp_path, [*records, trial("old"), trial(task="gone")], models=models, tasks=tasks, notes=["Ours."])
    (tmp_path / "trials/z.jsonl").write_text("not a record\n")
    report = summarize([run])
    assert [(model.name, model.trials) for model in report.models] == [("m", 2)]
    doubts = ("simulated.", "not judged", "user_invented_id (1)", "v1 (1), v2 (1)", "z.jsonl, line 1", "old.", "gone.")
    assert [words for words in (*doubts, "Ours.") if not noted(report, words)] == []


def test_several_runs_are_told_apart_and_unlike_users_are_named(tmp_path):
    one = write_run(tmp_path / "mon", [trial(), trial("only")], settings={"user": {"model": "u1"}, "seed": 1})
    other = write_run(tmp_path / "tue", [trial(status="fail")], settings={"user": {"model": "u2"}, "seed": 2})
    report = summarize([one, other, one])
    assert [(m.name, m.run, m.passed) for m in report.models] == [
        ("m@mon", "mon", 1),
        ("only", "mon", 1),
        ("m@tue", "tue", 0),
    ]
    assert report.notes == ["Scores are not comparable: mon and tue differ in their settings for user."]


def test_runs_in_folders_of_one_name_are_told_apart(tmp_path):
    report = summarize([write_run(tmp_path / day / "run", [trial()]) for day in ("mon", "tue")])
    assert len({model.name for model in report.models}) == 2
