import asyncio
import threading

import anyio
import pytest

from engine.checks.grade import inspect
from engine.errors import InputError
from engine.grading.expectation import Update
from engine.records.transcript import Effect, ToolCall
from engine.sandbox.folder import BackendSettings
from engine.sandbox.system import load_system
from engine.suites.protocol import Case, Suite
from engine.suites.reference import play
from engine.suites.task import Call, Task
from engine.suites.validate import problems
from tests.project import SUITE, simulated

pytestmark = pytest.mark.anyio

SYSTEM = """
import threading
from engine.errors import ToolError
from engine.sandbox.tool import tool

TABLES = {"tickets": {"columns": ["id", "status"], "key": ["id"]}}
live, threads = [], set()

def reset(rows, seed):
    threads.add(threading.get_ident())
    live.append(rows.get("tickets", []) + [{"id": 1, "status": "open"}])
    return live[-1]

def snapshot(system):
    return {"tickets": system}

def close(system):
    live.pop()

@tool(writes=True)
def mark(system, status: str):
    "Set the first ticket's status."
    threads.add(threading.get_ident())
    system[0]["status"] = status
    if status == "refused":
        raise ToolError("Too late.")
    return system[0]
"""
SOLVE = ToolCall("mark", '{"status": "solved"}', 1)


@pytest.fixture
def load(tmp_path):
    def load(code=SYSTEM, **settings):
        (tmp_path / "system.py").write_text(code)
        return load_system(tmp_path, BackendSettings(**settings))

    return load


def names(backend):
    return backend.hooks["reset"].__globals__


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_each_call_has_its_own_effects_even_if_refused(load, kind):
    backend = load(SYSTEM.replace("def ", f"{kind} "))
    sandbox = await backend.template({}).open(0)
    assert (await sandbox.call(SOLVE)).text == '{"id":1,"status":"solved"}'
    assert (await sandbox.call(ToolCall("mark", '{"status": "refused"}', 2))).error
    assert (await sandbox.call(ToolCall("mark", '{"state": 1}', 3))).error
    await sandbox.close()
    await sandbox.close()
    assert sandbox.effects == [
        Effect("tickets", "update", {"id": 1}, {"id": 1, "status": "solved"}, {"status": "open"}, 1),
        Effect("tickets", "update", {"id": 1}, {"id": 1, "status": "refused"}, {"status": "solved"}, 2),
    ]
    assert (threading.get_ident() in names(backend)["threads"]) == (kind == "async def")
    assert names(backend)["live"] == []


async def test_a_task_validates_and_a_failure_names_its_call(load):
    task = Task(
        name="hold",
        request="Hold ticket 7.",
        rows={"tickets": [{"id": 7, "status": "new"}]},
        reference=[Call("mark", {"status": "hold"})],
        expect=[Update("tickets", {"id": 7}, {"status": "hold"})],
    )
    case = Case("a/b/hold", "a/b", task, load(), Suite())
    assert await problems(case) == []
    assert task.rows == {"tickets": [{"id": 7, "status": "new"}]}
    (finding,) = (await play(case, [Call("mark", {"status": "solved"})], "")).findings
    assert (finding.kind, finding.actual, finding.call) == ("wrong", "solved", 1)


