"""A SQLite file for each trial.

The file is only ever opened with the standard library's sqlite3, as an agent in this process would open it: two
copies of SQLite in one process can't see each other's locks. Whatever needs a clone gets one of the file's contents.

Its URL is sqlite:/// and then its path. A killed engine leaves its statecheck-trial-* folders in the temporary folder.
"""

import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio.to_thread
import apsw

from engine.errors import ToolError
from engine.grading.effects import after, net
from engine.grading.expectation import Invariant
from engine.records.transcript import Effect
from engine.records.trial import Finding
from engine.records.values import derive_seed, digest
from engine.sandbox import invariants
from engine.sandbox.database import Database
from engine.sandbox.external import change_log
from engine.sandbox.external.backend import ExternalBackend
from engine.sandbox.external.change_log import LogReader, Place, read_definitions
from engine.sandbox.external.definitions import definition_effects
from engine.sandbox.external.protocol import SQLITE_URL, Rows
from engine.sandbox.image import decoded, without_wal
from engine.sandbox.layout import Layout, quoted
from engine.sandbox.pages import Clone, MemoryVfs, Pages
from engine.sandbox.protocol import DEFINITION, Backend
from engine.sandbox.running_call import RunningCall
from engine.sandbox.snapshot import Keyed, diff_keyed
from engine.sandbox.sqlite import SqliteBackend, SqliteTemplate

_LOCK_SECONDS = 10.0


class _Start:
    """A task's first state, with the log installed."""

    def __init__(self, template: SqliteTemplate) -> None:
        self.template, self.pages = template, template.pages.copy()
        with closing(template.backend.clone(self.pages)) as clone:
            self.uncovered = change_log.install(clone.connection, template.backend.layouts)


class SqliteFiles:
    def __init__(self, data: SqliteBackend) -> None:
        self.data, self.schema, self.digest = data, data.schema, data.digest
        self.system_digest = data.parts.system
        self._starts: dict[str, _Start] = {}

    def start_of(self, rows: Rows) -> _Start:
        key = digest(rows)
        if key not in self._starts:
            self._starts[key] = _Start(self.data.template(rows))
        return self._starts[key]

    async def open(self, rows: Rows, seed: int) -> "SqliteFile":
        database = SqliteFile(self)
        await database.reset(rows, seed)
        return database

    def check_invariant(self, invariant: Invariant, where: str) -> None:
        with closing(self.data.clone(self.data.pages.copy())) as clone:
            invariants.check(clone, invariant, where)


def sqlite_data(backend: Backend) -> SqliteBackend | None:
    """The backend's data, if SQLite holds it."""
    if isinstance(backend, ExternalBackend) and isinstance(backend.source, SqliteFiles):
        return backend.source.data
    return backend if isinstance(backend, SqliteBackend) else None


