import re
from contextlib import ExitStack

import pytest

from benchmarks.provider import Answer, Call, Provider, flaky, reference
from engine.records.run import Run
from engine.running.budget import Budget
from engine.running.jobs import JobResult
from engine.running.queue import TrialQueue
from engine.running.trials import TrialBacklog
from tests.project import OFFLINE, served, simulated
from tests.serve.serving import Env, server

PRICED = "price = { input = 100, output = 100 }"
JUDGED = '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"\nprice = { input = 0.01, output = 0.01 }'


def spent(project):
    return sum(total.known_usd for total in Run(project.output).spend().values())


def test_the_first_trials_of_many_models_do_not_overshoot_together(project, provider):
    provider.settings.delay = 0.01
    models = served(provider, *"abcdefghijkl", more=PRICED)
    assert project.write(models + OFFLINE, "budget_usd = 1").run() == 3
    assert 0.5 < spent(project) <= 1
    assert provider.stats.total.requests == 4 * len(project.trials())  # nothing was abandoned


def test_a_dear_task_after_cheap_ones_does_not_overshoot(project):
    lookup = '{ tool = "get_order", arguments = { order_id = "O-1" } },'
    project.edit("tasks/shop/late.toml", lookup, lookup * 15)
    with (provider := Provider(reference(project.listing()))).in_thread():
        assert project.write(served(provider, "m", more=PRICED) + OFFLINE, "repeats = 12\nbudget_usd = 15").run() == 3
    assert 10 < spent(project) <= 15
    assert abs(spent(project) - sum(trial.agent.usd for trial in project.trials())) < 1e-6


def test_conversations_that_only_await_the_judge_need_only_the_judges_part_of_the_budget(project):
    answers = ["maybe"]
    with (provider := Provider({"m": reference(project.listing()), "j": lambda _: Answer(answers[0])})).in_thread():
        body = served(provider, "m", more=PRICED) + JUDGED
        assert project.write(body).run() == 3
        answers[0] = "yes"
        assert project.write(body, f"repeats = 2\nbudget_usd = {spent(project) + 0.01}").run() == 0


def test_concurrency_that_a_capped_entry_cannot_use_goes_to_the_others():
    backlogs = [TrialBacklog(name, {"task": 0.0}, 1000, print) for name in "abc"]
    backlogs[0].cap, backlogs[1].cap = 2, 40
    list(TrialQueue(backlogs, 100, Budget(None), {}).admit(100))
    assert [backlog.in_flight for backlog in backlogs] == [2, 40, 58]


def test_a_regrade_keeps_the_budget_and_goes_on_when_it_is_raised(project):
    judge = '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"\n' + PRICED
    with (provider := Provider({"m": reference(project.listing()), "j": lambda _: Answer("no")})).in_thread():
        models = served(provider, "m", more="price = { input = 0, output = 0 }")
        assert project.write(models + OFFLINE, "repeats = 60").run() == 0
        project.write(models + judge, "repeats = 60\nbudget_usd = 0.3")
        assert project.cli("regrade", project.output) == 3
        assert "budget_usd = 0.3" in project.err
        assert "Raise the budget.\nThe regrade is unfinished. Run it again before you resume" in project.err
        assert 0.15 < spent(project) <= 0.3
        assert project.cli("plan", project.campaign) == 0
        assert "a regrade changed the checks or the judge, and did not finish" in project.out
        project.cli("report", project.output)
        assert "A regrade stopped short" in project.out
        project.write(models + judge, "repeats = 60\nbudget_usd = 50")
        assert project.cli("regrade", project.output) == 0
    assert sum(trial.status == "fail" for trial in project.trials()) == provider.stats.models["j"].requests == 60


def test_a_regrade_that_asks_no_judge_needs_no_budget(project):
    assert project.write(simulated()).run() == 0
    project.edit("tasks/shop/late.toml", "reply =", 'must_say = ["sorry"]\nreply =')
    assert project.write(simulated(), "repeats = 2\nbudget_usd = 0.0001").cli("regrade", project.output) == 0
    assert "2 of 6 verdicts changed" in project.out