async def test_call_stands_in_for_the_tools_but_not_for_document_search(load, tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents" / "holds.md").write_text("Hold late tickets.")
    backend = load(SYSTEM + "def call(system, tool, arguments):\n    return [tool.__name__, arguments]")
    sandbox = await backend.template({}).open(0)
    assert (await sandbox.call(SOLVE)).text == '["mark",{"status":"solved"}]'
    assert "Hold late" in (await sandbox.call(ToolCall("search_documents", '{"query": "late"}', 2))).text
    assert sandbox.effects == []


@pytest.mark.parametrize(("setting", "most"), [("", 1), ("max_open = 3", 3)])
def test_no_more_are_open_than_the_cap(project, setting, most):
    for name, text in {
        "backends/desk/system.py": SYSTEM.replace(
            "    return live[-1]", "    print(f'{len(live)}\\n', end='')\n    return live[-1]"
        ),
        "backends/desk/backend.toml": setting,
        "tasks/desk/solve.toml": 'request = "Solve it."\n'
        'reference = [{ tool = "mark", arguments = { status = "solved" } }]\n'
        'expect = [{ update = "tickets", where = { id = 1 }, values = { status = "solved" } }]',
    }.items():
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text(text)
    slow = simulated("a", '{ profile = "perfect", latency = 0.02 }')
    assert project.write(slow, "repeats = 8", SUITE + 'include = ["desk/*"]\n').run() == 0
    assert max(int(line) for line in project.out.splitlines() if line.isdigit()) == most


async def test_cancellation_loses_neither_a_system_nor_an_effect(load):
    stalls = """
import anyio
async def reset(rows, seed, make=reset):
    system = make(rows, seed)
    await anyio.sleep(0)
    return system
async def call(system, tool, arguments):
    tool(system, **arguments)
    await anyio.sleep_forever()
"""
    backend = load(SYSTEM + stalls)
    with anyio.CancelScope() as scope:
        names(backend)["threads"] = type("Canceller", (), {"add": lambda *_: scope.cancel()})()
        sandbox = await backend.template({}).open(0)
        await sandbox.close()
    assert scope.cancel_called
    assert names(backend)["live"] == []

    sandbox = await backend.template({}).open(0)
    with anyio.CancelScope() as scope:
        await sandbox.call(SOLVE)
    assert scope.cancelled_caught
    assert [effect.row["status"] for effect in sandbox.effects] == ["solved"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def reset(rows, seed): raise OSError('No server')", r"system\.py, line \d+: OSError: No server"),
        ("def snapshot(system): return {}", r"differs in \['tickets'\]"),
        ("def snapshot(system): return {'tickets': [(1, 2)]}", r"tickets\[0\]: Expected `object`"),
        ("def snapshot(system): return {'tickets': [{'id': 1}]}", r"differs in \['status'\]"),
        ("def snapshot(system): return {'tickets': system * 2}", "two rows with the same id"),
    ],
)
async def test_a_failed_start_is_explained_and_frees_its_place(load, code, message):
    backend = load(SYSTEM + code)
    for _ in range(2):
        with anyio.fail_after(30), pytest.raises(InputError, match=message):
            await backend.template({}).open(0)
    assert names(backend)["live"] == []


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("del snapshot", r"needs a function `snapshot\(system\)`"),
        ("def reset(): ...", r"needs a function `reset\(rows, seed\)`"),
        ("del TABLES", "needs TABLES"),
        ("del mark", "no function marked @tool"),
        ("TABLES['tickets']['keys'] = ['id']", 'unknown key "keys". Did you mean "key"'),
        ("TABLES['tickets']['key'] = ['ids']", 'names "ids".*Did you mean "id"'),
    ],
)
def test_an_incomplete_system_is_refused_at_load(load, code, message):
    with pytest.raises(InputError, match=message):
        load(SYSTEM + code)


def test_the_pin_covers_data_files(load, tmp_path):
    before = load().digest
    (tmp_path / "schema.sql").write_text("create table tickets (id int)")
    assert load().digest != before


BACKGROUND = """
import anyio
from contextlib import AsyncExitStack
stack, started = AsyncExitStack(), anyio.Event()

async def job(system):
    await started.wait()
    system[0]["status"] = "corrupt"
    JOB

async def reset(rows, seed, make=reset):
    system, group = make(rows, seed), await stack.enter_async_context(anyio.create_task_group())
    group.start_soon(job, system)
    return system

async def close(system):
    live.pop()
    await stack.aclose()
"""


async def test_a_task_group_opened_in_reset_runs_and_its_late_write_is_an_effect(load):
    backend = load(SYSTEM + BACKGROUND.replace("JOB", ""))
    with anyio.fail_after(30):
        sandbox = await backend.template({}).open(0)
    await sandbox.call(SOLVE)
    names(backend)["started"].set()
    await anyio.wait_all_tasks_blocked()
    await inspect([], backend, sandbox, [])
    await sandbox.close()
    assert [(effect.row["status"], effect.call) for effect in sandbox.effects] == [("solved", 1), ("corrupt", 0)]
    assert names(backend)["live"] == []


async def test_a_reset_that_is_given_up_as_stuck_does_not_go_on(load):
    stuck = """
import anyio
started, ended = anyio.Event(), anyio.Event()
async def reset(rows, seed):
    started.set()
    try:
        await anyio.sleep_forever()
    finally:
        ended.set()
"""
    backend = load(SYSTEM + stuck)
    opening = asyncio.create_task(backend.template({}).open(0))
    await names(backend)["started"].wait()
    opening.cancel()
    with anyio.fail_after(30):
        await names(backend)["ended"].wait()


async def test_a_crash_in_that_task_group_is_an_error_at_closing(load):
    backend = load(SYSTEM + BACKGROUND.replace("JOB", "raise OSError('The job died')"))
    sandbox = await backend.template({}).open(0)
    names(backend)["started"].set()
    await anyio.wait_all_tasks_blocked()
    with pytest.raises(InputError, match="The job died"):
        await sandbox.close()
