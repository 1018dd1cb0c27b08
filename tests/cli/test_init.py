import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.cli import main

AWKWARD = '''
create table "a ""b"" $c" ("key\\" text primary key, "class" text, shout as (upper("class"))) without rowid;
insert into "a ""b"" $c" values ('it''s "1"', 'x'), ('2', '""" é');
'''
SCHEMAS = {
    "plain": """
        create table orders (id integer primary key, email text unique, status text check (status in ('new', 'paid')));
        insert into orders values (1, 'quill@private.test', 'new'), (2, 'wren@private.test', 'paid');
        create table cards (id integer primary key, number text); insert into cards values (1, 'visa-4111');
        create table charges (card references cards);
    """,
    "awkward names": AWKWARD,
    "no rows or keys": "create table example_notes (a, b blob); create table t (a, b, primary key (a, b))",
    "triggers": """
        create table t (id integer primary key, note text); insert into t values (1, 'a');
        create trigger locked before update on t begin select raise(abort, 'no'); end;
    """,
}


def database(tmp_path, name):
    with closing(sqlite3.connect(path := tmp_path / "app.db")) as db:
        db.executescript(SCHEMAS[name])
    return str(path)


def validates_and_runs(project, capsys):
    campaign = str(project / "campaign.toml")
    assert main(["validate", campaign]) == 0
    assert main([campaign]) == 0
    capsys.readouterr()
    assert main(["report", str(project / "runs" / "first"), "--json"]) == 0
    (model,) = json.loads(capsys.readouterr().out)["models"]
    assert (model["repeats"], model["errors"]) == (20, 0)
    assert model["passed"] > 0


def test_the_sample_project_validates_and_runs(tmp_path, capsys):
    assert main(["init", str(tmp_path / "new" / "project")]) == 0
    validates_and_runs(tmp_path / "new" / "project", capsys)


@pytest.mark.parametrize(("name", "own"), list(zip(SCHEMAS, [True, True, False, False], strict=True)))
def test_a_project_around_any_database_validates_and_runs(tmp_path, capsys, name, own):
    source = database(tmp_path, name)
    before = (tmp_path / "app.db").read_bytes()
    assert main(["init", str(tmp_path), "--from-db", source]) == 0
    assert "will reach the providers" in capsys.readouterr().err
    assert (tmp_path / "backends" / "app" / "schema.sql").exists() != own
    validates_and_runs(tmp_path, capsys)
    assert (tmp_path / "app.db").read_bytes() == before


def test_the_guide_works_as_written_in_under_60_lines(tmp_path, capsys, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs" / "workflows.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("app.db")) as db:
        db.executescript(re.search(r'sqlite3 app.db "(.*?)"', guide, re.DOTALL)[1])
    assert main(re.search(r"^statecheck (init .*)", guide, re.MULTILINE)[1].split()) == 0
    Path("desk", re.search(r"^rm (.*)", guide, re.MULTILINE)[1]).unlink()
    files = dict(re.findall(r"^`(\S+)`[^\n]*:\n\n```\w+\n(.*?)```", guide, re.DOTALL | re.MULTILINE))
    for name, text in files.items():
        Path("desk", name).write_text(text)
    assert len(files) == 3
    assert "".join(files.values()).count("\n") < 60
    validates_and_runs(tmp_path / "desk", capsys)


def test_no_file_holds_what_was_excluded_or_masked(tmp_path, capsys):
    project, source = tmp_path / "project", database(tmp_path, "plain")
    assert main(["init", str(project), "--from-db", source, "--exclude", "cards", "--mask", "orders.email"]) == 0
    assert "foreign keys are off" in capsys.readouterr().err
    assert "foreign_keys = false" in (project / "backends" / "app" / "backend.toml").read_text()
    written = b"".join(path.read_bytes() for path in project.rglob("*") if path.is_file())
    assert b"private.test" not in written
    assert b"visa" not in written
    assert main(["validate", str(project / "campaign.toml")]) == 0


@pytest.mark.parametrize("mine", ["campaign.toml", "backends/app/tools.py", "tasks/app/mine.toml"])
def test_nothing_is_overwritten(tmp_path, capsys, mine):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_text("mine")
    assert main(["init", str(tmp_path)]) == 2
    assert "never overwrites" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["project", "--mask", "orders.email"], "Add --from-db"),
        (["project", "--from-db", "app.db", "--mask", "orders.mail"], 'Did you mean "orders.email"'),
        (["project", "--from-db", "other.db"], "not a file"),
        (["app.db"], "can't be written"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, capsys, monkeypatch, words, message):
    database(tmp_path, "plain")
    monkeypatch.chdir(tmp_path)
    assert main(["init", *words]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["app.db"]
