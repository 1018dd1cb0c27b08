"""An agent's own model calls, from the official SDKs through the engine to the fake provider."""

import json
import re
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from benchmarks.provider import Answer, Problem, Provider, reference
from engine.agents import agent_loop, external, model_server
from engine.records.run import Run
from tests.project import OFFLINE, served
from tests.serve.serving import ONE_TASK, free_port

KEY = "the-real-key-0123456789"
PRICE = "price = { input = 1000, output = 2000 }"
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def provider(project, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", KEY)
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(Path(__file__).with_name("sdk_agents.py"), project.folder)
    with Provider(reference(project.listing()), key=KEY, reasoning=False, keep_bodies=True).in_thread() as provider:
        yield provider


def run(project, provider, agent, top="repeats = 1", endpoint="", more=""):
    entry = agent if "=" in agent else f'agent = "sdk_agents.py:{agent}"'
    models = served(
        provider, "mine", more=f"{entry}\n{PRICE}\n{more}", endpoint=f'api_key_env = "LOCAL_KEY"\n{endpoint}'
    )
    return project.write(OFFLINE + models, f"workers = 1\n{top}", ONE_TASK).run()


def statuses(project):
    return sorted(trial.status for trial in project.trials())


def last_words(project):
    [trial] = project.trials()
    return json.loads(Run(project.output).detail(trial).messages[-1].text.removesuffix("<DONE>"))


def post(project, provider, monkeypatch, *requests, **options):
    texts = [(path, body if isinstance(body, str) else json.dumps(body)) for path, body in requests]
    monkeypatch.setenv("REQUESTS", json.dumps(texts))
    return run(project, provider, "posting", **options)


def test_calls_are_retried_costed_and_sent_to_the_campaigns_model(project, provider):
    provider.settings.upcoming = [None, "rate_limit", "server", "reset"]
    assert run(project, provider, "plain", more="params = { temperature = 0.5 }") == 0
    [trial], total = project.trials(), provider.stats.total
    assert (trial.status, trial.agent.calls, total.faults) == ("pass", 4, 3)
    assert trial.agent.tokens == total.input_tokens + total.output_tokens
    assert trial.agent.usd == pytest.approx(total.input_tokens / 1000 + total.output_tokens / 500)
    assert {(body["model"], body["temperature"]) for body in provider.bodies} == {("mine", 0.5)}
    assert project.cli("show", project.output, "--task", "shop/late", "--repeat", 0) == 0
    assert re.search(
        r'model    asks for get_order {"order_id":"O-1"}   \[.* tokens in, .*\]\ncall 1   get_order', project.out
    )
    assert "is given the result" not in project.out  # the backend's own results are there already


def test_every_api_is_served_plain_and_streamed_and_a_cut_stream_is_sent_again(project, provider):
    provider.scripts = lambda request: Answer("Hello there.")
    provider.settings.upcoming = [None, "cut"]
    assert run(project, provider, "every_api") == 0
    assert last_words(project) == ["Hello there."] * 6
    [trial] = project.trials()
    assert (trial.agent.calls, trial.agent.unmetered, provider.stats.total.requests) == (6, 0, 7)


def test_waiting_for_quota_is_not_the_agents_time(project, provider):
    assert run(project, provider, "plain", "repeats = 2", endpoint="rpm = 300", more="[limits]\nseconds = 1") == 0
    assert statuses(project) == ["pass", "pass"]
    assert provider.stats.total.seconds > 1


def test_calls_that_overlap_count_once_as_working_time_and_as_much_when_replayed(project, provider):
    provider.scripts, delays = lambda request: Answer("Hi."), [1.2, 0.6, 0.6]
    provider.settings.latency = lambda usage: delays.pop(0) if delays else 0
    provider.settings.upcoming = [None, None, None, "no_credit"]
    assert run(project, provider, "overlapping_then_once_more") == 3
    assert project.run() == 0
    [trial] = project.trials()
    assert (trial.agent.calls, provider.stats.total.answered) == (4, 4)
    assert 1.2 + 0.3 <= trial.seconds < 1.2 + 0.3 + 1.2  # this time, the agent's own sleep overlaps no call


def test_a_slow_stream_does_not_trip_the_sdks_read_timeout(project, provider, monkeypatch):
    monkeypatch.setattr(model_server, "PING_SECONDS", 0.02)
    provider.scripts, provider.settings.delay = lambda request: Answer("Hello there."), 0.8
    assert run(project, provider, "streaming_with_a_read_timeout") == 0
    assert last_words(project) == "Hello there."


def test_a_rejection_that_comes_after_a_stream_has_begun_is_an_error_event(project, provider, monkeypatch):
    def script(request):
        time.sleep(0.5)
        raise Problem("invalid", "Too late.")

    monkeypatch.setattr(model_server, "PING_SECONDS", 0.02)
    provider.scripts = script
    assert run(project, provider, "streaming_with_a_read_timeout") == 3
    assert "Too late." in last_words(project)


def test_the_report_says_if_the_agent_went_around_its_address(project, provider):
    assert run(project, provider, "without_a_call") == 0
    assert "mine made no call at its model address in 1 trials" in " ".join(project.out.split())


@pytest.mark.parametrize(("trouble", "left"), [("server", ["error"]), ("no_credit", [])])
def test_a_providers_failure_is_never_graded_even_if_the_agent_would_swallow_it(project, provider, trouble, left):
    provider.settings.upcoming = [None, trouble, trouble]
    assert run(project, provider, "swallowing", endpoint="retries = 0") == 3
    assert statuses(project) == left
    provider.settings.upcoming = []
    assert project.run() == 0
    assert statuses(project) == ["pass"]


def test_a_budget_stops_the_run_and_fails_no_trial(project, provider):
    assert run(project, provider, "swallowing", "repeats = 50\nbudget_usd = 8") == 3
    assert "budget" in project.err
    assert set(statuses(project)) == {"pass"}


def test_no_call_is_sent_past_the_cap_on_a_trials_spend(project, provider):
    assert run(project, provider, "endless", more="[limits]\nusd = 0.001") == 0
    assert [(trial.ending, trial.agent.calls) for trial in project.trials()] == [("cost_limit", 1)]


def test_an_sdk_that_times_out_in_the_queue_makes_an_error(project, provider, monkeypatch):
    monkeypatch.setenv("SDK_RETRIES", "0")
    provider.settings.upcoming, provider.settings.retry_after = ["rate_limit"], 5
    assert run(project, provider, "impatient") == 3
    [trial] = project.trials()
    assert trial.status == "error"
    assert "gave up on a model call" in trial.error


def test_an_sdks_own_retry_joins_the_call_that_it_gave_up_on(project, provider, monkeypatch):
    monkeypatch.setenv("SDK_RETRIES", "5")
    provider.settings.upcoming, provider.settings.retry_after = ["rate_limit"], 0.5
    assert run(project, provider, "impatient") == 0
    assert statuses(project) == ["pass"]
    assert provider.stats.total.answered == 4


def test_a_timeout_shorter_than_the_model_takes_is_the_agents_failure_and_is_paid_for(project, provider, monkeypatch):
    monkeypatch.setenv("SDK_RETRIES", "0")
    provider.settings.delay = 1.2
    assert run(project, provider, "impatient") == 0
    [trial] = project.trials()
    assert (trial.status, trial.agent.calls) == ("fail", 1)


def test_a_synchronous_sdk_works_and_its_neighbours_do_not_pay_for_the_wait(project, provider):
    provider.settings.upcoming, provider.settings.retry_after = [None] * 5 + ["rate_limit"], 2
    assert run(project, provider, "synchronous", "repeats = 4", more="[limits]\nseconds = 1.5") == 0
    assert statuses(project) == ["pass"] * 4


@pytest.mark.parametrize(
    ("agent", "ending", "named"),
    [
        ("blocks", "time_limit", True),
        ("blocks_after_its_last_word", "done", True),
        ("swallows_cancellation", "time_limit", True),
        ("exits_in_a_task", "agent_crash", False),
    ],
)
def test_stuck_code_is_named_and_ended_and_the_other_trials_go_on(project, provider, monkeypatch, agent, ending, named):
    monkeypatch.setenv("BLOCK_SECONDS", "0.05")
    monkeypatch.setattr(external, "GRACE_SECONDS", 0.1)
    assert run(project, provider, agent, "repeats = 3", more="[limits]\nseconds = 1") == 0
    trials = sorted((trial.status, trial.ending) for trial in project.trials())
    assert trials == [("fail", ending), ("pass", "done"), ("pass", "done")]
    assert ("mine #0: The agent" in project.err and f"in {agent}" in project.err) is named


def test_code_that_cannot_be_ended_stops_the_entry_and_fails_only_its_own_trial(project, provider, monkeypatch):
    monkeypatch.setenv("BLOCK_SECONDS", "5")
    monkeypatch.setattr(agent_loop, "STUCK_SECONDS", 0.2)
    assert run(project, provider, "blocks", "repeats = 3", more="[limits]\nseconds = 0.5") == 3
    assert [trial.ending for trial in project.trials()] == ["time_limit"]
    assert "can't be ended" in project.err


def test_the_agent_hears_of_its_own_bad_requests_but_never_the_key(project, provider, monkeypatch):
    def script(request):
        if request.opening != "Hello":
            raise Problem(request.opening, f"Sent with {KEY}.")
        return Answer("Hi.")

    provider.scripts = script
    bad = [{"messages": [{"role": "user", "content": kind}]} for kind in ("invalid", "overflow")]
    requests = [("/v1/chat/completions", body) for body in (HELLO, *bad, "[1]", "{")]
    assert post(project, provider, monkeypatch, *requests, ("/v1/messages/count_tokens", HELLO)) == 0
    answers = last_words(project)
    assert [status for status, _ in answers] == [200, 400, 400, 400, 400, 404]
    assert "Sent with [secret]." in answers[1][1]
    assert "context_length_exceeded" in answers[2][1]
    assert not any(KEY.encode() in file.read_bytes() for file in project.output.rglob("*.json*"))


def test_a_trial_whose_every_request_is_rejected_is_an_error(project, provider, monkeypatch):
    assert post(project, provider, monkeypatch, ("/chat/completions", {"messages": []})) == 3
    [trial] = project.trials()
    assert "None of the agent's requests was accepted" in trial.error


def test_a_path_that_is_not_served_stops_the_entry(project, provider, monkeypatch):
    assert post(project, provider, monkeypatch, ("/embeddings", {})) == 3
    assert '"/embeddings" at its model address' in project.err
    assert statuses(project) == []


def test_the_results_of_its_own_tools_are_in_the_transcript(project, provider, monkeypatch):
    provider.scripts = lambda request: Answer("Done.")
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    turns = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": "3 rows"}]
    assert post(project, provider, monkeypatch, ("/chat/completions", {"messages": HELLO["messages"] + turns})) == 0
    assert project.cli("show", project.output, "--task", "shop/late", "--repeat", 0) == 0
    assert "model    is given the result 3 rows\nmodel    says Done.   [" in project.out
    project.cli("export", project.output, "--format", "preference", "--output", project.folder / "pairs.jsonl")
    assert "used tools of its own" in project.err


COMMAND = """
import json, os, sys, urllib.request
briefing = json.load(sys.stdin)
assert briefing["model_url"] == os.environ["OPENAI_BASE_URL"] == os.environ["ANTHROPIC_BASE_URL"]
body = json.dumps({"messages": [{"role": "user", "content": briefing["request"]}]}).encode()
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(briefing["model_url"] + "/chat/completions", body)
json.dump(dict(os.environ), open("environment.json", "w"))
"""


def test_a_command_gets_the_address_and_no_copy_of_the_key(project, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GATEWAY_HEADER", f"Bearer {KEY}")
    monkeypatch.setenv("UNRELATED", "kept")
    (project.folder / "command.py").write_text(COMMAND)
    assert run(project, provider, f'command = ["{sys.executable}", "-S", "command.py"]') == 0
    [trial] = project.trials()
    assert (trial.ending, trial.agent.calls) == ("done", 1)
    environment = (project.folder / "environment.json").read_text()
    assert KEY not in environment
    assert json.loads(environment)["UNRELATED"] == "kept"


def test_a_webhook_gets_an_address_under_its_callback_that_ends_with_the_trial(project, provider):
    addresses, answers = [], []

    class Agent(BaseHTTPRequestHandler):
        def do_POST(self):
            briefing = json.loads(self.rfile.read(int(self.headers["content-length"])))
            addresses.append(briefing["model_url"])
            body = {"messages": [{"role": "user", "content": briefing["request"]}]}
            answers.append([httpx.post(f"{url}/chat/completions", json=body).status_code for url in addresses])
            self.send_response(204)
            self.end_headers()

    port = free_port()
    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        webhook = f'webhook = "http://127.0.0.1:{server.server_port}"\nversion = "1"\nconcurrency = 1'
        callback = f'callback = {{ url = "http://localhost:{port}", port = {port} }}'
        status = run(project, provider, webhook, "repeats = 2", more=callback)
        server.shutdown()
    assert status == 0
    assert answers == [[200], [404, 200]]
    assert all(url.startswith(f"http://localhost:{port}/") for url in addresses)


def test_a_trial_can_be_run_again_alone(project, provider):
    assert run(project, provider, "plain") == 0
    assert project.cli("rerun", project.output, "--task", "shop/late", "--repeat", 0) == 0
    assert "model    asks for get_order" in project.out


def test_another_model_does_not_resume_the_run(project, provider):
    assert run(project, provider, "plain") == 0
    project.edit("campaign.toml", 'model = "mine"', 'model = "other"')
    assert project.run() == 2
    assert 'model was "mine", and is now "other"' in project.err
