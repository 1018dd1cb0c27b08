"""`db.connection()`, against the real sqlite3 module."""

import sqlite3
from contextlib import closing
from datetime import date

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.sandbox.dbapi import Connection
from engine.sandbox.running_call import RunningCall
from tests.sandbox.building import backend_of, call

SCHEMA = """
create table t (id integer primary key, v unique, day dated);
create table child (parent references t deferrable initially deferred);
insert into t values (1, 'a', '2026-03-02');
"""
TOOLS = """
from engine import ToolError, tool

@tool(writes=True)
def run(db, statements: list[str], refuse: bool = False):
    "Run statements."
    connection = db.connection()
    rows = [connection.execute(statement).fetchall() for statement in statements]
    if refuse:
        raise ToolError("No.")
    return rows[-1]
"""
STATEMENTS = [
    "begin immediate",
    "commit",
    "rollback",
    "savepoint s",
    "release s",
    "rollback to s",
    "insert into t (v) values ('b')",
    "insert or rollback into t (v) values ('a')",
    "/* why */ update t set v = v || 'x' returning id",
    "with old as (select 1) delete from t where id > 1",
    "insert into child values (9)",
    "delete from child",
    "select id, v from t where id > 1",
    "select 1; select 2",
    "select nothing",
]


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return backend_of(tmp_path_factory.mktemp("backend"), SCHEMA, TOOLS)


@pytest.fixture
def connection(backend):
    with closing(backend.clone(backend.pages.copy())) as clone:
        clone.connection.execute("begin")
        with RunningCall(clone, backend.vfs.now):
            yield Connection(detect_types=sqlite3.PARSE_DECLTYPES | sqlite3.PARSE_COLNAMES)


def play(connection, statements):
    seen = []
    for sql in statements:
        if sql.startswith("begin") if connection.in_transaction else sql in ("commit", "rollback"):
            continue
        try:
            cursor = connection.execute(sql)
            seen.append((cursor.fetchall(), cursor.description, cursor.rowcount, connection.in_transaction))
        except sqlite3.Error as error:
            seen.append((type(error), connection.in_transaction))
    connection.rollback()
    return seen, [connection.execute(f"select * from {table}").fetchall() for table in ("t", "child")]


@given(st.lists(st.sampled_from(STATEMENTS), max_size=12), st.sampled_from(["", None]))
def test_it_does_what_sqlite3_does(backend, statements, isolation_level):
    with closing(sqlite3.Connection(":memory:", isolation_level=isolation_level)) as real:
        real.executescript(f"{SCHEMA} pragma foreign_keys = on")
        expected = play(real, statements)
    with closing(backend.clone(backend.pages.copy())) as clone:
        clone.connection.execute("begin")
        with RunningCall(clone, backend.vfs.now, on_commit=lambda: clone.connection.execute("commit; begin")):
            assert play(Connection(isolation_level=isolation_level), statements) == expected


def test_row_factories_adapters_converters_and_functions_work(connection, monkeypatch):
    monkeypatch.setitem(sqlite3.converters, "DATED", lambda text: date.fromisoformat(text.decode()))
    monkeypatch.setitem(sqlite3.adapters, (complex, sqlite3.PrepareProtocol), abs)
    connection.row_factory = sqlite3.Row
    connection.create_function("twice", 1, lambda number: 2 * number)
    sql = """select day, twice(:n) as n, '2026-01-01' as "new [dated]" from t"""
    (row,) = connection.execute(sql, {"n": 3 + 4j})
    assert dict(row) == {"day": date(2026, 3, 2), "n": 10, "new": date(2026, 1, 1)}
    with pytest.raises(sqlite3.ProgrammingError, match="'object' is not supported"):
        connection.execute("select ?", [object()])


def test_a_cursor_of_sqlite3_itself_is_an_error_and_no_crash(connection):
    with pytest.raises(sqlite3.ProgrammingError):
        sqlite3.Cursor(connection).execute("select 1")


def test_scripts_and_batches_run(connection):
    connection.executescript("pragma journal_mode = wal; insert into t (v) values ('b;c'); pragma synchronous = 1")
    with connection:
        assert connection.executemany("insert into t (v) values (?)", [("d",), ("e",)]).rowcount == 2
    cursor = connection.execute("select v from t order by id")
    assert cursor.fetchone() == ("a",)
    assert cursor.fetchmany(2) == [("b;c",), ("d",)]
    assert list(cursor) == [("e",)]


def test_one_connection_cannot_commit_or_undo_the_writes_of_another(connection):
    connection.execute("insert into t (v) values ('b')")
    other = Connection()
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        other.execute("delete from t")
    other.rollback()
    connection.commit()
    Connection().execute("delete from t")  # dropped with no commit
    assert other.execute("select v from t").fetchall() == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("statements", "refuse", "answer", "written"),
    [
        (["insert into t (v) values ('b')", "commit", "insert into t (v) values ('c')"], False, "[]", ["b"]),
        (["insert into t (v) values ('b')", "commit"], True, "No.", []),
        (["insert into t (v) values ('a')"], False, "The database refused this: UNIQUE", []),
        (["insert into child values (9)", "commit"], False, "The database refused this: FOREIGN KEY", []),
        (["drop table child"], False, "The database refused this", []),
        (["select json('{')"], False, "The database refused this: malformed JSON", []),
    ],
)
def test_a_call_is_still_one_transaction(backend, statements, refuse, answer, written):
    async def trial():
        sandbox = await backend.template({}).open(0)
        assert answer in str(await call(sandbox, "run", 1, statements=statements, refuse=refuse))
        assert [effect.row["v"] for effect in sandbox.effects] == written
        assert [row["v"] for row in sandbox.database.find("t")] == ["a", *written]
        await sandbox.close()

    anyio.run(trial)


@pytest.mark.anyio
async def test_a_connection_is_refused_where_the_clock_would_not_be_frozen(tmp_path):
    tools = TOOLS.replace("run(db,", "run(database,").replace("db.connection", "database.connection")
    sandbox = await backend_of(tmp_path, SCHEMA, tools).template({}).open(0)
    with pytest.raises(RuntimeError, match=r"add \[app\]"):
        await call(sandbox, "run", 1, statements=["select 1"])
