from contextlib import asynccontextmanager
from datetime import datetime
from random import Random
from uuid import UUID

import psycopg
import pytest

from engine.errors import InputError
from engine.grading.effects import net
from engine.grading.expectation import Expectation, Insert, Invariant
from engine.grading.state import compare
from engine.sandbox.postgres.address import read_address
from engine.sandbox.postgres.dump import dump
from engine.sandbox.snapshot import diff
from tests.postgres import backend_of, call

pytestmark = pytest.mark.anyio

SCHEMA = """
create type mood as enum ('calm', 'cross');
create domain natural_number as integer check (value >= 0);
create domain cents as natural_number default 5;
create table people (
    id integer primary key generated always as identity, name text not null unique, fee cents,
    shout text generated always as (upper(name)) stored, token uuid default gen_random_uuid(),
    joined timestamptz default now(), day date default current_date
);
create table orders (
    id serial primary key, person integer references people on delete cascade,
    total numeric unique deferrable check (total >= 0)
);
create table tags (label text, extra json);
create table tickets (id text primary key, status text);
create table kinds (
    id uuid primary key, amount numeric, body jsonb, counts integer[], moods mood[], mood mood, host inet,
    at timestamptz, raw bytea, span interval, during int4range, ratio float8, flag boolean
);
create schema "Audit";
create table "Audit".events (id integer, year integer, what text, primary key (id, year)) partition by list (year);
create table "Audit".old partition of "Audit".events for values in (2025);
create table "Audit".new (what text, year integer not null, id integer not null);
alter table "Audit".events attach partition "Audit".new for values in (2026);
create function tag() returns trigger language plpgsql as $$ begin
    if new.name = 'nobody' then raise exception 'A name is needed' using errcode = 'U0001'; end if;
    insert into tags values ('renamed');
    return new;
end $$;
create trigger tagged after update on people for each row execute function tag();
create materialized view tally as select count(*) from orders;
create table notes (id serial primary key, body jsonb not null default 'null', day date default ('now'::text)::date);
create view today as select current_date as day, 'now()' as words;
insert into people (name) values ('Ann'), ('Bo');
insert into orders (person, total) values (1, 1.50), (1, 2), (2, 3);
insert into tags values ('a', '{}'), ('a', '{}');
insert into "Audit".events values (1, 2025, 'made'), (2, 2026, 'paid');
"""
TOOLS = '''
import sqlalchemy

@tool(writes=True)
def orm(db, totals: list[int], refuse: bool = False):
    """Commit each total but 13."""
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=db.connection, poolclass=sqlalchemy.NullPool)
    db.insert("tickets", status="open")
    for total in totals:
        with engine.connect() as connection:
            connection.execute(sqlalchemy.text("insert into orders (total) values (:total)"), {"total": total})
            if total != 13:
                connection.commit()
    if refuse:
        raise ToolError("No.")

@tool(writes=True)
def methods(db):
    """Use each method."""
    made = [db.insert("tickets", status=None)["id"] for _ in range(2)]
    db.update("tickets", made[0], status="open")
    db.delete("Audit.events", (1, 2025))
    return made, db.find("tickets", status=None), db.query("select '?' as a, id from orders where total = ?", 2)

@tool
def double(number: int):
    """Take no db."""
    return 2 * number

kept = []

@tool
def pooled(db):
    """Use the first connection that was ever given."""
    kept.append(db.connection())
    kept[0].execute("select")
'''
NOW = "2026-01-01 09:00:00+00"
STATEMENTS = [
    "insert into people (name) values ('N{n}')",
    "update people set name = name || '{n}' where id % 2 = {n} % 2",
    "delete from people where id = {n} % 4",
    "insert into orders (person, total) select id, {n}00 + id from people",
    "update orders set total = 5 - total where total in (2, 3)",
    "update orders set id = id + {n}000",
    "insert into tags values ('a', '{{}}')",
    "delete from tags where ctid = (select min(ctid) from tags)",
    'update "Audit".events set year = 4051 - year',
    """insert into "Audit".new values ('direct', 2026, {n}0)""",
    'truncate "Audit".old',
    'truncate "Audit".events',
    "truncate people restart identity cascade",
    "insert into notes default values",
    "begin; delete from orders; rollback",
]


