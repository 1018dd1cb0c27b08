"""A conversation that is cut off goes on from its last paid reply."""

import shutil
import signal
import threading
from pathlib import Path

import pytest

from benchmarks.provider import Answer, Call, Problem, Provider, judge, reference, user
from engine.records import log
from engine.records.replies import read_replies
from engine.records.run import Run
from tests.project import OFFLINE, served, wait_for

LATE = '[[suites]]\npath = "."\ninclude = ["*/late"]\n'
PRICED = "price = { input = 100, output = 100 }"
LOOKUP = '    return db.get("orders", order_id) |'
ROLES = '[user]\nendpoint = "local"\nmodel = "u"\n[judge]\nendpoint = "local"\nmodel = "j"\n'


class Agent:
    """Follows the reference solution, but while `down` its provider has no credit from the third step on."""

    def __init__(self, project):
        self.solve, self.down, self.steps = reference(project.listing()), True, []

    def __call__(self, request):
        if self.down and request.step >= 2:
            raise Problem("no_credit", "Your credit balance is too low.")
        self.steps.append(request.step)
        return self.solve(request)


def stop_midway(project, provider, more=PRICED, api="openai-chat"):
    body = served(provider, "m", more=more).replace("openai-chat", api) + OFFLINE
    assert project.write(body, "repeats = 1", LATE).run() == 3
    assert not project.trials()


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic-messages"])
def test_after_an_outage_the_requests_and_the_record_are_those_of_an_unbroken_run(project, api):
    with (provider := Provider(agent := Agent(project), keep_bodies=True)).in_thread():
        stop_midway(project, provider, api=api)
        refused, agent.down = provider.bodies[-1], False
        assert project.run() == 0
        assert provider.bodies[3] == refused  # with the signed reasoning, which this provider demands
        assert agent.steps == [0, 1, 2, 3]
    (trial,) = project.trials()
    (total,) = Run(project.output).spend().values()
    assert (trial.status, trial.attempt, trial.agent.calls) == ("pass", 1, 4)
    assert trial.agent.usd == pytest.approx(total.known_usd)
    assert not (project.output / "replies").exists()


def test_an_agent_with_a_model_address_is_answered_from_its_saved_replies(project):
    shutil.copy(Path(__file__).parents[1] / "agents" / "sdk_agents.py", project.folder)
    with (provider := Provider(agent := Agent(project))).in_thread():
        stop_midway(project, provider, f'{PRICED}\nagent = "sdk_agents.py:plain"')
        agent.down = False
        assert project.run() == 0
    assert agent.steps == [0, 1, 2, 3]
    (trial,) = project.trials()
    assert (trial.status, trial.agent.calls) == ("pass", 4)


def test_a_trial_whose_tool_gives_another_result_starts_again_and_says_why(project):
    project.edit("backends/shop/tools.py", LOOKUP, f"    import uuid\n{LOOKUP} {{'trace': str(uuid.uuid4())}} |")
    project.edit("tasks/shop/late.toml", "rubrics =", "# rubrics =")  # unjudged, they would keep it out of an export
    with (provider := Provider(agent := Agent(project))).in_thread():
        stop_midway(project, provider)
        agent.down = False
        assert project.run() == 0
    assert agent.steps == [0, 1, 0, 1, 2, 3]
    assert 'starts again, because the tool "get_order" gives another result' in project.err
    assert "started again" in project.out
    (trial,) = project.trials()
    assert (trial.status, trial.agent.calls) == ("pass", 4)
    path = project.folder / "sft.jsonl"
    assert project.cli("export", project.output, "--format", "sft", "--held-out", 0, "--output", path) == 0
    assert len(path.read_text().splitlines()) == 1, project.err


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("campaign.toml", 'model = "m"', 'model = "other"'),
        ("campaign.toml", 'model = "m"', 'model = "m"\nversion = "2"'),
        ("backends/shop/policy.md", "\n", "\nBe brief.\n"),
    ],
)
def test_replies_to_another_model_or_prompt_are_never_used(project, file, old, new):
    with (provider := Provider(agent := Agent(project))).in_thread():
        stop_midway(project, provider)
        project.edit(file, old, new)
        agent.down = False
        assert project.run() == 0
    assert agent.steps == [0, 1, 0, 1, 2, 3]


