"""Databases as they are found, graded end to end."""

import io
import sqlite3

import apsw
import apsw.shell
import pytest

from engine import Delete, InputError, Insert, Update
from engine.grading.expectation import Expectation
from engine.grading.state import compare
from tests.sandbox.building import backend_of, call

pytestmark = pytest.mark.anyio


async def graded(backend, changes, *statements, rows=None):
    sandbox = await backend.template(rows or {}).open(0)
    for number, statement in enumerate(statements, 1):
        assert await call(sandbox, "sql", number, statements=[statement]) == []
    assert sandbox.database.query("pragma integrity_check") == [{"integrity_check": "ok"}]
    await sandbox.close()
    expectation = Expectation(schema=backend.schema, changes=changes, ignore=backend.ignore)
    return [finding.place for finding in compare(expectation, sandbox.effects)]


@pytest.mark.parametrize("key", ["id integer primary key,", ""])
async def test_a_new_row_may_take_the_id_of_a_deleted_one(tmp_path, key):
    backend = backend_of(tmp_path, f"create table t ({key} v, w); insert into t (v, w) values ('old', 1);")
    changes = [Delete("t", {"v": "old"}), Insert("t", {"v": "new"})]
    remove, add = "delete from t where v = 'old'", "insert into t (v) values ('new')"
    assert await graded(backend, changes, add, remove) == await graded(backend, changes, remove, add) == []
    assert await graded(backend, changes, "update t set v = 'new'") == ["t[1].w"]


async def test_a_column_with_a_random_default_must_not_change_unasked(tmp_path):
    schema = "create table t (k integer primary key, v, token default (random())); insert into t (k) values (1);"
    changes = [Update("t", {"k": 1}, {"v": 2})]
    assert await graded(backend_of(tmp_path, schema), changes, "update t set v = 2, token = 0") == ["t[1].token"]


async def test_a_column_computed_from_an_ignored_one_is_no_extra_effect(tmp_path):
    schema = "create table t (k integer primary key, note, size as (length(note))); insert into t (k) values (1);"
    backend = backend_of(tmp_path, schema, settings='ignore = ["t.note"]')
    assert await graded(backend, [], "update t set note = 'x'") == []


@pytest.mark.parametrize("page_size", [512, 65536])
@pytest.mark.parametrize("auto_vacuum", ["none", "full"])
async def test_any_page_size_may_shrink_and_grow(tmp_path, page_size, auto_vacuum):
    db = sqlite3.connect(tmp_path / "database.db")
    db.executescript(
        f"pragma page_size = {page_size}; pragma auto_vacuum = {auto_vacuum};"
        "create table t (k integer primary key, v any) strict; insert into t values (1, zeroblob(200000));"
    )
    db.close()
    churn = "begin; insert into t values (8, zeroblob(300000)), (9, zeroblob(99000)); delete from t where k = 8; commit"
    statements = "delete from t", "insert into t values (2, zeroblob(300000))", "update t set v = 1"
    changes = [Delete("t", {"k": 1}), Delete("t", {"k": 9}), Insert("t", {"v": 1})]
    assert await graded(backend_of(tmp_path, churn), changes, *statements) == []


@pytest.mark.parametrize("module", ["fts4", "fts5"])
@pytest.mark.parametrize("dumped", [False, True])
async def test_search_indexes_are_graded_through_their_content(tmp_path, module, dumped):
    schema = f"""
        create table "My Notes" (Id integer primary key, body);
        create virtual table own using {module}(body);
        create virtual table outer_index using {module}(body, content="My Notes");
        create trigger indexed after insert on "My Notes" begin
            insert into outer_index (rowid, body) values (new.Id, new.body);
        end;
        insert into own values ('first'); insert into "My Notes" values (1, 'first');
    """
    if dumped:
        (db := apsw.Connection(":memory:")).execute(schema)
        apsw.shell.Shell(db=db, stdout=(dump := io.StringIO())).process_command(".dump")
        schema = dump.getvalue()
    changes = [Update("own", {"body": "first"}, {"body": "x"}), Insert("My Notes", {"body": "task"})]
    copy = """insert into "My Notes" (body) select body from outer_index where outer_index match 'task'"""
    rows = {"My Notes": [{"body": "task"}]}
    assert await graded(backend_of(tmp_path, schema), changes, "update own set body = 'x'", copy, rows=rows) == []


async def test_a_task_row_may_hold_a_blob(tmp_path):
    sandbox = await backend_of(tmp_path, "create table t (b)").template({"t": [{"b": {"$blob": "00ff"}}]}).open(0)
    assert sandbox.database.find("t") == [{"b": b"\0\xff"}]


def test_a_dump_of_postgresql_is_named_as_one(tmp_path):
    dump = "--\n-- PostgreSQL database dump\n--\n\nSET statement_timeout = 0;\nCREATE TABLE public.t (id integer);"
    with pytest.raises(InputError, match=r"written by pg_dump.*add \[postgres\] to backend.toml"):
        backend_of(tmp_path, dump)
