import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import tomli_w

from engine.errors import InputError
from engine.running.loop import run_loop
from engine.sandbox.external.process import ServerError, server_process
from engine.sandbox.external.settings import ServerSettings
from engine.suites.folder import load_backend
from tests.project import wait_for
from tests.sandbox.building import call

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="it adopts orphans only there")]
both_kinds = pytest.mark.parametrize("kind", ["mcp", "openapi"])

SERVER = str(Path(__file__).with_name("small_server.py"))
ENV = {"DB": "{database_path}", "PORT": "{port}"}
SOLVE = "update tickets set status = 'solved'"


@pytest.fixture
def load(tmp_path):
    def load(kind="mcp", top=None, **settings):
        (tmp_path / "schema.sql").write_text(
            "create table tickets (id integer primary key, status); insert into tickets values (1, 'open')"
        )
        server = {"command": [sys.executable, "-S", SERVER, kind], "env": ENV, "settle": 0} | settings
        (tmp_path / "backend.toml").write_text(tomli_w.dumps({**(top or {}), kind: server}))
        return load_backend(tmp_path)

    return load


def any_alive(pids):
    return any(psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE for pid in pids)


@both_kinds
async def test_each_trial_has_its_own_database_and_processes_which_end_with_it(load, kind):
    backend = load(kind)
    first, second = await backend.template({}).open(0), await backend.template({"tickets": [{"id": 2}]}).open(0)
    await call(first, "run", 1, text=SOLVE)
    assert "no such table" in (await call(first, "run", 2, text="delete from absent"))["error"]
    assert await call(second, "run", 1, text="select status from tickets") == [["open"], [None]]
    assert [(effect.place, effect.call) for effect in first.effects] == [("tickets[1]", 1)]
    assert (second.effects, second.address) == ([], None)
    pids = (await call(first, "about", 3))["pids"]
    assert any_alive(pids)
    await first.close()
    await second.close()
    assert not any_alive(pids)


@both_kinds
async def test_a_reused_server_meets_a_clean_database_and_a_dead_one_is_replaced(load, kind):
    template, seen = load(kind, reuse=True).template({}), []
    for dies in (False, True, True):
        sandbox = await template.open(0)
        about = await call(sandbox, "about", 1)
        seen.append(about["pids"][0])
        assert not about["environment"].get("COOKIE")
        await call(sandbox, "run", 2, text=SOLVE)
        assert [effect.was for effect in sandbox.effects] == [{"status": "open"}]
        if dies:
            with pytest.raises(ServerError, match=r"(?s)during die.*out of memory\nexited 3"):
                await call(sandbox, "die", 3, text="out of memory")
        await sandbox.close()
    assert seen[0] == seen[1] != seen[2]


@both_kinds
async def test_a_call_with_no_answer_is_an_error(load, kind):
    backend = load(kind)
    settings = backend.instances._server.settings
    sandbox = await backend.template({}).open(0)
    settings.timeout = 0.05  # too short to start in
    with pytest.raises(ServerError, match="did not answer hang"):
        await call(sandbox, "hang", 1)
    await sandbox.close()


async def test_a_write_that_follows_the_answer_belongs_to_its_call(load):
    sandbox = await load(settle=30).template({}).open(0)
    await call(sandbox, "later", 1, text=SOLVE)
    assert [effect.call for effect in sandbox.effects] == [1]
    await sandbox.close()


async def test_the_final_state_is_read_once_the_server_has_settled(load):
    sandbox = await load(settle=1, writes=[]).template({}).open(0)
    await call(sandbox, "later", 1, text=SOLVE)
    await sandbox.read_state()
    assert [effect.row["status"] for effect in sandbox.effects] == ["solved"]
    await sandbox.close()


@pytest.mark.parametrize("writes", [["begin"], []])
async def test_a_commit_that_takes_longer_than_settling_is_awaited(load, writes):
    sandbox = await load(env=ENV | {"COMMIT_AFTER": "0.2"}, writes=writes).template({}).open(0)
    await call(sandbox, "begin", 1, text=SOLVE)
    await sandbox.read_state()
    await sandbox.close()
    assert [effect.call for effect in sandbox.effects] == [1 if writes else 0]


async def test_a_server_that_left_a_transaction_open_is_not_reused(load):
    template = load(env=ENV | {"COMMIT_AFTER": "600"}, writes=[], reuse=True).template({})
    for _ in range(2):
        sandbox = await template.open(0)
        assert await call(sandbox, "begin", 1, text=SOLVE) is None
        await sandbox.close()


async def finished_trial(template):
    """Its server's process and database."""
    sandbox = await template.open(0)
    about = await call(sandbox, "about", 1)
    await sandbox.close()
    return about["pids"][0], about["environment"]["DB"]


def write_late(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SOLVE)


async def test_a_write_after_grading_is_reported_and_ends_reuse(load, capsys):
    template = load(reuse=True).template({})
    first, path = await finished_trial(template)
    write_late(path)
    (second, _), (third, _) = await finished_trial(template), await finished_trial(template)
    assert len({first, second, third}) == 3
    assert "wrote to tickets[1] after its trial was graded" in capsys.readouterr().err


async def test_a_write_before_the_first_call_is_not_blamed_on_the_agent(load):
    template = load(reuse=True).template({})
    _, path = await finished_trial(template)
    sandbox = await template.open(0)
    write_late(path)
    with pytest.raises(ServerError, match=r"wrote to tickets\[1\] before any call"):
        await call(sandbox, "about", 1)
    await sandbox.close()


