from contextlib import ExitStack

from benchmarks.provider import Answer, Provider, flaky, reference
from engine.records.run import Run
from engine.running.budget import Budget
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
        assert 0.15 < spent(project) <= 0.3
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