class SqliteFile:
    def __init__(self, source: SqliteFiles) -> None:
        self._source, self._data = source, source.data
        self._folder = tempfile.TemporaryDirectory(prefix="statecheck-trial-", ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "trial.db")
        self.url = f"{SQLITE_URL}{self._path}"

    async def reset(self, rows: Rows, seed: int) -> None:
        self._start, self._seed = self._source.start_of(rows), seed
        await anyio.to_thread.run_sync(self._begin, self._start.pages)
        self._read_whole = set(self._start.uncovered)
        self._current: dict[Place, list[Keyed]] = {}  # as last read
        self._effects: list[Effect] = []

    def _begin(self, pages: Pages) -> None:
        if not self._path.exists():
            _save(pages, self._path)
        else:
            with self._connect() as connection:
                self._overwrite(connection, pages)
        with self._connect() as connection:
            self._log, self._definitions = LogReader(connection, self._data.layouts), read_definitions(connection)

    def _connect(self, lock_seconds: float = _LOCK_SECONDS) -> "closing[Any]":
        """Each use has a connection of its own, so that a client is free to change the journal mode."""
        uri = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, uri=True, timeout=lock_seconds, isolation_level=None)
        connection.text_factory = lambda text: text.decode(errors="backslashreplace")  # a client may store any bytes
        return closing(connection)

    def _overwrite(self, connection: sqlite3.Connection, pages: Pages) -> None:
        """Through SQLite, so that connected clients see the new contents."""
        copy = self._path.with_name("next.db")
        _save(pages, copy)
        connection.execute("pragma synchronous = off")
        with closing(sqlite3.connect(copy)) as contents:
            contents.backup(connection, progress=_give_up_if_locked)
        copy.unlink()

    async def effects(self, call: int) -> list[Effect]:
        defined = self._definitions
        now, self._definitions = await anyio.to_thread.run_sync(self._read_touched)
        before = self._current | self._start.template.originals([p for p in now if p not in self._current])
        tables: dict[str, tuple[list[Keyed], list[Keyed]]] = {}
        for place, rows in now.items():
            table, locator = place
            if locator is None and place not in self._current:
                before[place] = self._with_effects(table, before[place])
            old, new = tables.setdefault(table, ([], []))
            old += before[place]
            new += rows
        found = [effect for table, (old, new) in tables.items() for effect in diff_keyed(table, old, new, call)]
        self._current |= now
        self._effects += found
        return definition_effects(defined, self._definitions, call) + found

    def _read_touched(self) -> tuple[dict[Place, list[Keyed]], dict[str, list[str]]]:
        """The rows that may have changed, and the definitions. A table that has lost a column counts as empty."""
        layouts = self._data.layouts
        with self._connect() as connection:
            connection.execute("begin")
            if (touched := self._log.touched(connection)) is None:
                self._read_whole = {name for name, layout in layouts.items() if layout.watched}
            places = [place for place in touched or () if place[0] not in self._read_whole]
            places += [(table, None) for table in sorted(self._read_whole)]
            gone = {table for table in self._read_whole if not _has_columns(connection, layouts[table])}
            rows = {(t, at): [] if t in gone else layouts[t].read(connection, at) for t, at in places}
            return rows, read_definitions(connection)

    async def is_being_written(self) -> bool:
        with self._connect(lock_seconds=0) as connection:
            try:
                connection.execute("begin immediate")
            except sqlite3.OperationalError:
                return True
        return False

    def _with_effects(self, table: str, first: Sequence[Keyed]) -> list[Keyed]:
        """A whole table as it was last known, when only some of its rows have been read so far."""
        rows = {repr(key): (key, row) for key, row in first}
        for effect in self._effects:
            if effect.table == table:
                rows.pop(repr(effect.key), None)
                if row := after(effect):
                    rows[repr(effect.key)] = effect.key, row
        return list(rows.values())

    def _contents(self) -> Pages:
        with self._connect() as connection:
            connection.executescript("begin; select count(*) from sqlite_master")
            return _pages_of(connection)

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """The function works on a clone, with its frozen clock, and what it commits replaces the file's contents."""
        data = replace(self._data, vfs=MemoryVfs(self._data.vfs.now))  # one can't be shared between threads
        self._seed = derive_seed(self._seed)
        with self._connect() as connection:
            connection.execute("begin immediate")
            pages, version = _pages_of(connection), _data_version(connection)
            with closing(data.clone(pages, self._seed)) as clone:
                try:
                    clone.connection.execute("begin")
                    with RunningCall(clone, data.vfs.now) if data.app else nullcontext():
                        yield data.database(clone)
                    clone.connection.execute("commit")
                except apsw.Error as error:
                    if isinstance(error, apsw.ConstraintError | apsw.AuthError) or clone.failed_on_a_value(error):
                        raise ToolError(f"The database refused this: {error}") from None
                    raise
            connection.execute("rollback")
            if pages.written:
                self._overwrite(connection, pages)
                self._log.overwrites += 1
                if _data_version(connection) != version:
                    raise RuntimeError("Another client wrote to the database just as a call to tools.py did.")

    async def violations(self, rules: Sequence[Invariant]) -> list[Finding]:
        if not rules:
            return []
        with closing(self._data.clone(await anyio.to_thread.run_sync(self._contents))) as clone:
            return invariants.violations(clone, rules)

    @contextmanager
    def states(self) -> Iterator[tuple[Database, Database]]:
        data = self._data
        with closing(data.clone(self._start.pages.copy())) as old, closing(data.clone(self._contents())) as new:
            yield data.database(old), data.database(new)

    async def restore(self, effects: Sequence[Effect]) -> None:
        pages = self._start.pages.copy()
        with closing(self._data.clone(pages)) as clone:
            _write_effects(clone, self._data.layouts, [e for e in net(effects) if DEFINITION not in e.row])
        await anyio.to_thread.run_sync(self._begin, pages)

    async def close(self) -> None:
        self._folder.cleanup()


def _has_columns(connection: sqlite3.Connection, layout: Layout) -> bool:
    present = {name for (name,) in connection.execute("select name from pragma_table_xinfo(?)", (layout.name,))}
    return present.issuperset(layout.table.columns)


def _write_effects(clone: Clone, layouts: Mapping[str, Layout], effects: Sequence[Effect]) -> None:
    clone.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    clone.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 0)
    with clone.connection:
        for effect in effects:  # every old row goes first, since two may have swapped a unique value
            where = " and ".join(f"{quoted(column)} is ?" for column in effect.key)
            clone.execute(f"delete from {quoted(effect.table)} where {where}", [*map(decoded, effect.key.values())])
        for effect in effects:
            if effect.op != "delete":
                layout = layouts[effect.table]
                row = {c: effect.row.get(c) for c in layout.table.columns if c not in layout.computed} | effect.key
                values = f"({', '.join(map(quoted, row))}) values ({', '.join('?' * len(row))})"
                clone.execute(f"insert into {quoted(effect.table)} {values}", [*map(decoded, row.values())])


def _save(pages: Pages, path: Path) -> None:
    with path.open("wb") as file:
        file.write(pages.image)
        for offset, page in pages.written.items():
            file.seek(offset)
            file.write(page)
        file.truncate(pages.size)


def _pages_of(connection: sqlite3.Connection) -> Pages:
    return Pages(without_wal(connection.serialize()))


def _data_version(connection: sqlite3.Connection) -> int:
    """It changes when another connection commits."""
    return int(connection.execute("pragma data_version").fetchone()[0])


def _give_up_if_locked(status: int, remaining: int, total: int) -> None:
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError(f"a client has kept the database locked for {_LOCK_SECONDS:g} seconds")