async def test_it_is_given_only_the_variables_that_are_named_and_no_result_holds_them(load, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "password")
    monkeypatch.setenv("PAYMENTS", "a-long-test-value")
    sandbox = await load(pass_env=["PAYMENTS"]).template({}).open(0)
    environment = (await call(sandbox, "about", 1))["environment"]
    echoed = await call(sandbox, "run", 2, text="select 'reset my password'")
    await sandbox.close()
    assert "MODEL_API_KEY" not in environment
    assert environment["PAYMENTS"] == "[secret]"
    assert echoed == [["reset my password"]]


async def test_a_server_that_has_no_handshake_is_spoken_to_in_its_own_version(load):
    sandbox = await load(env=ENV | {"VERSION": "2026-07-28"}).template({}).open(0)
    assert await call(sandbox, "run", 1, text="select 1") == [[1]]
    await sandbox.close()


def test_a_reference_to_another_argument_is_written_out_and_a_banner_is_passed_over(load, caplog):
    schema = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"$ref": "#/properties/a"}}}
    backend = load(env=ENV | {"SCHEMA": json.dumps(schema), "BANNER": "Listening!"})
    assert backend.tools["run"].parameters["properties"]["b"] == {"type": "string"}
    assert caplog.text == ""


def test_tools_are_chosen_and_marked_and_that_is_pinned(load):
    backend = load(exclude=["begin", "die", "h*"], writes=["run"], irreversible=["later"])
    marks = {name: (tool.writes, tool.irreversible) for name, tool in backend.tools.items()}
    assert marks == {"about": (False, False), "later": (True, True), "run": (True, False)}
    assert backend.as_read("run", {}) == {"text": ""}
    assert load(tools=["run"]).digest == load(tools=["run"], reuse=True).digest != backend.digest


async def test_what_a_server_writes_as_it_starts_must_be_ignored_and_is_there_in_every_trial(load):
    with pytest.raises(InputError, match=r"wrote to tickets\[1\] as it started"):
        load(env=ENV | {"AT_START": SOLVE})
    template = load(top={"ignore": ["tickets.status"]}, env=ENV | {"AT_START": SOLVE}, reuse=True).template({})
    for _ in range(2):
        sandbox = await template.open(0)
        assert await call(sandbox, "run", 1, text="select status from tickets") == [["solved"]]
        await sandbox.close()


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("mcp", {"command": ["no-such-program {database_url}"]}, "there is no program"),
        ("mcp", {"env": {}}, "would use its own"),
        ("mcp", {"env": {"DB": "{database_host}"}}, "would use its own"),
        ("mcp", {"env": {"DB": "{database_name}"}}, "database_name} is only for PostgreSQL"),
        ("mcp", {"writes": ["rnu"]}, 'writes names "rnu".*Did you mean "run"'),
        ("mcp", {"env": ENV | {"AT_START": "nonsense"}}, "(?s)did not start.*syntax error"),
        ("openapi", {"env": ENV | {"AT_START": "nonsense"}}, "(?s)did not start.*syntax error"),
        ("mcp", {"env": ENV | {"AT_START": "create table audit (line)"}}, "created the table audit as it started"),
        ("mcp", {"env": ENV | {"VERSION": "2020"}}, "Unsupported protocol version"),
        ("mcp", {"env": ENV | {"SCHEMA": "[1]"}}, "did not list its tools"),
        ("openapi", {"env": {"DB": "{database_path}"}}, "where to listen"),
        ("openapi", {"spec": "/spec"}, "has no JSON at /spec"),
    ],
)
def test_a_server_that_cannot_be_used_is_explained_at_load(load, kind, settings, message):
    with pytest.raises(InputError, match=message):
        load(kind, **settings)


@both_kinds
def test_the_servers_that_are_kept_for_reuse_end_quietly_with_the_loop(load, kind, caplog):
    template = load(kind, reuse=True).template({})

    async def trial():
        sandbox = await template.open(0)
        about = await call(sandbox, "about", 1)
        await sandbox.close()
        return about["pids"]

    for _ in range(2):
        pids = run_loop(trial)
        wait_for(lambda: not any_alive(pids))  # noqa: B023
    assert caplog.text == ""


def test_no_process_outlives_an_engine_that_is_killed(load, tmp_path):
    load("openapi")
    script = """
import anyio, pathlib, sys
from engine.suites.folder import load_backend
from tests.sandbox.building import call
async def main():
    sandbox = await load_backend(pathlib.Path(sys.argv[1])).template({}).open(0)
    print(*(await call(sandbox, "about", 1))["pids"], flush=True)
    await anyio.sleep(600)
anyio.run(main)
"""
    options = {"cwd": Path(__file__).parents[3], "env": {"TMPDIR": str(tmp_path), "PATH": "/usr/bin:/bin"}}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE, **options) as engine:
        pids = [int(word) for word in engine.stdout.readline().split()]
        engine.kill()
    assert len(pids) == 2
    wait_for(lambda: not any_alive(pids))


async def test_a_postgresql_address_can_be_given_in_parts():
    env = {part: f"{{database_{part}}}" for part in ("host", "port", "user", "password")}
    settings = ServerSettings(command=["app", "{database_name}:{port}", "{other}"], env=env)
    async with server_process(settings, "postgresql://me:p%40ss%7Bport%7D@db.test:6543/trial_1", 80) as process:
        assert process.command[-2:] == ["trial_1:80", "{other}"]
        assert [process.environment[part] for part in env] == ["db.test", "6543", "me", "p@ss{port}"]
        assert "p@ss" not in process.redacted("It is p@ss{port}.")
