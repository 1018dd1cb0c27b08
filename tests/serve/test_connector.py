import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.project import OFFLINE, wait_for
from tests.serve.scripted_agent import call, rpc, solve
from tests.serve.serving import ONE_TASK, free_port, is_open

TOKEN = "made-up-token-0123456789"
AUTH = {"authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("DOOR", TOKEN)


def write(project, port, settings="", more=""):
    connector = f'connector = {{ port = {port}, token_env = "DOOR"{settings} }}'
    project.write(f'{OFFLINE}[[models]]\nname = "hosted"\nversion = "1"\n{connector}\n{more}', suite=ONE_TASK)


def test_trials_come_one_at_a_time_and_a_late_call_lands_in_none(project):
    write(project, port := free_port(), ", wait_seconds = 30", "[limits]\nseconds = 30")
    [task], url = project.listing(), f"http://127.0.0.1:{port}/mcp"

    def ask(name, **arguments):
        return call(url, name, arguments, AUTH)

    def hosted_agent():
        wait_for(project.output.exists)
        wait_for(lambda: is_open(port))
        assert [rpc(url, "tools/list", {}, headers)[0] for headers in ({}, {"authorization": "Bearer no"})] == [
            401,
            401,
        ]
        tools = json.loads(rpc(url, "tools/list", {}, AUTH)[1])["result"]["tools"]
        assert all("statecheck_trial" in tool["inputSchema"]["required"] for tool in tools[1:])

        first = ask("statecheck_begin")
        assert first["request"] == task["request"] and ask("statecheck_begin") == first
        old = first["statecheck_trial"]
        solve(url, task, AUTH, statecheck_trial=old)
        assert "under way" in ask("statecheck_begin")["error"]
        assert ask("statecheck_say", message="<DONE>", statecheck_trial=old) == {"reply": None, "over": True}
        assert ask("statecheck_report_usage", usd=0.5, statecheck_trial=old) == {}

        new = ask("statecheck_begin")["statecheck_trial"]
        late = ask("refund", order_id="O-1", cents=1, reason="late", statecheck_trial=old)
        assert "names no trial" in late["error"]
        solve(url, task, AUTH, statecheck_trial=new)
        ask("statecheck_say", message="<DONE>", statecheck_trial=new)
        assert ask("statecheck_begin") == {"status": "finished"}

    with ThreadPoolExecutor() as pool:
        agent = pool.submit(hosted_agent)
        status = project.run()
    assert (agent.result(), status) == (None, 0)
    trials = sorted(project.trials(), key=lambda trial: trial.repeat)
    assert [(t.status, t.tool_calls, t.agent.usd) for t in trials] == [("pass", 3, 0.5), ("pass", 3, None)]


def test_waiting_for_the_agent_is_not_its_working_time_and_ends_without_a_verdict(project):
    write(project, free_port(), ", wait_seconds = 1.5", "[limits]\nseconds = 0.5")
    assert project.run() == 3
    assert "no agent called statecheck_begin" in project.err and not project.trials()


def test_a_taken_port_or_a_missing_token_is_refused_before_anything_starts(project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        write(project, taken.getsockname()[1])
        assert project.run() == 2 and "can't listen" in project.err
    monkeypatch.delenv("DOOR")
    assert project.run() == 2 and "DOOR" in project.err
    assert not project.output.exists()
