"""A new suite still finds the app or the server that its backend names."""

import shutil
import sys

import pytest
import tomli_w

from engine.files.documents import read_toml
from engine.synthesis.backends import copy_backend
from tests.project import SUITE, simulated
from tests.sandbox.external.test_servers import ENV, SERVER

FAMILY = """
from engine import Call, Task, Update

def tasks(rng):
    hours = rng.randrange(10**6)
    yield Task(
        name="hours",
        request=f"Book {hours} hours.",
        reference=[Call("run", {"text": f"update tickets set hours = {hours}"})],
        expect=[Update("tickets", {"id": 1}, {"hours": hours})],
    )
"""
SCHEMA = "create table tickets (id integer primary key, hours); insert into tickets values (1, 0)"


def test_the_new_suite_of_a_server_is_valid(project):
    command = [sys.executable, "-S", "server.py", "openapi"]
    server = {"command": command, "cwd": "../..", "env": ENV, "settle": 0, "tools": ["run"], "reuse": True}
    files = {
        "backends/desk/backend.toml": tomli_w.dumps({"openapi": server}),
        "backends/desk/schema.sql": SCHEMA,
        "tasks/desk/book.py": FAMILY,
    }
    for name, text in files.items():
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text(text)
    shutil.copy(SERVER, project.folder / "server.py")
    models, new = simulated("pupil", '"idle"') + simulated("tutor"), project.folder / "new"
    assert project.write(models, "repeats = 1", SUITE + 'include = ["desk/*"]\n').run() == 0, project.err
    flags = "--target", "pupil", "--teacher", "tutor", "--count", 1, "--output", new
    assert project.cli("synth", project.output, *flags) == 0, project.err
    assert project.cli("validate", new / "campaign.toml") == 0, project.err


@pytest.mark.parametrize(
    ("name", "table", "changed"),
    [
        ("app", {"path": "../../src"}, {"path": "../../../src"}),
        ("app", {"path": "."}, {}),
        ("mcp", {"command": ["node", "../../server.js"]}, {"cwd": "../../../backends/desk"}),
        ("mcp", {"command": ["node", "server.js"]}, {}),
    ],
)
def test_only_what_lies_outside_a_backend_is_named_where_it_was(tmp_path, name, table, changed):
    original, copy = tmp_path / "backends/desk", tmp_path / "new/backends/desk"
    original.mkdir(parents=True)
    (original / "backend.toml").write_text(tomli_w.dumps({name: table}))
    copy_backend(original, copy)
    assert read_toml(copy / "backend.toml") == {name: table | changed}
