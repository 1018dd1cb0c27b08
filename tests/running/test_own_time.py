"""Only an agent's own time counts against it, and code that is stuck costs only its own trial."""

import signal
import subprocess
import sys
import time

import pytest

from benchmarks.provider import Provider, reference
from engine.records.run import Run
from engine.trial import supervisor
from tests.project import OFFLINE, served, simulated, wait_for
from tests.serve.serving import Env, running

AGENT = '[[models]]\nname = "x"\nagent = "agent.py:act"\n' + OFFLINE
LOOKUP = '    return db.get("orders", order_id) |'


def with_agent(project, body, seconds, top="repeats = 1"):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    (project.folder / "agent.py").write_text(f"import anyio, asyncio, re, time\nasync def act(episode):\n{lines}")
    return project.write(f"{AGENT}[limits]\nseconds = {seconds}", top)


def add_tool(project, heading, body):
    with (project.folder / "backends/shop/tools.py").open("a") as file:
        file.write(f'\n{heading} wait(db: Database) -> None:\n    """Wait."""\n    {body}\n')


def endings(project):
    return sorted(trial.ending for trial in project.trials())


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(supervisor, "SLACK_SECONDS", 0.0)
    monkeypatch.setattr(supervisor, "_POLL_SECONDS", 0.1)


def test_a_suspended_process_fails_no_trial(project):
    with (provider := Provider(reference(project.listing()), delay=0.05)).in_thread():
        process = project.write(served(provider, "m") + OFFLINE + "[limits]\nseconds = 2", "repeats = 4").start()
        wait_for(lambda: provider.stats.total.requests > 8)
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=60)
    assert [trial.status for trial in project.trials()] == ["pass"] * 12


def test_a_suspended_server_neither_times_out_nor_abandons_an_episode(project):
    project.write(OFFLINE + "[limits]\nseconds = 1.5")
    words = "-m", "engine", "serve", project.campaign, "--port", 0, "--idle-seconds", 1.5
    with running(*words, stdout=subprocess.PIPE) as process, Env(process.stdout.readline().strip()) as env:
        env.reset()
        process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.1)
        assert env.solve_late()["reward"] == 1


def test_agents_that_block_the_loop_are_not_charged_for_each_other(project):
    body = "for _ in range(2):\n    time.sleep(0.03)\n    await episode.call_tool('get_order', {'order_id': 'O-1'})"
    assert with_agent(project, body, 1.5, "repeats = 16").run() == 0
    assert endings(project) == ["done"] * 48


@pytest.mark.parametrize(
    "in_a_thread",
    ["asyncio.to_thread(time.sleep, 0.6)", "anyio.to_thread.run_sync(time.sleep, 0.6)", "episode.call_tool('wait')"],
)
def test_no_trial_waits_for_a_free_thread(project, in_a_thread):
    add_tool(project, "@tool(blocking=True)\ndef", "__import__('time').sleep(0.6)")
    assert with_agent(project, f"await {in_a_thread}", 1.6, "repeats = 42").run() == 0
    assert endings(project) == ["done"] * 126


def test_an_agent_that_blocks_the_loop_is_charged_for_that_itself(project):
    body = "while 'late' in episode.request:\n    time.sleep(0.3)\n    await asyncio.sleep(0)\nawait asyncio.sleep(0.1)"
    assert with_agent(project, body, 1.5).run() == 0
    assert endings(project) == ["done", "done", "time_limit"]


@pytest.mark.parametrize(
    "stuck",
    [
        "time.sleep(1000)",
        "await asyncio.to_thread(lambda: any(time.sleep(0.01) for _ in range(3000)))",
        "re.match('(a+)+$', 'a' * 99 + 'b')",
        "while True:\n        try: await asyncio.sleep(1000)\n        except BaseException: pass",
    ],
)
def test_a_stuck_agent_is_named_and_runs_out_of_time(project, monkeypatch, stuck):
    monkeypatch.setattr("engine.agents.stoppable._TRY_SECONDS", 0.05)
    assert with_agent(project, f"if 'late' in episode.request:\n    {stuck}\nawait asyncio.sleep(0.01)", 1).run() == 0
    assert endings(project) == ["done", "done", "time_limit"]
    assert "shop/late   x #0: The agent " in project.err
    assert 'agent.py", line' in project.err


STUCK_TOOLS = [
    ("@tool\ndef", "while True: pass"),
    ("@tool(blocking=True)\ndef", "while True: pass"),
    ("@tool\nasync def", "await __import__('asyncio').sleep(1000)"),
]


