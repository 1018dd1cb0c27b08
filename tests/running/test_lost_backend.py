"""A backend that goes down for good stops the run early, as a provider does."""

import sys

import pytest
import tomli_w

from tests.project import SUITE, simulated
from tests.sandbox.external.test_servers import ENV, SERVER, SOLVE

SYSTEM = """
import itertools
from pathlib import Path

from engine import tool

TABLES = {"tickets": {"columns": ["id", "status"], "key": ["id"]}}
openings = itertools.count()

def reset(rows, seed):
    if IS_DOWN and not Path(__file__).with_name("mended").exists():
        raise ConnectionRefusedError("nobody is listening")
    return {"tickets": [{"id": 1, "status": "open"}]}

def snapshot(system):
    return system

@tool(writes=True)
def run(system, text: str):
    "Solve the ticket."
    system["tickets"][0]["status"] = "solved"
"""
TASK = {
    "request": "It works again.",
    "reference": [{"tool": "run", "arguments": {"text": SOLVE}}],
    "expect": [{"update": "tickets", "where": {"id": 1}, "values": {"status": "solved"}}],
}


def add_desk(project, files):
    for folder in "backends/desk", "tasks/desk":
        (project.folder / folder).mkdir()
    (project.folder / "tasks/desk/solve.toml").write_text(tomli_w.dumps(TASK))
    for name, text in files.items():
        (project.folder / "backends/desk" / name).write_text(text)


def errors(project):
    return sum(trial.status == "error" for trial in project.trials())


def test_it_is_named_though_another_backend_works_and_a_resume_finishes_the_run(project):
    add_desk(project, {"system.py": SYSTEM.replace("IS_DOWN", "next(openings) > 2")})
    assert project.write(simulated(), "repeats = 30").run() == 3
    assert 'sim is stopped: the backend "desk" could not be opened 5 times in a row' in project.err
    assert "nobody is listening" in project.err
    assert errors(project) == 5
    (project.folder / "backends/desk/mended").touch()
    assert project.run() == 0
    assert [trial.status for trial in project.trials()] == ["pass"] * 120


def test_one_that_fails_now_and_then_stops_nothing(project):
    add_desk(project, {"system.py": SYSTEM.replace("IS_DOWN", "next(openings) % 2")})
    assert project.write(simulated(), "repeats = 30").run() == 3
    assert len(project.trials()) == 120
    assert errors(project) == 15


@pytest.mark.skipif(sys.platform != "linux", reason="as the tests of servers are")
def test_a_run_does_not_resume_with_another_time_for_its_server_to_settle(project):
    server = {"command": [sys.executable, "-S", SERVER, "openapi"], "env": ENV, "settle": 0}
    schema = "create table tickets (id integer primary key, status); insert into tickets values (1, 'open')"
    add_desk(project, {"schema.sql": schema, "backend.toml": tomli_w.dumps({"openapi": server})})
    assert project.write(simulated(), "repeats = 1", SUITE + 'include = ["desk/*"]\n').run() == 0
    project.edit("backends/desk/backend.toml", "settle = 0", "settle = 1")
    assert project.run() == 2
    assert 'backend "desk"' in project.err
