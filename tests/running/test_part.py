"""Running part of a campaign into its own run."""

from collections import Counter

import pytest

from engine.config.campaign import load_campaign
from engine.records.run import Run
from engine.running.part import select_part
from tests.project import OFFLINE, TASKS, served, simulated

TWO = simulated("a") + simulated("b", '"flaky"')


def test_parts_add_up_to_the_whole_run_and_leave_its_plan_alone(project):
    project.write(TWO, "repeats = 3")
    assert project.run("--model", "b", "--task", "shop/damaged/*", "--repeats", "2") == 0
    assert set(project.verdicts()) == {("b", task, repeat) for task in TASKS[:2] for repeat in (0, 1)}
    assert "That part of the campaign is done" in project.err
    assert project.run("--model", "a", "--task", TASKS[0], "--task", TASKS[2]) == 0
    run = Run(project.output)
    assert (run.active_models, sorted(run.active_tasks), run.manifest.repeats) == (["a", "b"], sorted(TASKS), 3)
    assert len(project.trials()) == 4 + 6

    assert project.run("--model", "b", "--task", TASKS[0], "--repeats", "1") == 0
    assert "Nothing left to run in that part" in project.err
    assert project.run() == 0
    assert len(project.history()) == 18
    assert project.run("--output", project.folder / "whole") == 0
    assert project.verdicts() == project.verdicts(project.folder / "whole")


def test_a_part_ends_by_saying_how_each_model_did_in_it(project):
    project.write(simulated("good") + simulated("bad", '{ reach = 0, slips = ["wrong_value"] }'), "repeats = 9")
    assert project.run("--task", TASKS[0], "--repeats", "1") == 0
    assert project.run("--task", TASKS[2], "--repeats", "5") == 0
    assert project.out.splitlines()[-2:] == [
        "In this part, good (simulated) passed 5 of 5 trials.",
        "In this part, bad (simulated) passed 0 of 5 trials.",
    ]


def test_a_part_does_not_pass_for_the_whole(project):
    assert project.run("--task", TASKS[2]) == 0
    assert "1 model x 3 tasks x 2 repeats, incomplete (simulated)" in project.out
    assert f"To run the rest: statecheck {project.campaign}\n" in project.err
    assert project.cli("report", project.output) == 3
    assert project.cli("gate", project.output) == 1
    assert "FAIL  complete: 2 of 6 planned trials are graded." in project.out
    assert project.cli("show", project.output, "--task", TASKS[0]) == 2
    assert "It has not been run." in project.err
    assert project.cli("show", project.output, "--repeat", 2) == 2
    assert "It has 2 repeats" in project.err


@pytest.mark.parametrize("saving", ["adaptive", "stop_at_first_failure"])
def test_a_part_changes_nothing_in_a_run_that_skips_repeats(project, saving):
    project.write(simulated("b", '"flaky"'), f"repeats = 8\n{saving} = true")
    assert project.run("--repeats", "2") == 0
    assert project.run("--task", TASKS[0], "--repeats", "6") == 0
    assert project.run() == 0
    assert project.run("--output", project.folder / "whole") == 0
    assert project.verdicts() == project.verdicts(project.folder / "whole")
    assert len(project.trials()) < 3 * 8


def test_a_part_runs_in_worker_processes_without_the_other_models_keys(project):
    locked = '[endpoints.e]\npreset = "openai"\napi_key_env = "NO_SUCH_KEY_HERE"\n'
    locked += '[[models]]\nname = "locked"\nendpoint = "e"\nmodel = "m"\nprice = { input = 1, output = 1 }\n'
    project.write(simulated() + locked + OFFLINE, "repeats = 2\nworkers = 2")
    assert project.run("--model", "sim", "--task", TASKS[2]) == 0
    assert set(project.verdicts()) == {("sim", TASKS[2], 0), ("sim", TASKS[2], 1)}


def test_a_part_that_stops_short_exits_3_and_says_how_to_resume_only_that_part(project, provider):
    provider.settings.trouble["m"] = "no_credit"
    project.write(served(provider, "m") + simulated() + OFFLINE)
    assert project.run("--model", "sim") == 0
    assert project.run("--model", "m", "--repeats", "1", "--fresh") == 3
    assert f"statecheck {project.campaign} --model=m --repeats=1" in project.err


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--model", "sin"], 'has no model "sin". Did you mean "sim"?'),
        (["--task", "shop/lat"], 'has no task that matches "shop/lat". Did you mean "shop/late"?'),
        (["--task", "shop/damaged"], 'Did you mean "shop/damaged/*"?'),
        (["--repeats", "3"], "--repeats must be from 1 to 2"),
        (["--repeats", "0"], "--repeats must be from 1 to 2"),
        (["--pilot", "0"], "--pilot must be a percentage above 0"),
        (["--pilot", "nan"], "--pilot must be a percentage above 0"),
    ],
)
def test_a_bad_part_starts_nothing(project, flags, complaint):
    assert project.run(*flags) == 2
    assert complaint in project.err
    assert not project.output.exists()


def test_a_pilot_is_its_share_of_the_trials_spread_over_domains_and_families(project):
    project.write(TWO, "repeats = 20", '[[suites]]\nkind = "bundled"\n')
    whole = load_campaign(project.campaign).select()
    pilot = select_part(whole, pilot=2)
    assert (list(pilot.agents), pilot.repeats) == (["a", "b"], 2)
    assert len(pilot.cases) == round(len(whole.cases) / 5)
    drawn = Counter(case.backend.name for case in pilot.cases.values())
    for domain, tasks in Counter(case.backend.name for case in whole.cases.values()).items():
        assert drawn[domain] == pytest.approx(tasks / 5, abs=2)
    assert pilot.cases.keys() < select_part(whole, pilot=5).cases.keys()
    half = select_part(whole, pilot=50)
    assert (len(half.cases), half.repeats) == (len(whole.cases), 10)
