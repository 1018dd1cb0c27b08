import json

import pytest

from benchmarks.figures import Bench
from benchmarks.parts.adaptive import savings
from engine.running import progress
from engine.running.jobs import Job, JobResult, result_of
from engine.running.trials import TrialBacklog
from engine.terminal import stay_quiet
from tests.metrics.runs import trials, write_run
from tests.project import simulated

FLAKY = "".join(simulated(f"sim-{n}", "{ reach = 1, mastery = 0.2, slip_rate = 0.2 }") for n in range(4))
LATE = "tasks/shop/late.toml"
STRICT, LAX = 'values = { status = "hold" }', 'values = { status = { one_of = ["hold", "solved"] } }'


def start_all(backlog):
    jobs = []
    while job := backlog.peek():
        backlog.take(job)
        jobs.append(job)
    return jobs


def finish(backlog, job, status="pass"):
    backlog.finish(job, JobResult(job.slot, status))


@pytest.fixture
def backlog():
    backlog = TrialBacklog("m", {"t": 0.0}, 8, stay_quiet)
    backlog.adaptive = True
    return backlog


def report(project):
    project.cli("report", project.output, "--json")
    return json.loads(project.out)


def needed(full):
    """The verdicts of a full run that an adaptive one must have."""
    return {
        (model, task, repeat): verdict
        for (model, task, repeat), verdict in full.items()
        if repeat < 4 or all(full[model, task, earlier][0] == "pass" for earlier in range(repeat))
    }


def test_a_later_repeat_waits_until_all_before_it_have_passed(backlog):
    slow, *others = start_all(backlog)
    assert [job.repeat for job in (slow, *others)] == [0, 1, 2, 3]
    for job in others:
        finish(backlog, job)
    assert start_all(backlog) == []
    finish(backlog, slow)
    (fifth,) = start_all(backlog)
    finish(backlog, fifth, "withdrawn")
    assert start_all(backlog) == [fifth]
    finish(backlog, fifth, "fail")
    assert (start_all(backlog), backlog.waiting) == ([], 0)


def test_an_error_ends_a_task_for_now(backlog):
    for job in start_all(backlog):
        finish(backlog, job, "error" if job.repeat == 2 else "pass")
    assert (start_all(backlog), backlog.waiting) == ([], 0)


def test_a_resume_goes_on_once_the_errored_repeat_has_passed(backlog):
    for repeat in (0, 1, 3, 5):
        backlog.recall(Job("m", "t", repeat), JobResult(("m", "t", repeat), "pass"))
    backlog.redo(Job("m", "t", 6, attempt=2))
    backlog.redo(Job("m", "t", 2, attempt=2))
    started = []
    while jobs := start_all(backlog):
        started.append([(job.repeat, job.attempt) for job in jobs])
        finish(backlog, jobs[0])
    assert started == [[(2, 2)], [(4, 1)], [(6, 2)], [(7, 1)]]


@pytest.mark.parametrize(
    ("pinned", "shown"),
    [({}, "67%"), ({"adaptive": True}, "~50%"), ({"stop_at_first_failure": True}, "-")],
)
def test_the_progress_table_is_not_flattered_by_repeats_that_ran_because_others_passed(tmp_path, pinned, shown):
    run = write_run(tmp_path, trials("m", {"a": "P" * 8, "b": "FFFF"}), **pinned)
    backlog = TrialBacklog("m", dict.fromkeys("ab", 0.0), 8, stay_quiet)
    for trial in run.trials():
        backlog.recall(Job("m", trial.task, trial.repeat), result_of(trial))
    assert progress._passing(backlog, run.manifest) == shown


def test_the_time_left_allows_for_repeats_that_wait_for_each_other(backlog):
    for job in start_all(backlog):
        finish(backlog, job)
    start_all(backlog)
    assert progress._time_left(backlog, elapsed=10, trial_seconds=4 * 10) == "< 40 s"


def test_raising_repeats_and_then_turning_it_off_ends_with_the_full_run(project):
    assert project.write(FLAKY, "repeats = 10").run("--output", project.folder / "full") == 0
    full = project.verdicts(project.folder / "full")
    project.cli("report", project.folder / "full", "--json")
    exact = json.loads(project.out)["models"]

    assert project.write(FLAKY, "repeats = 6\nadaptive = true").run() == 0
    assert project.write(FLAKY, "repeats = 10\nadaptive = true").run() == 0
    assert "~: estimated." in " ".join(project.out.split())
    assert project.verdicts() == needed(full) != full
    assert [m["all_pass_tasks"] for m in report(project)["models"]] == [m["all_pass_tasks"] for m in exact]
    assert project.run() == 0
    assert "Nothing left" in project.err

    estimates = [model["pass_at_1"] for model in report(project)["models"]]
    project.write(FLAKY, "repeats = 10").run("--repeats", 5)
    assert [model["pass_at_1"] for model in report(project)["models"]] == estimates
    assert project.run() == 0
    assert len(project.history()) == len(full)
    for field in ("estimated", "pass_at_1", "pass_at_k", "cost_per_dependable_task"):
        assert [model[field] for model in report(project)["models"]] == [model[field] for model in exact]


def test_a_regrade_that_turns_failures_into_passes_leaves_more_repeats_to_run(project):
    project.write(simulated("sim", '{ reach = 0, slips = ["wrong_value"] }'), "repeats = 6\nadaptive = true")
    assert project.run() == 0
    project.edit(LATE, STRICT, LAX)
    project.cli("regrade", project.output)
    (model,) = report(project)["models"]
    assert (model["complete"], model["all_pass_share"]) == (False, None)
    assert project.run() == 0
    assert report(project)["models"][0]["per_task"]["shop/late"] == {"passed": 6, "failed": 0, "errors": 0}


def test_it_is_refused_together_with_stop_at_first_failure(project):
    assert project.write(FLAKY, "adaptive = true\nstop_at_first_failure = true").run() == 2
    assert "Keep one" in project.err


def test_a_small_simulated_campaign_finds_the_same_dependable_tasks_for_far_less(tmp_path):
    share, _, unlike_tasks, cost = (figure.value for figure in savings(Bench(tmp_path, scale=0.07)))
    assert unlike_tasks == 0
    assert share < 50
    assert cost < 30
