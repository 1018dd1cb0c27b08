from engine.metrics.summary import summarize
from engine.records.manifest import TaskPin
from tests.metrics.runs import trials, write_run


def report_of(path, outcomes, idle, **pinned):
    pins = {task: TaskPin(domain="shop", family=task, idle_passes=task in idle) for task in outcomes}
    return summarize([write_run(path, trials("m", outcomes), tasks=pins, **pinned)])


def test_the_score_without_the_tasks_that_doing_nothing_passes_stands_beside_the_official_one(tmp_path):
    report = report_of(tmp_path, {"shop/a": "PP", "shop/b": "PP", "shop/c": "PF", "shop/d": "FF"}, {"shop/a", "shop/b"})
    [model] = report.models
    assert model.pass_at_1 == 0.625
    assert model.without_idle_passes["shop"].pass_at_1 == 0.25
    note = "passes 2 of shop's tasks: a, b. pass@1 there, with and without them: m 62.5% and 25.0%."
    assert f"An agent that does nothing {note}" in report.notes


def test_there_is_no_second_score_when_doing_nothing_passes_every_task(tmp_path):
    report = report_of(tmp_path, {"shop/a": "PP"}, {"shop/a"})
    assert report.models[0].without_idle_passes == {}
    assert "An agent that does nothing passes 1 of shop's tasks: a." in report.notes


def test_an_adaptive_run_gives_both_scores_from_the_first_repeats_and_marks_them(tmp_path):
    outcomes = {"shop/a": "PPPPPPPP", "shop/b": "PPPPPPPP", "shop/c": "PFFF"}
    report = report_of(tmp_path, outcomes, {"shop/a"}, adaptive=True)
    assert any(note.endswith("with and without them: m ~75.0% and ~62.5%.") for note in report.notes)