def test_served_episodes_stop_paying_a_user_model_at_the_budget(project):
    with (provider := Provider(lambda _: Answer("Go on."))).in_thread():
        user = f'[user]\nendpoint = "local"\nmodel = "u"\n{PRICED}\n[limits]\nturns = 90'
        with server(project.write(served(provider) + user, "budget_usd = 0.4")) as url, Env(url) as env:
            env.reset()
            last = next(answer for answer in (env.say("And then?") for _ in range(90)) if answer["done"])
            assert "budget_usd = 0.4" in last["observation"]["error"]
            assert env.reset()["code"] == "SESSION_ERROR"
    assert 0.4 <= spent(project) < 0.5
    assert project.trials() == []


def test_a_server_learns_what_episodes_cost_though_its_clients_report_no_usage(project):
    with (provider := Provider(lambda _: Answer("Go on."))).in_thread():
        user = f'[user]\nendpoint = "local"\nmodel = "u"\n{PRICED}'
        with server(project.write(served(provider) + user, "budget_usd = 0.2")) as url, ExitStack() as stack:
            first, *others = (stack.enter_context(Env(url)) for _ in range(11))
            first.reset()
            first.say("Hello?")
            assert first.say()["done"]
            refusals = [env.reset().get("code") for env in others]
    assert refusals[0] is None
    assert refusals[-1] == "CAPACITY_REACHED"


def test_a_regrade_with_its_budget_spent_still_grades_all_that_needs_no_judge(project):
    with (provider := Provider({"m": flaky(project.listing(), 1), "j": lambda _: Answer("yes")})).in_thread():
        body = served(provider, "m", more=PRICED) + JUDGED
        assert project.write(body).run() == 0
        project.edit("tasks/shop/late.toml", "reply =", 'must_say = ["parcel"]\nreply =')
        assert project.write(body, "repeats = 2\nbudget_usd = 0.0001").cli("regrade", project.output) == 0
    assert {trial.flags for trial in project.trials()} == {()}


def lookups(count):
    """An agent that makes `count(request)` calls in all."""

    def script(request):
        more = request.step + 1 < count(request)
        return Answer(calls=[Call("get_order", {"order_id": "O-1"})]) if more else Answer("Done. <DONE>")

    return script


def graded_usd(project):
    return sum(trial.known_usd for trial in project.trials() if trial.status != "error")


def test_the_money_goes_to_graded_trials_though_the_first_task_is_the_cheapest(project):
    script = lookups(lambda request: 3 if "late" in request.opening else 12)
    with (provider := Provider(script, delay=0.002)).in_thread():
        body, finished = served(provider, "m", more=PRICED) + OFFLINE, 0
        for budget in 20, 40:
            assert project.write(body, f"repeats = 200\nbudget_usd = {budget}").run() == 3
            assert 0.9 * budget < graded_usd(project) <= spent(project) <= 1.01 * budget
            assert len(project.trials()) > finished + 10
            finished = len(project.trials())


def test_one_dear_trial_does_not_throttle_the_rest():
    backlog = TrialBacklog("m", {f"task {n}": 0.015 for n in range(100)}, 20, print)
    queue, least = TrialQueue([backlog], 250, budget := Budget(60), {}), 250
    for finished in range(2000):
        list(queue.admit(250))
        if finished > 200 and backlog.waiting:
            least = min(least, len(queue.in_flight))
        usd = 0.015 if finished % 200 else 0.7
        budget.spend("m", usd)
        queue.finish(JobResult(next(iter(queue.in_flight)), "pass", usd))
    assert round(budget.spent) == 37
    assert least == 250


