"""An existing app's code on the clone, and one call that changes very many rows.

In `orm` the engine took 7.8 ms. With 200,000 more rows it took 0.88 times as long, and the target is at most 1.5. The
call in `bulk` stored 2.1 MB.
"""

import multiprocessing
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

import anyio

import engine
from benchmarks.figures import Bench, Figure, check
from engine.sandbox.protocol import Template
from engine.suites.folder import load_backend
from engine.suites.task import Call

_ROUNDS = 5
_SCHEMA = """
create table tickets (id integer primary key, email varchar not null, subject varchar not null, status varchar);
create index tickets_by_email on tickets (email);
create table notes (
    id integer primary key, ticket_id integer not null references tickets, body varchar not null, written datetime
);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
insert into tickets select i, 'customer' || (i / 3) || '@mail.test', hex(randomblob(8)) || ' is late', 'open' from n;
"""
_ORM_TOOLS = """
from benchmarks import orm_app
from engine import tool

find_tickets = tool(orm_app.find_tickets)
set_status = tool(orm_app.set_status, writes=True)
add_note = tool(orm_app.add_note, writes=True)
"""
_CALLS = [
    call
    for ticket in (3, 30, 300)
    for call in (
        Call("find_tickets", {"email": f"customer{ticket // 3}@mail.test"}),
        Call("set_status", {"ticket_id": ticket, "status": "hold"}),
        Call("add_note", {"ticket_id": ticket, "body": "Asked the courier."}),
    )
]


def orm(bench: Bench) -> Iterator[Figure]:
    """A clone, nine SQLAlchemy calls and their effects, against the same calls on a bare in-memory database"""
    # Loading an app changes the process's clock and sqlite3, which must not slow the bare calls or any other part.
    trials = bench.scaled(100)
    with _process() as engine_side, _process() as bare_side:
        folders = [_app_folder(bench, rows) for rows in (1000, 1000 + bench.scaled(200_000))]
        rounds = [
            [
                bare_side.submit(_bare_milliseconds, trials).result(),
                *(engine_side.submit(_clone_milliseconds, folder, trials).result() for folder in folders),
            ]
            for _ in range(_ROUNDS)
        ]
    bare, small, large = map(min, zip(*rounds, strict=True))
    yield Figure("Nine SQLAlchemy calls on a bare in-memory database: CPU", bare, "ms")
    yield Figure("Clone, the same calls and effects: CPU", small, "ms")
    yield Figure("The clone against the bare database", small / bare, "x", at_most=1.5)
    yield Figure(f"With {bench.scaled(200_000):,} more rows, against without", large / small, "x", at_most=1.5)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _app_folder(bench: Bench, rows: int) -> Path:
    folder = bench.folder()
    (folder / "schema.sql").write_text(_SCHEMA.format(rows=rows))
    (folder / "tools.py").write_text(_ORM_TOOLS)
    (folder / "backend.toml").write_text('app = { database = "benchmark-desk.db" }')
    return folder


def _bare_milliseconds(trials: int) -> float:
    """Only the calls are timed, and not putting the rows back."""
    from sqlalchemy import StaticPool, create_engine

    from benchmarks import orm_app

    spent = 0.0
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(_SCHEMA.format(rows=1000) + "pragma foreign_keys = on")
        orm_app.Session.configure(bind=create_engine("sqlite://", creator=lambda: connection, poolclass=StaticPool))
        for _ in range(trials):
            started = time.process_time()
            for call in _CALLS:
                getattr(orm_app, call.tool)(**call.arguments)
            spent += time.process_time() - started
            check(connection.execute("select count(*) from notes").fetchone() == (3,), "The bare calls went wrong.")
            connection.executescript("delete from notes; update tickets set status = 'open' where id in (3, 30, 300)")
    return spent / trials * 1e3


@cache
def _template(folder: Path) -> Template:
    return load_backend(folder).template({})


def _clone_milliseconds(folder: Path, trials: int) -> float:
    template, calls = _template(folder), [call.as_written(number) for number, call in enumerate(_CALLS, 1)]

    async def run() -> float:
        started = time.process_time()
        for seed in range(trials):
            sandbox = await template.open(seed)
            for call in calls:
                await sandbox.call(call)
            check([effect.table for effect in sandbox.effects] == ["tickets", "notes"] * 3, "The calls went wrong.")
            await sandbox.close()
        return (time.process_time() - started) / trials * 1e3

    return anyio.run(run)


_BULK_TOOLS = """
from engine import tool

@tool(writes=True)
def close_all(db):
    "Close every ticket."
    db.query("update tickets set status = 'closed'")
"""
_BULK_TASK = """
request = "Close every ticket."
reference = [{{ tool = "close_all" }}]
expect = [{{ update = "tickets", values = {{ status = "closed" }}, count = {rows} }}]
"""
_BULK_CAMPAIGN = 'repeats = 1\nworkers = 1\n[[suites]]\npath = "."\n[[models]]\nname = "m"\nsimulated = "perfect"'


def bulk(bench: Bench) -> Iterator[Figure]:
    """One trial whose call updates 100,000 rows: how long it holds the loop, and what it stores"""
    folder, rows = bench.folder(), bench.scaled(100_000)
    files = {
        "backends/desk/schema.sql": _SCHEMA.format(rows=rows),
        "backends/desk/tools.py": _BULK_TOOLS,
        "tasks/desk/close.toml": _BULK_TASK.format(rows=rows),
        "campaign.toml": _BULK_CAMPAIGN,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    started = time.process_time()
    longest = anyio.run(_longest_hold, folder / "campaign.toml")
    yield Figure(f"A campaign of one trial that updates {rows:,} rows: CPU", time.process_time() - started, "s")
    yield Figure("The longest that it holds the loop: CPU", longest, "s")
    yield Figure("What it stores", sum(path.stat().st_size for path in folder.glob("runs/**/*.jsonl")) / 1e6, "MB")


async def _longest_hold(campaign: Path) -> float:
    holds = []

    async def watch() -> None:
        while True:
            started = time.process_time()
            await anyio.sleep(0.001)
            holds.append(time.process_time() - started)

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        report = await engine.run_async(campaign)
        group.cancel_scope.cancel()
    check(report.models[0].passed == 1, "The trial did not pass.")
    return max(holds)
