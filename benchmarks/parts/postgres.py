"""What a trial on PostgreSQL costs, as its tables grow.

Finding one call's effects took 1.4 ms.
"""

import time
from collections.abc import Iterator

import anyio
import psutil

from benchmarks.figures import Bench, Figure, Skipped, check
from benchmarks.postgres_server import find_programs, postgres_server
from engine.sandbox.external.protocol import DatabaseSource
from engine.sandbox.folder import BackendSettings, PostgresSettings

_SCHEMA = """
create table orders (id integer primary key, status text, total numeric(9, 2), placed timestamptz default now());
create table refunds (id serial primary key, order_id integer references orders, amount numeric(9, 2));
insert into orders select n, 'paid', n % 500 from generate_series(1, {rows}) n;
"""
_FIRST_SESSION = "select pid from pg_stat_activity where datname = current_database() order by backend_start limit 1"
_FEW_ROWS, _MORE_ROWS = 1000, 200_000
_ROUNDS = 5


def effects(bench: Bench) -> Iterator[Figure]:
    """Finding a call's effects on PostgreSQL, with 200,000 more rows against without"""
    if not (programs := find_programs()):
        raise Skipped("PostgreSQL's server is not installed.")
    sizes = _FEW_ROWS, _FEW_ROWS + bench.scaled(_MORE_ROWS)
    with postgres_server(programs) as socket:
        sources = [_source(bench, f"postgresql://postgres@/postgres?host={socket}&port=5432", rows) for rows in sizes]
        rounds = [[anyio.run(_trial, source, bench.scaled(_FEW_ROWS)) for source in sources] for _ in range(_ROUNDS)]
    costs = []
    for rows, trials in zip(sizes, zip(*rounds, strict=True), strict=True):
        opening, finding = map(min, zip(*trials, strict=True))
        costs.append(finding)
        yield Figure(f"A clean database, {rows:,} rows: elapsed", opening, "ms")
        yield Figure(f"Finding a call's effects, {rows:,} rows: CPU of the engine and the server", finding, "ms")
    yield Figure("Finding effects with the added rows against without", costs[1] / costs[0], "x", at_most=2)


def _source(bench: Bench, url: str, rows: int) -> DatabaseSource:
    from engine.sandbox.postgres.source import PostgresSource

    folder = bench.folder()
    (folder / "schema.sql").write_text(_SCHEMA.replace("{rows}", str(rows)))
    return PostgresSource(folder, BackendSettings(postgres=PostgresSettings(url)))


async def _trial(source: DatabaseSource, calls: int) -> tuple[float, float]:
    """The milliseconds to open it, and to find the effects of each call that changes a row and adds one."""
    started = time.perf_counter()
    database = await source.open({}, 0)
    opening = time.perf_counter() - started
    with database.transaction() as db:
        session = psutil.Process(db.query(_FIRST_SESSION)[0]["pid"])  # in which the engine reads the effects
    cpu = -_cpu_seconds(session)
    for number in range(1, calls + 1):
        with database.transaction() as db:
            db.update("orders", number, status="refunded")
            db.insert("refunds", order_id=number, amount=1)
        started = time.process_time()
        found = await database.effects(number)
        cpu += time.process_time() - started
        check([effect.table for effect in found] == ["orders", "refunds"], "A call had the wrong effects.")
    cpu += _cpu_seconds(session)
    await database.close()
    return opening * 1e3, cpu / calls * 1e3


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
