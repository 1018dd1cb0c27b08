"""The usual sandbox: a clone of a SQLite template, which finds its effects by watching what each call writes.

The rows that a call touches are logged, and read once it commits, so effects cost only what changed. The property tests
compare them with a diff of full snapshots. A sandbox runs one call at a time, or overlapping async tools would commit
each other's work.
"""

import asyncio
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from inspect import iscoroutinefunction
from types import CoroutineType
from typing import Any

import anyio.to_thread
import apsw

from engine.errors import ToolError
from engine.grading.expectation import Invariant, Schema
from engine.records.transcript import Row, ToolSpec
from engine.records.trial import Finding
from engine.sandbox.app import App, needs_threads
from engine.sandbox.database import Database
from engine.sandbox.guidance import PinParts
from engine.sandbox.image import add_rows
from engine.sandbox.invariants import violations
from engine.sandbox.layout import Layout, Locator, read_layouts
from engine.sandbox.pages import STATEMENT_SECONDS, Clone, MemoryVfs, Pages
from engine.sandbox.protocol import Sandbox, ToolResult, in_utc, time_statement
from engine.sandbox.running_call import RunningCall, SetUpError
from engine.sandbox.snapshot import Indexed, Keyed, diff_indexed, indexed
from engine.sandbox.tool import Tool, result_of

Place = tuple[str, Locator]
_REMEMBERED_PLACES = 512
_BATCH_ROWS = 1000
_NO_APP = nullcontext()
_REFUSALS = (apsw.AuthError, apsw.ConstraintError, apsw.MismatchError, apsw.TooBigError, OverflowError)


@dataclass(eq=False, kw_only=True)
class SqliteBackend:
    name: str
    instructions: tuple[str, ...]
    functions: Mapping[str, Tool]
    layouts: Mapping[str, Layout]
    pages: Pages
    vfs: MemoryVfs
    id_prefixes: Mapping[str, str]
    foreign_keys: bool
    ignore: frozenset[str]
    invariants: Sequence[Invariant]
    detours: str
    digest: str
    parts: PinParts
    max_open: int | None = None
    app: App | None = None
    in_memory: bool = True
    original: "SqliteBackend | None" = None  # of which this is a copy at another time

    def __post_init__(self) -> None:
        self.tools: Mapping[str, ToolSpec] = {name: tool.spec for name, tool in self.functions.items()}
        self.schema: Schema = {name: layout.table for name, layout in self.layouts.items()}
        self.watched = {layout.watched: layout for layout in self.layouts.values() if layout.watched}

    def at(self, now: datetime | None) -> "SqliteBackend":
        """The same data and tools, with the clock at this time. None is the time in backend.toml."""
        backend = self.original or self
        if now is None:
            return backend
        vfs = MemoryVfs(in_utc(now))
        with closing(Clone(vfs, backend.pages.copy())) as clone:
            layouts = read_layouts(clone.connection)  # a column's default may be the time
        old, new = time_statement(backend.vfs.now), time_statement(vfs.now)
        instructions = tuple(text.replace(old, new) for text in backend.instructions)
        return replace(backend, vfs=vfs, layouts=layouts, instructions=instructions, original=backend)

    def template(self, rows: Mapping[str, Sequence[Row]]) -> "SqliteTemplate":
        return SqliteTemplate(self, rows)

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if tool not in self.functions:
            return arguments
        if self.app is None:
            return self.functions[tool].as_read(arguments)
        # An app's validators may read the clock, or look for a row that only the trial had.
        with suppress(Exception), self.app.outside_a_trial(self.clone(self.pages.copy()), self.vfs.now):
            return self.functions[tool].as_read(arguments)
        return arguments

    def clone(self, pages: Pages, seed: int = 0) -> Clone:
        return Clone(self.vfs, pages, seed, foreign_keys=self.foreign_keys)

    def database(self, clone: Clone) -> Database:
        return Database(clone, self.layouts, self.vfs.now, self.id_prefixes)


