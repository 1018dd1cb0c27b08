import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.grading.effects import net
from engine.records.values import storable
from tests.sandbox.building import backend_of, call

SCHEMA = """
create table plain (k integer primary key, u unique, v);
create table texty (k text primary key, u unique, v);
create table pair (k, u, v, primary key (k, u));
create table loose (k, u, v);
create table norowid (v, u, k text collate nocase, primary key (k, u)) without rowid;
create table computed (k integer primary key, u, twice as (u || u), v, kept as (length(v)) stored);
create table both_kinds (k, g as (k || 'x'), u, v, primary key (u, k)) without rowid;
create table "odd ""name" (k integer primary key, u, v, "rowid", "select" default current_timestamp);
create table child (k integer primary key, u references plain on delete cascade on update cascade, v);
create table audit (what);
create virtual table searchable using fts5(k, u, v);
create view seen as select k, u, v from plain;
create trigger logged after update on texty begin insert into audit values (new.v); end;
create trigger through instead of insert on seen begin insert into loose values (new.k, new.u, new.v); end;
"""
TABLES = ["plain", "texty", "pair", "loose", "norowid", "computed", "both_kinds", '"odd ""name"', "child", "searchable"]
SEEDS = "".join(f"insert into {table} (k, u, v) values (1, 1, 'a'), (2, 2, 'b');" for table in TABLES)
IDENTITIES = {
    "texty": ["k", "iif(k is null, rowid, 0)"],
    "pair": ["k", "u", "iif(k is null or u is null, rowid, 0)"],
    **dict.fromkeys(["norowid", "both_kinds"], ("k", "u")),
    **dict.fromkeys(["plain", "computed", 'odd "name', "child"], ("k",)),
    **dict.fromkeys(["loose", "audit", "searchable"], ("rowid",)),
}

value = st.sampled_from(["1", "2", "3", "'a'", "'A'", "null", "x'00ff'", "9e999", "2.5", """'{"a": 1}'"""])
table, column = st.sampled_from(TABLES), st.sampled_from("kuv")
conflict = st.sampled_from(["", "or replace", "or ignore", "or fail", "or rollback"])
statement = st.one_of(
    st.builds(
        "insert {} into {} (k, u, v) values ({}, {}, {})".format, conflict, table | st.just("seen"), value, value, value
    ),
    st.builds("update {} {} set {} = {} where {} is {}".format, conflict, table, column, value, column, value),
    st.builds("update {} {} set {} = {}".format, conflict, table, column, value),
    st.builds("delete from {} where {} is {}".format, table, column, value),
    st.builds("delete from {}".format, table),
)
calls = st.lists(
    st.tuples(st.lists(statement, min_size=1, max_size=3), st.sampled_from([False] * 5 + [True])), max_size=8
)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    backend = backend_of(tmp_path_factory.mktemp("any"), SCHEMA + SEEDS)
    return backend.template({"plain": [{"k": 3, "u": 3}, {"k": 1, "v": "z"}], "texty": [{"k": None, "v": 1}]})


def snapshot(sandbox):
    """Read with plain SQL, and with none of the code under test."""
    state = {}
    for name, key in IDENTITIES.items():
        quoted = name.replace('"', '""')
        identity = " || '|' || ".join(f"quote({part})" for part in key)
        for row in sandbox.database.query(f'select {identity} as identity, * from "{quoted}"'):
            place = name, row.pop("identity")
            state[place] = storable(row)
    return state


def full_diff(before, after):
    changed = [(key[0], before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)]
    for gone in [change for change in changed if change[2] is None]:
        if (gone[0], None, gone[1]) in changed:  # the same content under another rowid
            changed.remove(gone)
            changed.remove((gone[0], None, gone[1]))
    return sorted(map(repr, changed))


def as_diff(effects):
    states = {
        "insert": lambda e: (None, e.row),
        "update": lambda e: (e.row | e.was, e.row),
        "delete": lambda e: (e.row, None),
    }
    return sorted(repr((effect.table, *states[effect.op](effect))) for effect in net(effects))


async def play(template, script):
    sandbox = await template.open(0)
    before = snapshot(sandbox)
    for number, (statements, refuse) in enumerate(script, 1):
        await call(sandbox, "sql", number, statements=statements, refuse=refuse)
    after = snapshot(sandbox)
    await sandbox.close()
    return before, after, sandbox.effects


@settings(max_examples=400)
@given(calls)
def test_the_fast_effects_equal_a_full_snapshot_diff(template, script):
    before, after, effects = anyio.run(play, template, script)
    assert as_diff(effects) == full_diff(before, after)


@settings(max_examples=40)
@given(st.lists(calls, min_size=2, max_size=4))
def test_interleaved_trials_never_see_each_other(template, scripts):
    together = {}

    async def one(n):
        together[n] = await play(template, scripts[n])

    async def all_at_once():
        async with anyio.create_task_group() as group:
            for n in range(len(scripts)):
                group.start_soon(one, n)

    anyio.run(all_at_once)
    for n, script in enumerate(scripts):
        assert together[n] == anyio.run(play, template, script)
        assert together[n][0] == together[0][0]
