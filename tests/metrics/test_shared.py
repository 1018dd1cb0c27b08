import pytest

from engine.metrics.paired import compare
from engine.metrics.summary import summarize
from engine.records.log import Log
from engine.records.manifest import ModelPin, TaskPin
from engine.records.spend import Charge, Spend
from engine.report import tables
from engine.report.html import render_html
from tests.metrics.runs import trials, write_run

HARD, EASY = ([f"{kind}-{index}" for index in range(6)] for kind in ("hard", "easy"))


def test_an_unfinished_run_ranks_models_on_the_tasks_that_they_share(tmp_path):
    fast = dict(zip(HARD, ["PFFFPFFF", "FFFFFFFF"] * 3, strict=True)) | dict.fromkeys(EASY, "P" * 8)
    slow = dict(zip(HARD, ["PPFF", "PPFF"] * 3, strict=True)) | {"easy-0": "P"}
    models = {name: ModelPin() for name in ("fast", "slow", "unstarted")}
    report = summarize([write_run(tmp_path, trials("fast", fast) + trials("slow", slow), models=models)])
    assert report.models[0].pass_at_1 > report.models[1].pass_at_1
    assert [model.name for model in tables.ranked(report)] == ["slow", "fast", "unstarted"]
    leader, second = report.shared.models
    assert (report.shared.tasks, leader.pass_at_1, second.pass_at_1) == (6, 0.5, 0.125)
    assert second.interval[0] < 0.125 < second.interval[1]
    assert second.against_leader.change == -0.375
    assert second.against_leader.interval[1] < 0
    assert tables.overview(report)[0].title == "So far, on the tasks that they share"
    assert compare(report.models[1], report.models[0], report.tasks).pass_at_1 == second.against_leader


def test_retention_waits_for_every_repeat(tmp_path):
    (model,) = summarize([write_run(tmp_path, trials("m", {"a": "PPPPP", "b": "PPPP"}))]).models
    assert (model.all_pass_tasks, model.retention, model.cost_per_dependable_task) == (1, None, None)


def test_a_run_whose_only_gaps_are_errors_keeps_its_usual_leaderboard(tmp_path):
    assert summarize([write_run(tmp_path, trials("m", {"a": "PE"}) + trials("n", {"a": "PP"}))]).shared is None


def test_a_model_that_met_only_errors_does_not_decide_how_the_others_rank(tmp_path):
    steady, lucky = {"a": "FFFF", "b": "PPPP", "c": "PPPP"}, {"a": "PPPF", "b": "FFFF", "c": "FFFF"}
    records = trials("steady", steady) + trials("lucky", lucky) + trials("no-key", {"a": "E"})
    report = summarize([write_run(tmp_path, records)])
    assert report.shared is None
    assert [model.name for model in tables.ranked(report)] == ["steady", "lucky", "no-key"]


def test_a_share_of_dependable_tasks_that_may_yet_grow_is_marked_and_has_no_interval(tmp_path):
    run = write_run(tmp_path, trials("m", {"a": "PPPPP", "b": "PPPP", "c": "FFFF", "d": "PPPP"}))
    report = summarize([run])
    assert report.models[0].all_pass_interval is None
    assert "<b>25.0%+</b>" in render_html(report, [run])


def test_a_score_that_lacks_a_whole_domain_says_so(tmp_path):
    tasks = {"a": TaskPin(domain="shop", family="a"), "b": TaskPin(domain="bank", family="b")}
    report = summarize([write_run(tmp_path, trials("m", {"a": "PP"}), tasks=tasks)])
    assert "The scores of m leave out whole domains, which have no trial yet: bank." in report.notes


@pytest.mark.parametrize(("usd", "warned"), [(0.001, False), (0.02, True)])
def test_scores_are_doubted_while_much_of_the_spend_is_in_trials_under_way(tmp_path, usd, warned):
    run = write_run(tmp_path, trials("m", {"a": "PP"}), repeats=4)
    with Log(tmp_path) as log:
        log.charge(Charge("m", "a", 2, 1, "agent", Spend(usd, usd, calls=1)))
    assert any(note.startswith("Scores may be too high for m") for note in summarize([run]).notes) == warned
