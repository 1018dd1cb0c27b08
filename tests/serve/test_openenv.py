import json
import os
import subprocess
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed

from benchmarks.provider import Provider, judge
from engine.errors import InputError
from engine.mcp.access import MAX_MESSAGE_BYTES
from tests.project import wait_for
from tests.serve.serving import BUNDLED, LATE, ONE_TASK, Env, server


@pytest.fixture
def shop(project):
    return project.write("", "", ONE_TASK)


def records(project):
    return sorted((t.repeat, t.attempt, t.status, t.ending) for t in project.trials())


def test_an_episode_shows_the_task_and_ends_in_a_reward(shop):
    shop.edit("tasks/shop/late.toml", "facts =", 'script = ["It is ada@example.com."]\nfacts =')
    with server(shop) as url, Env(url) as env:
        start = env.reset()
        assert (start["reward"], start["done"], start["observation"]["kind"]) == (None, False, "reset")
        assert start["observation"]["task"].startswith("My order O-1 is late.")
        assert "put its ticket on hold" in start["observation"]["system_instructions"]
        assert env.step("list_tools")["observation"]["tools"] == start["observation"]["tools"]
        assert env.say("Your address?")["observation"]["user_message"] == "It is ada@example.com."
        assert json.loads(env.call("get_order", order_id="O-1")["observation"]["tool_result"])["id"] == "O-1"
        assert env.send({"type": "state"})["step_count"] == 2
        end = env.solve_late()
        assert (end["reward"], end["done"], end["observation"]["reward_type"]) == (1.0, True, "pass")
        assert env.say()["code"] == "SESSION_ERROR"
        env.reset()
        end = env.solve_late("solved")
        assert (end["reward"], end["observation"]["reward_type"]) == (0.0, "fail")
        assert "hold" not in json.dumps(end)


def test_a_batch_is_one_step_and_each_call_has_its_own_result(shop):
    calls = [
        {"name": "get_order", "arguments": {"order_id": "O-1"}, "call_id": "a"},
        {"name": "get_order", "arguments": {"order_id": "\ud800", "n": 2**80}, "call_id": "b"},
        {"name": "nothing", "call_id": "c"},
        {"name": "send_email", "arguments": {"recipient": "x", "body": "y"}, "call_id": "d", "parse_error": "cut"},
    ]
    with server(shop) as url, Env(url) as env:
        env.reset()
        seen = env.step("call_tool", parallel_tool_calls=calls)["observation"]
        assert [(result["call_id"], result.get("tool_error")) for result in seen["tool_results"]] == [
            ("a", None),
            ("b", "execution_error"),
            ("c", "tool_not_found"),
            ("d", "invalid_args"),
        ]
        assert seen["steps_taken"] == 1 and env.solve_late()["reward"] == 1


def test_bad_messages_get_clear_errors_and_touch_no_episode(shop):
    def step(**data):
        return {"type": "step", "data": data}

    bad = [
        ("{", "INVALID_JSON", "not valid JSON"),
        (b"\xff\xfe\xfd", "INVALID_JSON", "not valid JSON"),
        ("[" * 100_000, "INVALID_JSON", "nested too deeply"),
        ([], "UNKNOWN_TYPE", "reset, step"),
        ({"type": ["step"]}, "UNKNOWN_TYPE", "reset, step"),
        ({"type": "step"}, "VALIDATION_ERROR", "data"),
        (step(type="dance"), "VALIDATION_ERROR", "dance"),
        (step(type="call_tool"), "VALIDATION_ERROR", "tool_name"),
        (step(type="call_tool", tool_name="refund", arguments=5), "VALIDATION_ERROR", "arguments"),
        (step(type="submit_message", text="Hi"), "VALIDATION_ERROR", "text"),
        (step(type="submit_message", content="x" * MAX_MESSAGE_BYTES), "VALIDATION_ERROR", "larger than"),
        ({"type": "reset", "data": {"\ud800": 1}}, "VALIDATION_ERROR", ""),
        ({"type": "reset", "data": {}}, "VALIDATION_ERROR", "task_id"),
        ({"type": "reset", "data": {"task_id": "shop/lat"}}, "VALIDATION_ERROR", f'Did you mean "{LATE}"?'),
    ]
    with server(shop) as url, Env(url) as bystander, Env(url) as env, Env(url) as flood:
        assert env.say()["message"] == "No episode is open. Send reset, with a task_id."
        bystander.reset()
        env.reset()
        for message, code, words in bad:
            error = env.send(message)
            assert error["code"] == code and words in error["message"]
        with pytest.raises(ConnectionClosed):
            flood.send("x" * (4 * MAX_MESSAGE_BYTES + 1))
        assert [client.solve_late()["reward"] for client in (env, bystander)] == [1, 1]


def test_an_error_is_not_a_zero_and_its_repeat_is_played_again(shop):
    shop.edit(
        "backends/shop/tools.py", '    return db.insert("emails"', '    1 / len(body)\n    return db.insert("emails"'
    )
    with server(shop) as url, Env(url) as env:
        env.reset()
        end = env.call("send_email", recipient="x", body="")
        assert (end["reward"], end["done"], end["observation"]["system_error"]) == (None, True, True)
        assert env.send({"type": "state"})["status"] == "error"
        env.reset()
        assert env.solve_late()["reward"] == 1
    assert records(shop) == [(0, 2, "pass", "done")]