@pytest.mark.parametrize(("heading", "stuck"), STUCK_TOOLS)
def test_a_stuck_tool_is_named_and_makes_an_error_of_its_trial_alone(project, heading, stuck):
    add_tool(project, heading, stuck)
    assert with_agent(project, "if 'late' in episode.request:\n    await episode.call_tool('wait')", 1).run() == 3
    assert endings(project) == ["done", "done", "error"]
    (trial,) = (trial for trial in project.trials() if trial.error)
    assert 'The tool "wait"' in trial.error
    assert stuck in Run(project.output).detail(trial).traceback
    assert 'shop/late   x #0: The tool "wait"' in project.err


def test_a_tool_that_holds_up_a_reference_solution_is_named(project, monkeypatch):
    monkeypatch.setattr("engine.running.slow_work.NAMED_AFTER_SECONDS", 0.1)
    project.edit("backends/shop/tools.py", LOOKUP, f"    __import__('time').sleep(0.6)\n{LOOKUP}")
    assert with_agent(project, "pass", 10).run("--task=*/late") == 0
    assert "shop/late: its reference solution has yet to return" in project.err
    assert "sleep(0.6)" in project.err


SLOW_CHECK = """
import time
waited = []

def slow(outcome):
    if not waited:
        waited.append(time.sleep(0.4))
"""


@pytest.mark.parametrize(
    ("verb", "flags", "complaint"),
    [
        ("validate", [], "one_of_four: its validation has yet to finish"),
        ("regrade", ["--verify"], "#0: its replay has yet to finish"),
        ("regrade", [], "#0: its replay or a check has yet to return"),
    ],
)
def test_a_check_that_holds_up_another_command_is_named(project, monkeypatch, verb, flags, complaint):
    project.write(simulated(), "repeats = 1", '[[suites]]\npath = "."\ninclude = ["*/one_of_four"]\n').run()
    monkeypatch.setattr("engine.running.slow_work.NAMED_AFTER_SECONDS", 0.05)
    (project.folder / "checks.py").write_text(SLOW_CHECK)
    project.edit("tasks/shop/damaged.py", "tags=", 'checks=["../../checks.py:slow"], tags=')
    project.cli(verb, project.campaign if verb == "validate" else project.output, *flags)
    assert complaint in project.err
    assert "sleep(0.4)" in project.err


CALLS_OVER_MCP = """
import http.client, json, os, urllib.parse
url = urllib.parse.urlsplit(os.environ["STATECHECK_MCP_URL"])
body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wait", "arguments": {}}}
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
connection = http.client.HTTPConnection(url.netloc)
connection.request("POST", url.path, json.dumps(body), headers)
connection.getresponse().read()
"""


@pytest.mark.parametrize(("heading", "stuck"), STUCK_TOOLS)
def test_a_stuck_tool_that_is_called_over_mcp_is_named_and_ended(project, heading, stuck):
    add_tool(project, heading, stuck)
    (project.folder / "command.py").write_text(CALLS_OVER_MCP)
    entry = f'[[models]]\nname = "x"\ncommand = ["{sys.executable}", "-S", "command.py"]\n'
    assert project.write(f"{entry}{OFFLINE}[limits]\nseconds = 2", "repeats = 1").run("--task=*/late") == 3
    (trial,) = project.trials()
    assert 'The tool "wait"' in trial.error
    assert stuck in Run(project.output).detail(trial).traceback


def test_the_process_exits_though_a_thread_or_a_task_is_stuck(project):
    ignoring = "async def wait():\n    while True:\n        try: await asyncio.sleep(1000)\n        except: pass\n"
    left_behind = "asyncio.get_running_loop().run_in_executor(None, time.sleep, 1000)", "asyncio.create_task(wait())"
    for code in left_behind:
        body = f"import engine.exiting\nengine.exiting.WAIT_SECONDS = 0.5\n{ignoring}act.kept = {code}"
        process = with_agent(project, body, 1000).start("--fresh", "--task=*/late")
        try:
            process.communicate(timeout=30)
        finally:
            process.kill()
        assert process.returncode == 0


def test_a_second_interrupt_stops_a_run_that_is_stuck_in_c(project):
    mark = project.folder / "stuck"
    locked = f"connect({str(project.folder / 'locked.db')!r}, timeout=1000).execute('begin exclusive')"
    body = f"from sqlite3 import connect\nholder = {locked}\nopen({str(mark)!r}, 'w')\n{locked}"
    process = with_agent(project, body, 1000).start()
    try:
        wait_for(mark.exists)
        for _ in range(2):
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    finally:
        process.kill()
    assert process.returncode == 130