def test_a_conversation_goes_on_though_streaming_or_the_price_has_changed(project):
    with (provider := Provider(agent := Agent(project))).in_thread():
        stop_midway(project, provider)
        project.edit("campaign.toml", "base_url", "stream = true\nbase_url")
        project.edit("campaign.toml", "input = 100", "input = 50")
        agent.down = False
        assert project.run() == 0
    assert agent.steps == [0, 1, 2, 3]
    assert "The price of m changed" in project.out


def test_a_damaged_reply_costs_only_the_calls_from_there_on(project):
    with (provider := Provider(agent := Agent(project))).in_thread():
        stop_midway(project, provider)
        (path,) = (project.output / "replies").iterdir()
        path.write_bytes(path.read_bytes().replace(b'"index":1', b'"index":x'))
        agent.down = False
        assert project.run() == 0
    assert agent.steps == [0, 1, 1, 2, 3]


def test_a_conversation_that_the_provider_keeps_refusing_is_given_up(project):
    solve, steps = reference(project.listing()), []

    def script(request):
        steps.append(request.step)
        if request.step == 1 and steps.count(0) == 1:
            raise Problem("invalid", "this history is no good")
        return solve(request)

    with (provider := Provider(script)).in_thread():
        project.write(served(provider, "m") + OFFLINE, "repeats = 1", LATE)
        assert [project.run() for _ in range(3)] == [3, 3, 0]
    assert steps == [0, 1, 1, 0, 1, 2, 3]


@pytest.mark.parametrize("victim", ["run", "worker"])
def test_after_a_kill_only_the_calls_in_flight_are_made_again(project, victim):
    import psutil

    solve, arrived, killed = reference(project.listing()), threading.Event(), threading.Event()

    def agent(request):
        if request.step == 0:
            return Answer("Which order is it?")
        if request.step < 30:
            return Answer(calls=[Call("get_order", {"order_id": "O-1"})])
        if provider.stats.total.requests > 40 and not killed.is_set():  # the pilot trial is over
            arrived.set()
            killed.wait(30)
        request.messages[:] = request.messages[:1] + request.messages[61:]
        return solve(request)

    with (provider := Provider({"m": agent, "u": user, "j": judge})).in_thread():
        process = project.write(served(provider, "m") + ROLES, "repeats = 5\nworkers = 2", LATE).start()
        assert arrived.wait(60)
        for each in psutil.Process(process.pid).children():
            each.kill()
        if victim == "run":
            process.kill()
        killed.set()
        process.communicate(timeout=60)
        assert project.run() == 0
    trials = project.trials()
    assert {(trial.status, trial.agent.calls, trial.user.calls) for trial in trials} == {("pass", 34, 1)}
    paid_for = sum(trial.agent.calls + trial.user.calls + trial.judge.calls for trial in trials)
    assert provider.stats.total.requests - paid_for <= 4


def test_a_closed_terminal_lets_the_trials_under_way_finish(project):
    with (provider := Provider(reference(project.listing()), delay=0.1)).in_thread():
        process = project.write(served(provider, "m") + OFFLINE, "repeats = 50\nconcurrency = 4").start()
        wait_for(lambda: provider.stats.total.requests > 6)
        for _ in range(2):  # from the terminal, and from the shell
            process.send_signal(signal.SIGHUP)
            wait_for(lambda asked=provider.stats.total.requests: provider.stats.total.requests > asked)
        process.communicate(timeout=60)
    assert process.returncode == 130
    assert provider.stats.total.requests == 4 * len(project.trials()) < 100


def test_files_of_replies_are_deleted_as_their_trials_finish(project, monkeypatch):
    monkeypatch.setattr(log, "_REPLY_FILE_BYTES", 1)
    monkeypatch.setattr("engine.running.campaign.tidy_replies", lambda *_: {})
    solve = reference(project.listing())

    def script(request):
        if "late" in request.opening and request.step == 2:
            raise Problem("invalid", "not now")
        return solve(request)

    with (provider := Provider(script)).in_thread():
        assert project.write(served(provider, "m") + OFFLINE).run() == 3
    saved = read_replies(project.output)
    assert {slot: len(replies) for slot, replies in saved.items()} == {("m", "shop/late", n): 2 for n in range(2)}


def test_replies_that_format_2_stored_still_open(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "format-2-replies", tmp_path / "replies")
    (replies,) = read_replies(tmp_path).values()
    assert [reply.turn.calls[0].name for reply in replies] == ["get_order", "update_ticket"]
    assert replies[-1].spend.input == 412