def test_the_judge_decides_rubrics_and_its_failure_is_not_a_zero(shop):
    with Provider({"judge": judge}).in_thread() as provider:
        endpoint = f'[endpoints.local]\napi = "openai-chat"\nbase_url = "{provider.url}"\n'
        shop.write(endpoint + '[judge]\nendpoint = "local"\nmodel = "judge"\n', "", ONE_TASK)
        with server(shop) as url, Env(url) as env:
            env.reset()
            assert env.solve_late()["reward"] == 1 and provider.stats.models["judge"].peak
            provider.scripts = {}
            env.reset()
            end = env.solve_late()
            assert (end["reward"], end["observation"]["reward_type"]) == (None, "system_error")


def test_episodes_are_a_run_that_goes_on_after_a_restart_and_refuses_changes(shop):
    for statuses in ("hold", "solved"), ("hold",):
        with server(shop) as url, Env(url) as env:
            for status in statuses:
                env.reset()
                env.solve_late(status)
            with pytest.raises(InputError, match="another process"), server(shop):
                pass
    assert shop.cli("report", shop.output, "--json") == 0
    report = json.loads(shop.out)
    [model] = report["models"]
    assert report["complete"] and (model["repeats"], model["passed"], model["failed"]) == (3, 2, 1)
    shop.edit("backends/shop/policy.md", "in full", "in part")
    with pytest.raises(InputError, match="mix unlike results"), server(shop):
        pass


def test_leaving_is_graded_once_the_client_has_acted_but_not_when_the_server_stops(shop):
    with ExitStack() as later, server(shop) as url:
        with Env(url) as env:
            env.reset()
            env.reset()
            env.call("get_order", order_id="O-1")
        wait_for(shop.trials)
        staying = later.enter_context(Env(url))
        staying.reset()
        staying.call("get_order", order_id="O-1")
    assert records(shop) == [(0, 1, "fail", "agent_crash")]


def test_a_silent_client_expires_and_frees_its_place(shop):
    shop.edit("backends/shop/backend.toml", "ids =", "max_open = 1\nids =")
    with server(shop, idle_seconds=1.5) as url:
        with Env(url) as env:
            env.reset()
            assert "expired" in env.hear()["message"]
        with Env(url) as env:
            assert env.reset()["observation"]["kind"] == "reset"


def test_connections_and_a_backends_sandboxes_are_capped(shop):
    shop.write("", "concurrency = 2", ONE_TASK).edit("backends/shop/backend.toml", "ids =", "max_open = 1\nids =")
    with server(shop) as url, Env(url) as first, Env(url) as second, Env(url) as third:
        assert third.hear()["code"] == "CAPACITY_REACHED"
        first.reset()
        assert second.reset()["code"] == "CAPACITY_REACHED"
        assert first.solve_late()["reward"] == 1
        assert second.reset()["observation"]["kind"] == "reset"


@pytest.mark.skipif("THINKINGBOX_DATA" not in os.environ, reason="THINKINGBOX_DATA names no checkout")
def test_thinkingbox_tasks_are_served(project):
    suite = f'[[suites]]\nkind = "thinkingbox"\npath = "{os.environ["THINKINGBOX_DATA"]}"\n'
    task = project.write('[[models]]\nname = "s"\nsimulated = "perfect"', "", suite).listing()[0]
    project.write("", "", f'{suite}include = ["{task["id"]}"]\n')
    with server(project) as url, Env(url) as env:
        assert env.reset(task["id"])["observation"]["task"] == task["request"]
        assert env.say()["reward"] == 0
        env.reset(task["id"])
        for step in task["reference"]:
            env.step("call_tool", tool_name=step["tool"], arguments=step["arguments"])
        assert env.say()["reward"] == 1


FIFTY = """
import asyncio, json, sys
from openenv import GenericEnvClient

async def episode(task, status, together):
    async with GenericEnvClient(base_url=sys.argv[1], connect_timeout_s=60) as env:
        await env.reset(task_id=task["id"])
        await together.wait()
        assert (await env.step({"type": "list_tools"})).observation["tools"]
        for step in task["reference"]:
            arguments = step["arguments"] | ({"status": status} if step["arguments"].get("status") == "hold" else {})
            await env.step({"type": "call_tool", "tool_name": step["tool"], "arguments": arguments})
        end = await env.step({"type": "submit_message", "content": task["reply"] + " <DONE>"})
        assert end.done and (await env.state())["status"] == "done"
        return end.reward

async def main(task):
    together = asyncio.Barrier(50)
    print(await asyncio.gather(*(episode(task, ("hold", "solved")[n % 2], together) for n in range(50))))

asyncio.run(main(json.load(sys.stdin)))
"""


@pytest.mark.skipif("OPENENV_PYTHON" not in os.environ, reason="OPENENV_PYTHON names no Python that has openenv")
def test_the_official_client_finishes_fifty_episodes_at_once(project):
    [task] = project.write('[[models]]\nname = "s"\nsimulated = "perfect"', "", BUNDLED).listing()
    with server(project) as url:
        command = [os.environ["OPENENV_PYTHON"], "-c", FIFTY, url]
        rewards = subprocess.check_output(command, input=json.dumps(task), text=True, timeout=300)
    assert json.loads(rewards) == [1, 0] * 25
    assert sorted(trial.status for trial in project.trials()) == ["fail"] * 25 + ["pass"] * 25
