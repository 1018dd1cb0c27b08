"""One trial's database."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import psycopg
from anyio import CancelScope
from anyio.to_thread import run_sync

from engine.grading.effects import after, before
from engine.grading.expectation import Invariant
from engine.records.transcript import Effect
from engine.records.trial import Finding
from engine.sandbox.external.definitions import definition_effect, definition_effects
from engine.sandbox.external.protocol import Rows
from engine.sandbox.postgres.catalog import Column
from engine.sandbox.postgres.changes import Changes, by_table, read_definitions, take_changes
from engine.sandbox.postgres.connection import CallConnection
from engine.sandbox.postgres.database import PostgresDatabase
from engine.sandbox.postgres.invariants import violation
from engine.sandbox.postgres.overwrite import overwrite
from engine.sandbox.postgres.rows import add_rows
from engine.sandbox.postgres.server import SPELLING
from engine.sandbox.postgres.template import Template
from engine.sandbox.postgres.values import as_text
from engine.sandbox.protocol import DEFINITION
from engine.sandbox.snapshot import diff

_LOCK_SECONDS = 30
_END_TRANSACTIONS = """
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and backend_type = 'client backend' and state <> 'idle' and pid <> pg_backend_pid()
"""
_WRITERS = """
select 1 from pg_stat_activity
where datname = current_database() and backend_xid is not null and backend_type = 'client backend'
"""


class PostgresTrial:
    """Making one blocks."""

    def __init__(self, template: Template, rows: Rows, seed: int) -> None:
        self._template, self._structure = template, template.structure
        self._calls: CallConnection | None = None
        with ExitStack() as resources:
            self._address = template.server.create(template.address)
            resources.callback(template.server.drop, self._address)
            self._connect()
            resources.callback(self._disconnect)
            self.url = self._address.url
            self._start(rows, seed)
            self._resources = resources.pop_all()

    @contextmanager
    def transaction(self) -> Iterator[PostgresDatabase]:
        connection = self._connect_calls()
        with connection.call():
            yield PostgresDatabase(connection, self._structure)

    async def effects(self, call: int) -> list[Effect]:
        return await run_sync(self._effects, call)

    async def is_being_written(self) -> bool:
        return (await run_sync(self._connection.execute, _WRITERS)).fetchone() is not None

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        found = [await run_sync(violation, self._connection, self._structure.values, rule) for rule in invariants]
        return [finding for finding in found if finding]

    @contextmanager
    def states(self) -> Iterator[tuple[Any, PostgresDatabase]]:
        with ExitStack() as stack, self._reading() as present:
            yield _OpenedOnUse(lambda: stack.enter_context(self._reading_first_state())), present

    async def reset(self, rows: Rows, seed: int) -> None:
        await run_sync(self._reset, rows, seed)

    async def restore(self, effects: Sequence[Effect]) -> None:
        changes = Changes()
        for effect in effects:
            if DEFINITION in effect.row:
                continue
            columns = self._structure.tables[effect.table].columns.values()
            for row, count in ((before(effect), -1), (after(effect), 1)):
                if row is not None:
                    changes[effect.table, tuple(_stored_text(row[column.name], column) for column in columns)] += count
        await run_sync(self._overwrite, changes)

    async def close(self) -> None:
        with CancelScope(shield=True):
            await run_sync(self._resources.close)

    def _start(self, rows: Rows, seed: int) -> None:
        self._seed = seed
        if rows:
            add_rows(self._connect_calls(), self._structure, rows, "rows.{}")
        self._task_rows = take_changes(self._connection)
        self._since_template = self._task_rows.copy()
        self._definitions = read_definitions(self._connection)
        self._is_altered = False

    def _effects(self, call: int) -> list[Effect]:
        effects = self._definition_effects(call)
        try:
            changes = take_changes(self._connection)
        except psycopg.errors.UndefinedTable:  # a client dropped the log, so it can't be known what else it did
            self._is_altered = True
            return [*effects, definition_effect("the log of changes", "dropped", call)]
        self._since_template.update(changes)
        tables, values = self._structure.tables, self._structure.values
        old, new = (
            {name: values.rows(tables[name], rows) for name, rows in by_table(side).items()}
            for side in (-changes, changes)
        )
        return effects + diff(self._template.schema, old, new, call)

    def _definition_effects(self, call: int) -> list[Effect]:
        old, new = self._definitions, read_definitions(self._connection)
        self._definitions = new
        self._is_altered |= old != new
        return definition_effects(old, new, call)

    def _reset(self, rows: Rows, seed: int) -> None:
        self._disconnect_calls()
        self._connection.execute(_END_TRANSACTIONS)
        self._effects(0)
        if self._is_altered:
            self._disconnect()
            self._template.server.recreate(self._address, self._template.address)
            self._connect()
        else:  # in place, so that clients keep their connections
            undoing = Changes()
            undoing.subtract(self._since_template)
            self._overwrite(undoing)
            self._connection.execute(self._template.reset_sql)
        self._start(rows, seed)

    def _overwrite(self, changes: Changes) -> None:
        overwrite(self._connection, self._structure.tables, changes)
        self._since_template.update(changes)
        self._definitions = read_definitions(self._connection)

    @contextmanager
    def _reading(self) -> Iterator[PostgresDatabase]:
        connection = self._connect_calls()
        with connection.reading():
            yield PostgresDatabase(connection, self._structure)

    @contextmanager
    def _reading_first_state(self) -> Iterator[PostgresDatabase]:
        first = PostgresTrial(self._template, {}, self._seed)
        with first._resources:
            first._overwrite(self._task_rows)
            with first._reading() as db:
                yield db

    def _connect(self) -> None:
        self._connection = self._address.connect()
        # Whatever PGTZ says. JIT would take longer than the queries of the catalog do.
        self._connection.execute(f"{';'.join(SPELLING)}; set lock_timeout = '{_LOCK_SECONDS}s'; set jit = off")

    def _disconnect(self) -> None:
        self._disconnect_calls()
        self._connection.close()

    def _connect_calls(self) -> CallConnection:
        self._calls = self._calls or CallConnection.to(self._address, self._seed)
        return self._calls

    def _disconnect_calls(self) -> None:
        if self._calls:
            self._calls.disconnect()
        self._calls = None


class _OpenedOnUse:
    """The first state takes a database of its own, and most checks never read it."""

    def __init__(self, open_database: Callable[[], PostgresDatabase]) -> None:
        self._open = cache(open_database)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._open(), name)


def _stored_text(value: object, column: Column) -> str | None:
    """An effect holds JSON's null as it does SQL's."""
    return "null" if value is None and column.required else as_text(value, column)
