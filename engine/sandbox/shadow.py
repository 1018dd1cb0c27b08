"""A shadow copy of a user's SQLite database, less the tables and values that must not leave their machine.

The copy is rebuilt, so nothing lingers in free pages or full-text indexes. An FTS table that keeps no text is emptied.
"""

import re
import sqlite3
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import aiosqlite
from msgspec import Struct

from engine.errors import InputError
from engine.sandbox.image import MAX_DATABASE_BYTES
from engine.sandbox.layout import quoted
from engine.sandbox.masking import SAMPLE_SIZE, ColumnName, Masking, Privacy, Relations, known_name, named, writes_to

_LOCK_SECONDS = 10
_FTS = re.compile(r"\busing\s+fts[345]\b", re.IGNORECASE)
_CONTENT = re.compile(r"""[(,]\s*content\s*=\s*(?:'([^']*)'|"([^"]*)"|\[([^]]*)]|`([^`]*)`|(\w*))""", re.IGNORECASE)


class CopyChanges(Struct):
    """How the copy differs from the original."""

    notes: list[str] = []
    foreign_keys: bool = True  # whether they can still be enforced


async def copy_database(source: Path, target: Path, privacy: Privacy) -> CopyChanges:
    """Write `target`, which must not exist. The source is only read."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            async with aiosqlite.connect(Path(scratch, "copy.db"), isolation_level=None, cached_statements=0) as db:
                await _back_up(source, db)
                await db.executescript("pragma journal_mode = off; pragma synchronous = off; pragma foreign_keys = off")
                withholds = privacy.exclude or privacy.mask
                changes = await _Scrubber(db, source).run(privacy) if withholds else CopyChanges()
                # A fresh file has none of the free pages and slack in which old values linger.
                await db.execute("vacuum into ?", (str(target.resolve()),))
        except sqlite3.Error as error:
            raise InputError(f"{source} can't be copied: {error}.") from None
    if target.stat().st_size > MAX_DATABASE_BYTES:
        target.unlink()
        raise InputError(
            f"{source} is over the limit of {MAX_DATABASE_BYTES >> 30} GiB. Leave tables out with --exclude."
        )
    return changes


async def _back_up(source: Path, copy: aiosqlite.Connection) -> None:
    source = source.resolve()
    try:
        if not source.is_file():
            raise InputError(f"{source} is not a file. Give the path of a SQLite database.")
        # Closing a file drops this process's locks on it, so the header is read before SQLite takes any.
        with source.open("rb") as file:
            header = file.read(20)
    except OSError as error:
        raise InputError(f"{source} can't be read: {error.strerror}.") from None
    if not header:
        raise InputError(f"{source} is empty. Have its application create its tables first.")
    if not header.startswith(b"SQLite format 3\0"):
        raise InputError(f"{source} is not a SQLite database. A SQL dump goes in a backend's folder, as schema.sql.")
    log, written = Path(f"{source}-wal"), source.stat().st_mtime_ns
    if header[18:19] == b"\2" and not log.exists():
        # Nobody has it open. Even a read-only connection would leave -wal and -shm files beside it.
        await _read(f"{source.as_uri()}?immutable=1", copy)
        if not log.exists() and source.stat().st_mtime_ns == written:
            return
    await _read(f"{source.as_uri()}?mode=ro", copy)


async def _read(uri: str, copy: aiosqlite.Connection) -> None:
    async with aiosqlite.connect(uri, uri=True, timeout=_LOCK_SECONDS, isolation_level=None) as original:
        # A backup would wait for a lock for ever. A read gives up, and then holds one state for the backup.
        await original.execute("begin")
        await original.execute_fetchall("select count(*) from sqlite_master")
        await original.backup(copy)


class _Scrubber:
    def __init__(self, db: aiosqlite.Connection, source: Path) -> None:
        self._db, self._source = db, source
        self._changes = CopyChanges()

    async def run(self, privacy: Privacy) -> CopyChanges:
        tables = await self._tables()
        excluded = {known_name(name, tables, "table", str(self._source)) for name in privacy.exclude}
        # Triggers would copy old values about while the masking runs.
        triggers = await self._rows(
            "select name, tbl_name, sql from sqlite_master where type = 'trigger' order by rowid"
        )
        for name, _, _ in triggers:
            await self._rows(f"drop trigger {quoted(name)}")
        masking = Masking(privacy, await self._relations(tables, triggers), str(self._source))
        private = {column: await self._distinct(*column) for column in masking.masked}
        samples = {column: await self._distinct(*column, limit=SAMPLE_SIZE) for column in masking.possible_copies}
        private |= {column: await self._distinct(*column) for column in masking.mask_copies(private, samples)}
        masking.learn(private, widths={})
        await self._exclude(excluded, triggers)
        if masking.masked:
            await self._mask(masking)
        await self._reindex()
        for name, table, sql in triggers:
            await self._restore(name, table, sql)
        return self._changes

    async def _rows(self, sql: str, *parameters: Any) -> list[Any]:
        return list(await self._db.execute_fetchall(sql, parameters))

    async def _distinct(self, table: str, column: str, limit: int = -1) -> set[Any]:
        rows = await self._rows(f"select distinct {quoted(column)} collate binary from {quoted(table)} limit {limit}")
        return {value for (value,) in rows}

    async def _tables(self) -> dict[str, str]:
        """The SQL of each table, leaving out SQLite's own and those that store virtual tables."""
        sql = (
            "select name, sql from sqlite_master join pragma_table_list as listed using (name)"
            " where listed.type in ('table', 'virtual') and sqlite_master.type = 'table' and name not glob 'sqlite_*'"
        )
        return dict(await self._rows(sql))

    async def _writable(self, table: str) -> list[str]:
        return [name for (name,) in await self._rows("select name from pragma_table_xinfo(?) where not hidden", table)]

    async def _relations(self, tables: dict[str, str], triggers: list[Any]) -> Relations:
        stored = [table for table, sql in tables.items() if _content(sql) is None]
        return Relations(
            columns=[(table, column) for table in stored for column in await self._writable(table)],
            links=await self._links(tables),
            triggers=[(named(table, tables) or table, sql) for _, table, sql in triggers],
        )

    async def _links(self, tables: Collection[str]) -> list[tuple[ColumnName, ColumnName]]:
        links = []
        sql = 'select "from", "table", "to", seq from pragma_foreign_key_list(?)'
        for table in tables:
            for column, parent, key, place in await self._rows(sql, table):
                lookup = (
                    "select name from pragma_table_info(?) where name = ?2 collate nocase or (?2 is null and pk = ?3)"
                )
                found = await self._rows(lookup, parent, key, place + 1)
                links += [((table, column), (named(parent, tables) or parent, name)) for (name,) in found]
        return links

    async def _exclude(self, excluded: set[str], triggers: list[Any]) -> None:
        tables = await self._tables()
        feeding = " ".join(sql for _, table, sql in triggers if named(table, excluded))
        for table, sql in tables.items():
            fed = writes_to(feeding, table)
            if table in excluded or (fed and _FTS.search(sql)):
                await self._drop("table", table, asked=table in excluded)
            elif fed:
                self._note(f"Triggers on an excluded table wrote to {table}, which is kept. Exclude it too if need be.")
        for (view,) in await self._rows("select name from sqlite_master where type = 'view'"):
            if await self._lacks_table(f"select * from {quoted(view)}"):
                await self._drop("view", view)
        for table, sql in (await self._tables()).items():
            if (content := _content(sql)) and await self._lacks_table(f"select * from {quoted(content)}"):
                await self._drop("table", table)
                await self._exclude(set(), [])  # a view may read the index
                break
        for table in await self._tables():
            for (parent,) in await self._rows('select distinct "table" from pragma_foreign_key_list(?)', table):
                if named(parent, excluded):
                    self._changes.foreign_keys = False
                    self._note(f"{table} refers to the excluded {parent}, so foreign keys are off in backend.toml.")

    async def _drop(self, kind: str, name: str, *, asked: bool = False) -> None:
        await self._rows(f"drop {kind} {quoted(name)}")
        self._note(f"Left out the {kind} {name}{'' if asked else ', which depends on an excluded table'}.")

    async def _lacks_table(self, sql: str) -> bool:
        try:
            await self._rows(f"explain {sql}")
        except sqlite3.OperationalError as error:
            return "no such table" in str(error)
        return False

    async def _mask(self, masking: Masking) -> None:
        await self._db.create_function("hide", 3, lambda table, column, value: masking.hide((table, column), value))
        await self._db.create_function("visit", 3, lambda table, column, value: masking.visit((table, column), value))
        for table, sql in (await self._tables()).items():
            if _content(sql) is not None:
                continue
            for column in await self._writable(table):
                name = quoted(column)
                update = (
                    f"update or abort {quoted(table)} set {name} = hide(?1, ?2, {name}) where visit(?1, ?2, {name})"
                )
                try:
                    await self._rows(update, table, column)
                except sqlite3.Error as error:
                    raise masking.refusal(f"{table}.{column}", str(error)) from None
        self._changes.notes += masking.notes(await self._tables())
        if await self._rows("select 1 from sqlite_master where name = 'sqlite_sequence'"):
            for table in {table for table, _ in masking.masked}:  # its last key may be a private value
                await self._rows("delete from sqlite_sequence where name = ?", table)

    async def _reindex(self) -> None:
        """Full-text indexes and the planner's samples keep values that their tables no longer hold."""
        for table, sql in (await self._tables()).items():
            if _content(sql) == "":
                await self._db.executescript(f"drop table {quoted(table)}; {sql}")
                self._note(f"Emptied the full-text index {table}, which has no content to be rebuilt from.")
            elif _FTS.search(sql):
                await self._rows(f"insert into {quoted(table)} ({quoted(table)}) values ('rebuild')")
        for (table,) in await self._rows("select name from sqlite_master where name glob 'sqlite_stat[234]'"):
            await self._rows(f"drop table {table}")

    async def _restore(self, name: str, table: str, sql: str) -> None:
        if await self._lacks_table(f"select * from {quoted(table)}"):
            return
        await self._rows(sql)
        changes = ", ".join(f"{quoted(column)} = null" for column in await self._writable(table))
        on = quoted(table)
        for write in (f"insert into {on} default values", f"delete from {on}", f"update {on} set {changes}"):
            if await self._lacks_table(write):
                await self._drop("trigger", name)
                return

    def _note(self, note: str) -> None:
        self._changes.notes.append(note)


def _content(sql: str) -> str | None:
    """The table that a full-text index reads; "" if it keeps no text; None if it holds its own, or is no index."""
    found = _CONTENT.search(sql) if _FTS.search(sql) else None
    return "".join(found.groups("")) if found else None
