"""Wherever a run stops, it holds a fair sample."""

import json
from collections import Counter
from functools import partial
from itertools import groupby
from pathlib import Path

from engine.records.manifest import TaskPin
from engine.records.run import Run
from engine.running.budget import Budget
from engine.running.fairness import is_too_far_ahead
from engine.running.jobs import Job, JobResult
from engine.running.order import fair_order
from engine.running.queue import TrialQueue
from engine.running.trials import TrialBacklog
from engine.terminal import stay_quiet
from tests.running.test_adaptive import start_all

ROOT = Path(__file__).parents[2]
SIZES = {"large": 300, "middling": 150, "small": 50, "tiny": 1}
TASKS = {
    f"{domain}/{index}": TaskPin(domain=domain, family=f"{domain}/{index // 10}")
    for domain, size in SIZES.items()
    for index in range(size)
}


def test_however_many_tasks_are_taken_each_domain_and_family_has_its_share():
    order = fair_order(TASKS)
    assert sorted(order) == sorted(TASKS)
    assert order == fair_order(dict(reversed(TASKS.items())))
    assert {TASKS[task].domain for task in order[: len(SIZES)]} == set(SIZES)
    for group in ("domain", "family"):
        sizes, taken = Counter(getattr(pin, group) for pin in TASKS.values()), Counter()
        for count, task in enumerate(order, start=1):
            taken[getattr(TASKS[task], group)] += 1
            assert max(abs(taken[name] - size * count / len(TASKS)) for name, size in sizes.items()) < 3


def test_every_task_gets_its_first_repeats_before_any_gets_more_and_repeats_stay_together():
    jobs = start_all(TrialBacklog("m", dict.fromkeys("ab", 0.0), 6, stay_quiet))
    runs = [(task, [job.repeat for job in group]) for task, group in groupby(jobs, lambda job: job.task)]
    assert runs == [("a", [0, 1, 2, 3]), ("b", [0, 1, 2, 3]), ("a", [4, 5]), ("b", [4, 5])]


def test_trials_to_redo_start_before_fresh_ones():
    backlog = TrialBacklog("m", dict.fromkeys("ab", 0.0), 6, stay_quiet)
    backlog.redo(again := Job("m", "b", 5, attempt=2))
    first, *rest = start_all(backlog)
    assert first is again
    assert len(rest) == 11


def race(limit):
    """How many trials each model finishes, when one is twenty times as fast and each trial costs a dollar."""
    budget = Budget(limit)
    backlogs = [TrialBacklog(name, dict.fromkeys(TASKS, 1.0), 4, stay_quiet) for name in ("fast", "slow")]
    for backlog in backlogs:
        backlog.is_too_far_ahead = partial(is_too_far_ahead, backlog, backlogs, budget)
    queue, ticks = TrialQueue(backlogs, 20, budget, {}), 0
    while backlogs[0].waiting and (list(queue.admit(20)) or queue.in_flight):
        ticks += 1
        for slot in list(queue.in_flight):
            if slot[0] == "fast" or ticks % 20 == 0:
                budget.spend(slot[0], 1.0)
                queue.finish(JobResult(slot, "pass", 1.0))
    return [backlog.graded for backlog in backlogs]


def test_a_budget_that_runs_out_leaves_a_fast_model_and_a_slow_one_level():
    fast, slow = race(400)
    assert fast + slow >= 395
    assert abs(fast - slow) <= 8


def test_under_an_ample_budget_a_fast_model_waits_for_nobody():
    fast, slow = race(10_000)
    assert fast == 4 * len(TASKS) > 15 * slow


def test_the_twelve_model_campaign_stopped_at_a_tenth_of_its_cost_ranks_on_every_domain(project):
    project.campaign.write_text((ROOT / "campaign.toml").read_text())
    project.edit("campaign.toml", "repeats = 20", "repeats = 6\nbudget_usd = 8")
    assert project.run("--output", project.output) == 3
    assert project.out.startswith("So far, on the tasks that they share (simulated)")
    project.cli("report", project.output, "--json")
    report = json.loads(project.out)
    assert sum(model["cost_per_trial"] * model["planned"] for model in report["models"]) >= 80
    assert report["shared"]["domains"] == 6
    assert len(report["shared"]["models"]) == 12
    assert all(each["against_leader"]["interval"] for each in report["shared"]["models"][1:])
    graded_usd = sum(model["cost_usd"] for model in report["models"])
    assert graded_usd >= 0.9 * sum(total.known_usd for total in Run(project.output).spend().values()) > 7
    trials = [model["trials"] for model in report["models"]]
    assert max(trials) - min(trials) <= 8
