import json
import signal
import socket
import subprocess

import pytest
from mcp import Client
from websockets.exceptions import InvalidStatus

from engine.errors import InputError
from engine.mcp.access import MAX_MESSAGE_BYTES
from tests.project import TASKS, wait_for
from tests.serve.scripted_agent import call, http, rpc, solve
from tests.serve.serving import LATE, Env, running, server

TOKEN = "made-up-token-0123456789"
AUTH = {"authorization": f"Bearer {TOKEN}"}


@pytest.mark.anyio
async def test_the_official_mcp_client_opens_plays_and_finishes_an_episode(project):
    async def ask(client, name, **arguments):
        return json.loads((await client.call_tool(name, arguments)).content[0].text)

    with server(project) as url:
        async with Client(f"{url}/mcp") as lobby:
            assert sorted(await ask(lobby, "list_tasks")) == sorted(TASKS)
            episodes = [await ask(lobby, "reset", task_id=LATE) for _ in range(2)]
            async with Client(url + episodes[0]["mcp_path"]) as agent:
                await ask(agent, "update_ticket", ticket_id="T-1", status="hold")
                await ask(agent, "send_email", recipient="ada@example.com", body="T-1")
                assert "no tool" in (await ask(agent, "finish"))["error"]
            ends = [await ask(lobby, "finish", episode_id=episode["episode_id"]) for episode in episodes]
            assert [end["reward"] for end in ends] == [1, 0]
            assert (await ask(lobby, "finish", episode_id="other"))["code"] == "SESSION_ERROR"
            assert (await ask(lobby, "reset", task_id=5))["code"] == "VALIDATION_ERROR"
        assert rpc(url + episodes[0]["mcp_path"], "tools/list", {})[0] == 404


def test_bad_mcp_requests_are_refused_and_touch_no_episode(project):
    task = next(task for task in project.listing() if task["id"] == LATE)
    with server(project) as url:
        episode = call(f"{url}/mcp", "reset", {"task_id": LATE})
        address = url + episode["mcp_path"]
        assert http(address, b"{")[0] == 400
        assert http(address, b"[" * 100_000)[0] == 400
        assert http(address, b"", {"content-length": str(MAX_MESSAGE_BYTES + 1)})[0] == 413
        assert "Expected `str`" in call(address, "statecheck_say", {"message": 5})["error"]
        solve(address, task)
        assert call(f"{url}/mcp", "finish", {"episode_id": episode["episode_id"]})["reward"] == 1


def test_an_abandoned_mcp_episode_expires_and_frees_its_place(project):
    with server(project.write("", "concurrency = 1"), idle_seconds=2) as url:
        address = url + call(f"{url}/mcp", "reset", {"task_id": LATE})["mcp_path"]
        call(address, "get_order", {"order_id": "O-1"})
        assert call(f"{url}/mcp", "reset", {"task_id": LATE})["code"] == "CAPACITY_REACHED"
        wait_for(project.trials)
        assert rpc(address, "tools/list", {})[0] == 404
        assert "mcp_path" in call(f"{url}/mcp", "reset", {"task_id": LATE})
    assert [(t.status, t.ending) for t in project.trials()] == [("fail", "agent_crash")]


def test_pages_of_other_sites_and_other_host_names_are_refused(project):
    with server(project) as url:
        assert http(f"{url}/tasks", headers={"origin": url})[0] == 200
        assert http(f"{url}/tasks", headers={"origin": "http://site.example"})[0] == 403
        assert http(f"{url}/tasks", headers={"host": "site.example"})[0] == 421
        with pytest.raises(InvalidStatus, match="403"), Env(url, origin="http://site.example"):
            pass


def test_a_token_guards_all_but_health_and_an_episodes_own_address(project):
    with server(project, TOKEN) as url:
        assert [http(url + path)[0] for path in ("/health", "/tasks", "/schema", "/mcp")] == [200, 401, 401, 401]
        assert "submit_message" in http(f"{url}/schema", headers=AUTH)[1]
        with pytest.raises(InvalidStatus, match="403"), Env(url):
            pass
        with Env(url, additional_headers=AUTH) as env:
            assert env.reset()["done"] is False
        address = url + call(f"{url}/mcp", "reset", {"task_id": LATE}, AUTH)["mcp_path"]
        assert call(address, "get_order", {"order_id": "O-1"})["id"] == "O-1"


def test_a_campaigns_own_run_is_not_served_into(project):
    assert project.run() == 0
    with pytest.raises(InputError, match="was not served"), server(project):
        pass


def test_the_command_refuses_what_it_cannot_serve_safely(project, monkeypatch):
    monkeypatch.delenv("STATECHECK_TOKEN", raising=False)
    monkeypatch.setattr("engine.cli.serve.is_loopback", lambda host: False)
    assert project.cli("serve", project.campaign, "--port", 0) == 2 and "STATECHECK_TOKEN" in project.err
    monkeypatch.setenv("STATECHECK_TOKEN", TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert project.cli("serve", project.campaign, "--port", taken.getsockname()[1]) == 2
    assert "can't listen" in project.err and not (project.folder / "runs").exists()


def test_the_command_prints_its_address_and_stops_on_ctrl_c(project):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running("-m", "engine", "serve", project.campaign, "--port", 0, **pipes) as process:
        with Env(process.stdout.readline().strip()) as env:
            env.reset()
            assert env.solve_late()["reward"] == 1
            env.reset()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        said = process.stderr.read()
    assert "rubrics of 1 tasks have no part" in said and "Traceback" not in said
    assert [trial.status for trial in project.trials(project.folder / "runs" / "campaign-served")] == ["pass"]


def test_a_verdict_that_cannot_be_recorded_is_an_error_and_the_server_goes_on(project):
    with server(project) as url, Env(url) as env:
        (project.output / "details").write_text("in the way")
        env.reset()
        end = env.solve_late()
        assert end["reward"] is None and "could not be recorded" in end["observation"]["error"]
        (project.output / "details").unlink()
        env.reset()
        assert env.solve_late()["metadata"]["repeat"] == 0


def test_a_slow_call_is_cut_off_at_the_time_limit_and_later_ones_are_refused(project):
    project.edit("backends/shop/tools.py", "from msgspec", "import anyio\nfrom msgspec")
    slow = '    await anyio.sleep(120 * (body == "slow"))\n    return db.insert("emails"'
    project.edit("backends/shop/tools.py", '    return db.insert("emails"', slow)
    with server(project.write("[limits]\nseconds = 1")) as url, Env(url) as env:
        env.reset()
        end = env.call("send_email", recipient="x", body="slow")
        assert (end["reward"], end["observation"]["finish_reason"]) == (0, "time_limit")
        assert env.say()["code"] == "SESSION_ERROR"
