from engine.metrics.paired import compare
from engine.metrics.summary import summarize
from engine.records.manifest import ModelPin
from engine.report import tables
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
