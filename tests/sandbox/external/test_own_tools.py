"""Agents that are given the trial's database, and write to it with no calls."""

import json
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from engine.records.run import Run
from tests.project import OFFLINE, SUITE, simulated
from tests.serve.serving import Env, server

FILES = {
    "backends/desk/schema.sql": "create table tickets (id integer primary key, status text);"
    "insert into tickets values (1, 'open'), (2, 'open');",
    "backends/desk/backend.toml": "share_database = true\n",
    "tasks/desk/hold.toml": """request = "Hold ticket 1."
reference = [{ tool = "reference_sql", arguments = { statement = "update tickets set status = 'hold' where id = 1" } }]
expect = [{ update = "tickets", where = { id = 1 }, values = { status = "hold" } }]
""",
    "agent.py": """
import os, sqlite3

def write(url, status):
    with sqlite3.connect(url.removeprefix("sqlite:///")) as db:
        db.execute("update tickets set status = ? where id = 1", (status,))

async def right(episode):
    assert episode.tools == ()
    write(episode.database_url, "hold")

async def wrong(episode):
    write(episode.database_url, "lost")
    return "It is on hold."

async def corrects(episode):
    url = episode.database_url
    write(url, "lost")
    if "lost" in await episode.say("<DONE>"):
        write(url, "hold")

if __name__ == "__main__":
    write(os.environ["STATECHECK_DATABASE_URL"], "hold")
""",
}
NEVER = 'invariants = [{{ name = "known", never = "select * from tickets where status = \'{}\'" }}]\n'


@pytest.fixture
def desk(project):
    for name, text in FILES.items():
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text(text)
    return project


def campaign(desk, *agents, more=""):
    models = "".join(f'[[models]]\nname = "{name}"\nagent = "agent.py:{name}"\n' for name in agents)
    return desk.write(models + more + OFFLINE, "repeats = 1", SUITE + 'include = ["desk/*"]\n')


def statuses(desk):
    return {trial.model: trial.status for trial in desk.trials()}


def test_each_agent_is_graded_on_what_it_leaves(desk):
    command = f'[[models]]\nname = "command"\ncommand = ["{sys.executable}", "agent.py"]\n'
    assert campaign(desk, "right", "wrong", more=command).run() == 0, desk.err
    assert statuses(desk) == {"right": "pass", "wrong": "fail", "command": "pass"}
    assert [trial.silent for trial in desk.trials() if trial.model == "wrong"] == [True]
    assert desk.cli("rerun", desk.output, "--model", "wrong") == 0
    assert 'effect   update tickets[1] status: "open" → "lost"' in desk.out
    assert 'is "lost", must be "hold"' in desk.out


def test_a_pass_by_calls_that_no_transcript_shows_is_not_training_data(desk):
    desk.edit("agent.py", 'database_url, "hold")', 'database_url, "hold")\n    return "It is on hold."')
    assert campaign(desk, "right").run() == 0
    path = desk.folder / "sft.jsonl"
    desk.cli("export", desk.output, "--format", "sft", "--held-out", 0, "--output", path)
    assert path.read_text() == ""
    assert "used tools of its own" in desk.err


def test_an_openenv_client_is_not_failed_on_a_database_that_it_cannot_reach(desk):
    with server(campaign(desk)) as url, Env(url) as env:
        refusal = env.reset("desk/hold")
    assert refusal["code"] == "VALIDATION_ERROR"
    assert "has no tools" in refusal["message"]
    assert desk.trials() == []


def test_validate_proves_a_task_by_its_sql(desk):
    assert campaign(desk, "right").cli("validate", desk.campaign) == 0
    desk.edit("tasks/desk/hold.toml", "where id = 1", "")
    assert desk.cli("validate", desk.campaign) == 1
    assert "tickets[2]" in desk.out


def test_a_new_table_fails_the_trial_and_is_not_drafted(desk):
    desk.edit("tasks/desk/hold.toml", "update tickets set status = 'hold' where id = 1", "create table copy (n)")
    assert campaign(desk, "right").cli("validate", desk.campaign) == 1
    assert "created" in desk.out
    desk.cli("draft", desk.campaign, "desk/hold")
    assert "nothing to draft" in desk.err


def test_a_trial_that_dropped_what_an_invariant_reads_is_verified(desk):
    desk.edit("backends/desk/backend.toml", "true\n", "true\n" + NEVER.format("lost"))
    desk.edit("agent.py", '"update tickets set status = ? where id = 1", (status,)', '"drop table tickets"')
    assert campaign(desk, "right").run() == 0, desk.err
    assert "invariant" in desk.trials()[0].kinds
    assert desk.cli("regrade", desk.output, "--verify") == 0, desk.out


def test_a_regrade_checks_a_new_invariant_on_the_state_that_was_left(desk):
    assert campaign(desk, "right").run() == 0
    desk.edit("backends/desk/backend.toml", "true\n", "true\n" + NEVER.format("hold"))
    assert desk.cli("regrade", desk.output) == 0, desk.err
    (trial,) = desk.trials()
    assert trial.kinds == ("invariant",)
    assert len(Run(desk.output).detail(trial).effects) == 1


@pytest.mark.parametrize("guard", ["state_check", "read_back"])
def test_a_guard_sees_the_writes_and_the_address_outlasts_it(desk, guard):
    desk.edit("backends/desk/backend.toml", "true\n", "true\n" + NEVER.format("lost"))
    desk.edit("agent.py", "    url = episode", "    if episode.objection: return\n    url = episode")
    assert campaign(desk, "corrects", more=f'guards = ["{guard}"]\n').run() == 0, desk.err
    assert statuses(desk) == {"corrects": "pass"}


@pytest.mark.parametrize("check", ['must_not_call = ["reference_sql"]', 'detours = "fail"'])
def test_a_check_of_calls_is_refused(desk, check):
    desk.edit("tasks/desk/hold.toml", "expect", f"{check}\nexpect")
    assert campaign(desk, "right").run() == 2
    assert "needs to see every call" in desk.err


def test_two_files_are_graded_as_for_any_sqlite_backend(desk):
    for name, change in {"before": "", "after": "update tickets set status = 'lost' where id = 1"}.items():
        with closing(sqlite3.connect(desk.folder / name)) as db:
            db.executescript(FILES["backends/desk/schema.sql"] + change)
    files = "--before", desk.folder / "before", "--after", desk.folder / "after"
    assert campaign(desk, "right").cli("grade", desk.campaign, "desk/hold", *files) == 1
    assert 'is "lost"' in desk.out


def test_a_webhook_that_breaks_off_after_writing_is_graded_and_not_run_again(desk):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url = json.loads(self.rfile.read(int(self.headers["content-length"])))["database_url"]
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
                db.executescript("update tickets set status = 'lost' where id = 1")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        hook = f'[[models]]\nname = "hook"\nwebhook = "http://127.0.0.1:{server.server_port}"\nversion = "1"\n'
        assert campaign(desk, more=hook).run() == 0, desk.err
    assert [(trial.ending, trial.kinds) for trial in desk.trials()] == [("agent_crash", ("wrong",))]


def test_an_agent_that_would_have_no_tools_is_refused(desk):
    assert campaign(desk, more=simulated()).run() == 2
    assert "has no tools of its own" in desk.err


def test_a_guard_that_cannot_reach_the_tools_is_warned_of(desk):
    assert campaign(desk, "right", more='guards = ["retry"]\n').run() == 0
    assert "out of the reach of the retry guard" in desk.err