@pytest.fixture(scope="module")
def backend(postgres, tmp_path_factory):
    return backend_of(tmp_path_factory.mktemp("backend"), SCHEMA, TOOLS, "share_database = true")


@pytest.fixture
async def sandbox(backend):
    async with trial_of(backend) as opened:
        yield opened


@asynccontextmanager
async def trial_of(backend, rows=None):
    sandbox = await backend.template(rows or {}).open(0)
    try:
        yield sandbox
    finally:
        await sandbox.close()


def snapshot(database, backend):
    with database.transaction() as db:
        return {table: db.find(table) for table in backend.schema}


def canonical(effects):
    return sorted(repr((effect.table, effect.op, sorted(effect.row.items()), effect.was)) for effect in effects)


def test_keys_defaults_and_generated_columns_are_found(backend):
    assert set(backend.schema) == {"people", "orders", "tags", "tickets", "kinds", "notes", "Audit.events"}
    people = backend.schema["people"]
    assert (people.key, people.generated, people.derived) == (("id",), {"id", "shout", "token"}, {"shout"})
    assert people.defaults == {"fee": 5, "joined": NOW, "day": "2026-01-01"}
    assert backend.schema["notes"].defaults["day"] == "2026-01-01"
    assert backend.schema["orders"].references == {"person": "people"}
    assert (backend.schema["Audit.events"].key, backend.schema["tags"].key) == (("id", "year"), ())


async def test_effects_of_any_client_equal_a_full_comparison_and_can_be_undone_and_restored(backend):
    rows = {"orders": [{"id": 40, "person": 7}], "people": [{"id": 7, "name": "Cy", "token": str(UUID(int=1))}]}
    database, random = await backend.source.open(rows, 0), Random(1)
    first = snapshot(database, backend)
    with psycopg.connect(database.url, autocommit=True, options="-c timezone=Asia/Tokyo -c datestyle=German") as other:
        for _ in range(3):
            before, effects = first, []
            for n, statement in enumerate(random.sample(STATEMENTS, len(STATEMENTS)), 1):
                other.execute(statement.format(n=n))
                after, found = snapshot(database, backend), await database.effects(n)
                assert canonical(found) == canonical(diff(backend.schema, before, after))
                before, effects = after, effects + found
            assert len(effects) > 10
            await database.reset(rows, 0)
            assert diff(backend.schema, first, snapshot(database, backend)) == []
            await database.restore(net(effects))
            assert diff(backend.schema, after, snapshot(database, backend)) == []
            await database.reset(rows, 0)
        other.execute("delete from orders; refresh materialized view tally")
        await database.reset(rows, 0)
        assert other.execute("table tally").fetchone() == (3,)
        assert other.execute("insert into orders default values returning id").fetchone() == (41,)
        other.execute("update people set name = 'Al' where id = 1; delete from people where id = 2")
    changed = sorted((effect.table, effect.op) for effect in await database.effects(0))
    assert changed == [
        ("orders", "delete"),
        ("orders", "insert"),
        ("people", "delete"),
        ("people", "update"),
        ("tags", "insert"),
    ]
    await database.close()