class SqliteTemplate:
    """The backend's image, and the few pages that a task's rows change."""

    def __init__(self, backend: SqliteBackend, rows: Mapping[str, Sequence[Row]]) -> None:
        self.backend = backend
        self._rows = rows
        self._originals: dict[Place, list[Keyed]] = {}

    @cached_property
    def pages(self) -> Pages:
        pages = self.backend.pages.copy()
        if self._rows:
            with closing(self.backend.clone(pages)) as clone:
                add_rows(clone, self.backend.database(clone), self.backend.layouts, self._rows)
        return pages

    async def open(self, seed: int) -> "SqliteSandbox":
        return SqliteSandbox(self, seed)

    def originals(self, places: Sequence[Place]) -> dict[Place, list[Keyed]]:
        """Rows as every trial first finds them. A task's repeats write much the same rows, so these are kept."""
        found = {place: self._originals[place] for place in places if place in self._originals}
        if len(found) < len(places):
            with closing(self.backend.clone(self.pages.copy())) as clone:
                for table, locator in places:
                    found[table, locator] = self.backend.layouts[table].read(clone.connection, locator)
            if len(self._originals) + len(found) <= _REMEMBERED_PLACES:
                self._originals |= found
        return found


class SqliteSandbox(Sandbox):
    def __init__(self, template: SqliteTemplate, seed: int) -> None:
        super().__init__(template.backend.tools)
        self._template, self._backend = template, template.backend
        self._pages = template.pages.copy()
        self._clone = self._backend.clone(self._pages, seed)
        self.database = self._backend.database(self._clone)
        self._touched: dict[Place, bool] = {}  # by the call under way, and whether a row was there before it
        self._current: dict[Place, list[Keyed]] = {}  # whatever earlier calls wrote
        self._collecting: Iterator[None] = iter(())  # what is left to do to find the last call's effects
        # Changesets miss rows with a NULL key, and triggers miss what REPLACE deletes. This hook sees both.
        self._clone.connection.preupdate_hook(self._watch)
        self._in_tool = self._committed = False
        self._clone.connection.set_commit_hook(self._allow_commit)

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        tool, connection = self._backend.functions[name], self._clone.connection
        # A real transaction: a savepoint would let deferred foreign keys through.
        connection.execute("begin")
        self._in_tool = True
        try:
            with self._running_call() as running:
                if tool.blocking or (self._backend.app and needs_threads() and not iscoroutinefunction(tool.function)):
                    outcome = await anyio.to_thread.run_sync(self._invoke, tool, arguments)
                else:
                    outcome = self._invoke(tool, arguments)
                result = outcome if isinstance(outcome, ToolResult) else await _awaited(outcome, running)
            self._in_tool = False
            connection.execute("commit")
        except BaseException as error:
            self._in_tool = False
            if connection.in_transaction:
                connection.execute("rollback")
            if reason := self._refusal(error):
                raise ToolError(reason) from None
            raise
        else:
            self._committed = True
        finally:
            touched, committed = self._touched, self._committed
            self._touched, self._committed = {}, False
            if touched and committed:
                await self._collect(touched, number)
        return result

    def _running_call(self) -> AbstractContextManager[RunningCall | None]:
        if (app := self._backend.app) is None:
            return _NO_APP
        return RunningCall(self._clone, self.database.now, app.file_name, self._commit if app.database else None)

    def _invoke(self, tool: Tool, arguments: dict[str, Any]) -> "ToolResult | CoroutineType[Any, Any, Any]":
        """Checking arguments and encoding a result are part of the call, since both may run an app's code."""
        checked = tool.check(arguments)
        value = tool.function(self.database, **checked) if tool.takes_database else tool.function(**checked)
        return value if isinstance(value, CoroutineType) else result_of(value)

    def _commit(self) -> None:
        """What an app commits stands, as it would in production, even if the call goes on to fail."""
        self._in_tool = False
        self._clone.connection.execute("commit; begin")
        self._in_tool = self._committed = True

    def _refusal(self, error: BaseException) -> str | None:
        """What the agent is told, if the error is no bug."""
        if self._backend.app and self._backend.app.refuses_with(error) and not isinstance(error, SetUpError):
            return str(error) or type(error).__name__
        cause = _database_error(error)
        if isinstance(cause, _REFUSALS) or self._clone.failed_on_a_value(cause):
            return f"The database refused this: {cause}"
        if isinstance(cause, apsw.InterruptError):
            return f"The query was stopped after {STATEMENT_SECONDS:g} seconds."
        return None

    def _allow_commit(self) -> bool:
        if self._in_tool:  # what it committed would outlast a refusal, and be no effect
            raise RuntimeError("A tool must not commit: its whole call is one transaction. Remove the COMMIT.")
        return False

    def _watch(self, change: apsw.PreUpdate) -> None:
        layout = self._backend.watched.get(change.table_name)
        if layout is None or change.database_name != "main":
            return
        if not layout.by_row:
            self._touched[layout.name, None] = True
            return
        if change.opcode != apsw.SQLITE_INSERT:
            old = change.rowid if layout.rowid else layout.key_in(change.old)
            self._touched.setdefault((layout.name, old), True)
        if change.opcode != apsw.SQLITE_DELETE:
            new = change.rowid_new if layout.rowid else layout.key_in(change.new)
            self._touched.setdefault((layout.name, new), False)

    async def _collect(self, touched: dict[Place, bool], number: int) -> None:
        """Other trials take turns meanwhile, but the call's effects are all there when it ends, even if cancelled."""
        self._collecting = self._collect_in_batches(touched, number)
        try:
            for _ in self._collecting:
                await asyncio.sleep(0)
        finally:
            await self.read_state()

    def _collect_in_batches(self, touched: dict[Place, bool], number: int) -> Iterator[None]:
        """It yields between batches."""
        tables: dict[str, tuple[Indexed, Indexed]] = {}
        places = list(touched)
        for start in range(0, len(places), _BATCH_ROWS):
            if start:
                yield
            batch = places[start : start + _BATCH_ROWS]
            self._current |= self._template.originals([p for p in batch if touched[p] and p not in self._current])
            for place in batch:
                table, locator = place
                before, after = tables.setdefault(table, ({}, {}))
                if touched[place]:
                    before |= indexed(self._current[place])
                self._current[place] = self._backend.layouts[table].read(self._clone.connection, locator)
                after |= indexed(self._current[place])
        for table, (before, after) in tables.items():
            for count, effect in enumerate(diff_indexed(table, before, after, number), 1):
                self.effects.append(effect)
                if count % _BATCH_ROWS == 0:
                    yield

    async def read_state(self) -> None:
        for _ in self._collecting:
            pass

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        async with self._turn:
            return violations(self._clone, invariants)

    @contextmanager
    def states(self) -> Iterator[tuple[Database, Database]]:
        backend = self._backend
        with (
            closing(backend.clone(self._template.pages.copy())) as old,
            closing(backend.clone(self._pages.copy())) as new,
        ):
            yield backend.database(old), backend.database(new)

    async def close(self) -> None:
        await self.read_state()
        self._clone.close()


async def _awaited(value: "CoroutineType[Any, Any, Any]", call: RunningCall | None) -> ToolResult:
    try:
        result = await value  # which may be a Django query that has yet to run
        return await anyio.to_thread.run_sync(result_of, result) if call and needs_threads() else result_of(result)
    finally:
        while call and call.async_cleanups:
            await call.async_cleanups.pop()()


def _database_error(error: BaseException) -> BaseException:
    """SQLite's own error, from under the DB-API's and an ORM's. A tool's own refusal keeps its words."""
    wrapper: BaseException | None = None if isinstance(error, ToolError) else error
    while wrapper and not isinstance(wrapper, sqlite3.Error):
        wrapper = wrapper.__cause__
    return (wrapper and wrapper.__cause__) or error