def test_calls_that_no_trial_counts_do_not_throttle_the_rest():
    backlog = TrialBacklog("m", {f"task {n}": 0.01 for n in range(100)}, 20, print)
    queue = TrialQueue([backlog], 50, budget := Budget(60), {})
    for finished in range(1900):
        list(queue.admit(50))
        assert finished < 200 or len(queue.in_flight) == 50
        budget.spend("m", 0.02)
        queue.finish(JobResult(next(iter(queue.in_flight)), "pass", 0.01, billed=0.02))


@pytest.mark.parametrize("workers", [1, 2])
def test_at_the_budget_no_call_is_sent_and_none_that_is_paid_for_is_lost(project, workers):
    """The first trials are cheap, and all the rest are far dearer than any forecast."""
    begun = []

    def count(request):
        begun.extend([True] * (request.step == 0))
        return 1 if len(begun) < 9 else 25

    with (provider := Provider(lookups(count), delay=0.05)).in_thread():
        body, top = served(provider, "m", more=PRICED) + OFFLINE, f"repeats = 5\nworkers = {workers}\n"
        assert project.write(body, top + "budget_usd = 4").run() == 3
        (total,) = Run(project.output).spend().values()
        assert total.spend.calls == provider.stats.total.requests
        assert 4 <= total.known_usd <= 4 + provider.stats.total.peak * 2 * total.known_usd / total.spend.calls
        assert project.write(body, top + "budget_usd = 4000").run() == 0
    assert graded_usd(project) == pytest.approx(spent(project))


def test_a_budget_that_is_raised_a_little_finishes_some_dear_conversations_and_does_not_prolong_all(project):
    begun = []

    def count(request):
        begun.extend([True] * (request.step == 0))
        return 1 if len(begun) < 30 else 25

    with (provider := Provider(lookups(count), delay=0.002)).in_thread():
        body, top = served(provider, "m", more=PRICED) + OFFLINE, "repeats = 30\nconcurrency = 12\n"
        assert project.write(body, top + "budget_usd = 12").run() == 3
        before = graded_usd(project)
        assert project.write(body, top + "budget_usd = 22").run() == 3
    assert graded_usd(project) - before > 10


def test_a_trial_whose_judge_the_budget_cuts_off_says_so(project):
    project.edit("tasks/shop/late.toml", "rubrics = [", 'rubrics = ["Is it kind?", ')
    with (provider := Provider({"m": reference(project.listing()), "j": lambda _: Answer("yes")})).in_thread():
        body = served(provider, "m", more="price = { input = 0, output = 0 }") + JUDGED
        assert project.write(body, "budget_usd = 1e-9", '[[suites]]\npath = "."\ninclude = ["*/late"]\n').run() == 3
    (trial,) = project.trials()
    assert "budget_usd is spent" in trial.error


def test_one_trials_spend_can_be_capped(project):
    with (provider := Provider(lookups(lambda request: 99 if "late" in request.opening else 2))).in_thread():
        assert project.write(served(provider, "m") + OFFLINE + "[limits]\nusd = 0.5").run() == 2
        assert "no price is known" in project.err
        assert project.write(served(provider, "m", more=PRICED) + OFFLINE + "[limits]\nusd = 0.5").run() == 0
    capped = [trial for trial in project.trials() if trial.ending == "cost_limit"]
    assert [trial.task for trial in capped] == ["shop/late"] * 2
    assert all(0.5 <= trial.agent.usd < 0.7 for trial in capped)


def test_a_stop_at_a_tiny_budget_gives_the_fraction_of_a_cent_that_was_spent(project, provider):
    body = served(provider, "m", more="price = { input = 0.1, output = 0.1 }") + OFFLINE
    assert project.write(body, "repeats = 50\nbudget_usd = 0.002").run() == 3
    shown = re.search(r"\$([\d.]+) of budget_usd = 0.002 is spent", project.err)[1]
    assert float(shown) == pytest.approx(spent(project), rel=0.01)
    assert project.err.endswith("Run the same command to resume it.\n")