async def test_ordinary_types_are_graded(sandbox, backend):
    await call(
        sandbox,
        "sql",
        statement=r"""insert into kinds values ('00000000-0000-0000-0000-000000000001', 12345678901234567.89,
        '{"a": [1, null]}', '{1,2}', '{calm}', 'cross', '10.0.0.1', '2026-03-01 12:00:00.5+02', '\x00ff', '1 day',
        '[1,3)', 'NaN', true)""",
    )
    right = {
        "id": str(UUID(int=1)),
        "amount": "12345678901234567.89",
        "body": {"a": [1, None]},
        "counts": [1, 2],
        "moods": ["calm"],
        "mood": "cross",
        "host": "10.0.0.1",
        "at": datetime.fromisoformat("2026-03-01T11:00:00.5+01:00"),
        "raw": {"$blob": "00ff"},
        "span": "1 day",
        "during": "[1,3)",
        "ratio": {"$float": "nan"},
        "flag": True,
    }
    wrong = {"amount": "12345678901234567.88", "body": {"a": [1]}, "counts": [1], "moods": ["cross"], "mood": "calm"}
    wrong |= {"host": "10.0.0.2", "at": "2026-03-01T10:00:00Z", "flag": False}

    def faults(values):
        expectation = Expectation(schema=backend.schema, changes=[Insert("kinds", values)])
        return {finding.field for finding in compare(expectation, sandbox.effects)}

    assert faults(right) == faults(right | {"at": "2026-03-01T10:00:00.500Z"}) == set()
    assert faults(right | wrong) == wrong.keys()
    async with trial_of(backend, {"kinds": [right]}) as other:
        assert await call(other, "sql", statement="table kinds") == [sandbox.effects[0].row]
        assert other.effects == []


async def test_the_clock_is_frozen(sandbox):
    sql = "select $$it's now()$$ as quoted, now(), current_timestamp(0), * from today where 'a' = 'a'"
    expected = {"quoted": "it's now()", "now": NOW, "current_timestamp": NOW, "day": "2026-01-01", "words": "now()"}
    assert await call(sandbox, "sql", statement=sql) == [expected]
    with psycopg.connect(sandbox.address) as other:
        assert other.execute("select now()::text").fetchone() == (NOW,)


async def test_db_has_the_methods_that_it_has_on_sqlite(sandbox):
    made, untouched, queried = await call(sandbox, "methods")
    assert made == ["TIC-9001", "TIC-9002"]
    assert untouched == [{"id": "TIC-9002", "status": None}]
    assert queried == [{"a": "?", "id": 2}]
    assert [effect.op for effect in sandbox.effects] == ["delete", "insert", "insert"]


async def test_an_orm_commits_and_rolls_back_inside_the_call(sandbox):
    assert await call(sandbox, "orm", totals=[11], refuse=True) == {"error": "No."}
    assert "violates check constraint" in (await call(sandbox, "orm", totals=[11, -1]))["error"]
    assert (
        "A name is needed"
        in (await call(sandbox, "sql", statement="update people set name = 'nobody' where id = 1"))["error"]
    )
    assert sandbox.effects == []
    await call(sandbox, "orm", totals=[11, 13, 12])
    assert [effect.row.get("total") for effect in sandbox.effects] == [11, 12, None]


async def test_a_bad_value_is_refused_and_bad_sql_is_a_bug(sandbox):
    too_long = "insert into tickets select string_agg(md5(n::text), '') from generate_series(1, 999) n"
    for statement in ("select to_tsquery('two words')", too_long):
        assert "The database refused this" in (await call(sandbox, "sql", statement=statement))["error"]
    with pytest.raises(psycopg.errors.SyntaxError):
        await call(sandbox, "sql", statement="selec 1")
    with pytest.raises(RuntimeError, match="Remove its COMMIT"):
        await call(sandbox, "sql", statement="commit")


async def test_a_tool_need_not_take_db(sandbox):
    assert await call(sandbox, "double", number=4) == 8


async def test_trials_share_nothing(sandbox, backend):
    await call(sandbox, "sql", statement="delete from orders")
    await call(sandbox, "pooled")
    async with trial_of(backend) as other:
        assert len(await call(other, "sql", statement="table orders")) == 3
        with pytest.raises(RuntimeError, match="connection of another trial"):
            await call(other, "pooled")


