import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from engine.grading.effects import net
from engine.grading.expectation import Invariant
from engine.sandbox.layout import Layout
from tests.sandbox.building import backend_of, call

pytestmark = pytest.mark.anyio

SCHEMA = """
create table people (id integer primary key, email text collate nocase unique, photo blob, twice as (id * 2));
create table codes (code text primary key, person references people on delete cascade on update cascade, n unique);
create table pairs (a, b, n unique, primary key (a, b)) without rowid;
create table notes (text);
create table tags (id integer primary key, name text);
create unique index lowered on tags (lower(name));
create virtual table pages using fts5(body);
create trigger noted after update on codes begin insert into notes values (new.code); end;
insert into people values (1, 'a', x'00'), (2, 'b', null), (3, 'c', null);
insert into codes values ('x', 1, 1), ('y', 2, 2);
insert into pairs values (1, 1, 1), (1, 2, 2);
insert into notes values ('one'), ('one'), ('two');
insert into tags values (1, 'red');
insert into pages values ('first');
"""
WRITES = [
    "replace into people (id, email) values (9, 'A')",
    "replace into people (id, email, photo) values (2, 'z', x'ff')",
    "update or replace people set email = 'c' where id = 2",
    "update or ignore people set id = id + 10 where id = 1",
    "delete from people where id = 2",
    "replace into codes values ('x', null, 7)",
    "update or replace codes set n = 2",
    "replace into pairs values (5, 5, 1)",
    "update or replace pairs set b = 2",
    "delete from pairs",
    "insert into notes values (9e999)",
    "delete from notes where rowid = 1",
    "replace into tags values (2, 'RED')",
    "insert into pages values ('second')",
    "begin; delete from people; rollback",
    "create table if not exists cache (n); insert into cache values (1)",
    "pragma journal_mode = wal",
]
UNLOGGED = [
    "vacuum",
    "delete from sqlite_statecheck_log; update people set photo = x'01'",
    "drop trigger if exists 'statecheck_log_after update people'; update people set photo = x'02'",
    "create unique index if not exists one on notes (text) where text = 'two'; replace into notes values ('two')",
]


@pytest.fixture
def backend(tmp_path):
    return backend_of(tmp_path, SCHEMA, settings="share_database = true")


def connect(sandbox):
    return closing(sqlite3.connect(sandbox.address.removeprefix("sqlite:///"), isolation_level=None))


def write(sandbox, sql):
    with connect(sandbox) as connection:
        connection.executescript(f"pragma foreign_keys = on; pragma synchronous = off; {sql}")


def rows(backend, state):
    return {table: sorted(map(repr, state.find(table))) for table in backend.schema}


@pytest.mark.parametrize("seed", range(30))
async def test_the_effects_rebuild_whatever_another_connection_left(backend, seed):
    random = Random(seed)
    sandbox, rebuilt = [await backend.template({}).open(0) for _ in range(2)]
    for sql in random.sample(WRITES + UNLOGGED if seed % 2 else WRITES, 8):
        write(sandbox, sql)
        if random.random() < 0.6:
            await sandbox.read_state()
    await sandbox.read_state()
    await rebuilt.restore(sandbox.effects)
    with sandbox.states() as (first, left), rebuilt.states() as (_, restored):
        assert rows(backend, restored) == rows(backend, left) != rows(backend, first)
    await sandbox.close()
    await rebuilt.close()


async def test_only_the_touched_rows_are_read_even_after_a_call_or_a_new_table(tmp_path, monkeypatch):
    schema = "create table t (id integer primary key, n); insert into t values (1, 0), (2, 0)"
    sandbox = await backend_of(tmp_path, schema, settings="share_database = true").template({}).open(0)
    locators, read = [], Layout.read
    monkeypatch.setattr(Layout, "read", lambda self, db, at=None: locators.append(at) or read(self, db, at))
    await call(sandbox, "sql", 1, statements=["update t set n = 1 where id = 2"])
    write(sandbox, "create table cache (n); update t set n = 2 where id = 2")
    await sandbox.read_state()
    assert [(e.was, e.call) for e in sandbox.effects if e.table == "t"] == [({"n": 0}, 1), ({"n": 1}, 0)]
    assert set(locators) == {2}


async def test_a_dropped_table_is_its_rows_deleted(backend):
    sandbox = await backend.template({}).open(0)
    write(sandbox, "drop table pairs")
    await sandbox.read_state()
    assert [(effect.op, effect.place) for effect in sandbox.effects[1:]] == [
        ("delete", "pairs[1, 1]"),
        ("delete", "pairs[1, 2]"),
    ]


@pytest.mark.parametrize(
    ("sql", "changes"),
    [
        ("create table copy as select * from people", [("copy", "created")]),
        ("alter table notes add column author", [("notes", "altered")]),
        ("alter table pairs rename column a to c", [("pairs", "altered")]),
        ("drop trigger noted", [("codes", "altered")]),
        ("drop table tags", [("tags", "dropped")]),
        ("vacuum; analyze", []),
    ],
)
async def test_a_change_to_the_schema_is_an_effect(backend, sql, changes):
    sandbox = await backend.template({}).open(0)
    write(sandbox, sql)
    await sandbox.read_state()
    await sandbox.read_state()
    assert [(e.table, e.row["(definition)"]) for e in sandbox.effects if not e.key] == changes


async def test_text_that_is_not_utf8_is_an_effect_like_any_other(backend):
    sandbox = await backend.template({}).open(0)
    write(sandbox, "update people set email = cast(x'e9' as text) where id = 1")
    await sandbox.read_state()
    assert [effect.row["email"] for effect in sandbox.effects] == [r"\xe9"]


async def test_what_is_not_committed_is_no_effect_and_holds_nothing_up(backend):
    sandbox = await backend.template({}).open(0)
    with connect(sandbox) as connection:
        connection.executescript("begin; delete from pairs")
        await sandbox.read_state()
    assert sandbox.effects == []


async def test_a_refused_call_leaves_the_file_as_it_was(backend):
    sandbox = await backend.template({}).open(0)
    assert "refused" in (await call(sandbox, "sql", 1, statements=["delete from pairs"], refuse=True))["error"]
    twins = ["delete from pairs", "insert into tags values (5, 'Red')"]
    assert "UNIQUE" in (await call(sandbox, "sql", 2, statements=twins))["error"]
    with connect(sandbox) as connection:
        assert connection.execute("select count(*) from pairs").fetchone() == (2,)


@pytest.mark.parametrize("mode", ["delete", "wal"])
async def test_starting_over_keeps_the_address_and_open_connections(backend, mode):
    sandbox = await backend.template({"notes": [{"text": "the task's"}]}).open(0)
    few = [Invariant("few", "select 1 where (select count(*) from notes) < 4")]
    with connect(sandbox) as connection:
        connection.executescript(f"pragma journal_mode = {mode}; delete from notes")
        assert await sandbox.violations(few)
        await sandbox.start_over()
        assert not await sandbox.violations(few)
        connection.execute("delete from tags")
    await sandbox.read_state()
    assert [effect.place for effect in net(sandbox.effects)] == ["tags[1]"]
    await sandbox.close()
    assert not Path(sandbox.address.removeprefix("sqlite:///")).parent.exists()