async def test_a_change_that_triggers_cannot_see_fails_the_trial(sandbox, backend):
    for statement, table in [
        ("alter table tags disable trigger user; delete from tags; alter table tags enable trigger user", "tags"),
        ("alter table orders alter total type numeric using total + 1", "orders"),
        ('alter table "Audit".events detach partition "Audit".old', "Audit.old"),
        ("create table spare as table people", "spare"),
        ("drop table kinds", "kinds"),
        ("drop view today", "today"),
        ("create unique index on tickets (status)", "tickets"),
        ("alter function tag security definer", "tag()"),
    ]:
        sandbox.effects.clear()
        await call(sandbox, "sql", statement=statement)
        (finding,) = compare(Expectation(schema=backend.schema), sandbox.effects)
        assert (finding.table, finding.field) == (table, "(definition)")
    await sandbox.start_over()
    assert await call(sandbox, "sql", statement="table kinds") == []


async def test_a_write_that_is_not_yet_committed_can_be_awaited(sandbox):
    database = sandbox._database
    with psycopg.connect(database.url) as client:
        client.execute("select 1")
        assert not await database.is_being_written()
        client.execute("delete from tags")
        assert await database.is_being_written()
    assert not await database.is_being_written()


async def test_invariants_and_python_checks_read_the_state(backend):
    rules = [Invariant("owned", "select id from orders where person is null;"), Invariant("x", "select where false")]
    async with trial_of(backend, {"people": [{"name": "Cy"}]}) as sandbox:
        assert await sandbox.violations(rules) == []
        with sandbox.states() as (before, after), pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            after.delete("orders", before.get("orders", 2)["id"])
        await call(sandbox, "sql", statement="update orders set person = null where id = 2")
        assert [(finding.check, finding.actual) for finding in await sandbox.violations(rules)] == [
            ("owned", {"id": 2})
        ]
        with sandbox.states() as (before, after):
            assert (before.get("orders", 2)["person"], after.get("orders", 2)["person"]) == (1, None)
            assert before.find("people", name="Cy") == after.find("people", name="Cy") != []


@pytest.mark.parametrize("sql", ["select nextval('orders_id_seq')", "select 1) a; select * from (select 1", "table x"])
def test_an_invariant_must_be_one_query_that_only_reads(backend, sql):
    with pytest.raises(InputError, match='task: the invariant "bad" must be one SELECT'):
        backend.source.check_invariant(Invariant("bad", sql), "task")


async def test_rows_that_do_not_fit_are_named_and_leave_no_database(backend, postgres):
    before = postgres.databases()
    with pytest.raises(InputError, match=r"rows.orders\[1\] can't be added: .* violates foreign key"):
        await backend.template({"orders": [{"person": 1}, {"person": 99}]}).open(0)
    assert postgres.databases() <= before


async def test_seed_files_fill_tables(postgres, tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed" / "t.json").write_text('[{"id": 4, "ok": true, "tags": ["a b"], "body": {"a": 1}}]')
    backend = backend_of(tmp_path, "create table t (id serial primary key, ok boolean, tags text[], body jsonb)")
    async with trial_of(backend) as sandbox:
        assert await call(sandbox, "sql", statement="table t") == [
            {"id": 4, "ok": True, "tags": ["a b"], "body": {"a": 1}}
        ]
        assert await call(sandbox, "sql", statement="insert into t default values returning id") == [{"id": 5}]


async def test_what_a_newer_pg_dump_wrote_on_windows_is_a_schema(postgres, tmp_path):
    source = read_address(postgres.url(postgres.application("create table t as select 'now()' as a")), "url")
    script = dump(source, "--no-sync").replace("SET lock_timeout", "SET transaction_timeout = 0;\nSET lock_timeout")
    async with trial_of(backend_of(tmp_path, script.replace("\n", "\r\n"))) as sandbox:
        assert await call(sandbox, "sql", statement="table t") == [{"a": "now()"}]
