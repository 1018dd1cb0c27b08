"""Filling a template: a database file, a schema or dump, seed files, and a task's rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from engine.errors import InputError, ToolError, suggest
from engine.files.cells import SeedOptions
from engine.files.seeds import SUFFIXES, read_rows
from engine.files.text import read_text
from engine.grading.values import show
from engine.records.transcript import Row
from engine.records.values import digest
from engine.sandbox.database import Database
from engine.sandbox.layout import Layout, quoted, read_layouts
from engine.sandbox.pages import Clone, MemoryVfs, Pages
from engine.terminal import warn

MAX_DATABASE_BYTES = 2 << 30
MAX_SQL_BYTES = 512 << 20
_PG_DUMP = re.compile(r"^(-- PostgreSQL database dump|SET statement_timeout = |SELECT pg_catalog\.)", re.MULTILINE)
_OUR_PRAGMAS = ("journal_mode", "locking_mode", "temp_store", "foreign_keys", "page_size")


def read_database(path: Path) -> bytes:
    """A closed database file's image."""
    try:
        if path.stat().st_size > MAX_DATABASE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_DATABASE_BYTES >> 30} GiB. Leave out some tables.")
        journal = path.with_name(f"{path.name}-wal")
        if journal.exists() and journal.stat().st_size:
            raise InputError(
                f"{path} has changes that are still in {journal.name}. Close the program that has it open."
            )
        image = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    if image and not image.startswith(b"SQLite format 3\0"):
        raise InputError(f"{path} is not a SQLite database. For a SQL dump, name the file schema.sql.")
    return without_wal(image)


def without_wal(image: bytes) -> bytes:
    """Two bytes of the header mark WAL mode, which would need files beside this one."""
    return image[:18] + b"\1\1" + image[20:] if image[18:19] == b"\2" else image


def build(folder: Path, image: bytes, vfs: MemoryVfs, options: SeedOptions) -> tuple[Pages, dict[str, Layout], str]:
    """Run schema.sql and load seed/ over an image. Gives the result, its tables, and a hash of those files."""
    pages, schema = Pages(image), folder / "schema.sql"
    sql = read_text(schema, limit=MAX_SQL_BYTES) if schema.exists() else ""
    try:
        if sql:
            with closing(Clone(vfs, pages, foreign_keys=False)) as clone:
                _run_script(clone.connection, sql, schema)
        # A dump writes virtual tables straight into the schema, where only a new connection finds them.
        with closing(Clone(vfs, pages, foreign_keys=False)) as clone:
            clone.connection.set_progress_handler(None)
            layouts = read_layouts(clone.connection)
            seeds = _seed(clone, Database(clone, layouts, vfs.now, {}), layouts, folder / "seed", options)
    except apsw.Error as error:
        raise InputError(f"{folder}: its database can't be opened: {error}") from None
    if not layouts:
        raise InputError(f"{folder} has no tables. Add a schema.sql or a database.db.")
    return pages.flattened(), layouts, digest(sql, seeds)


def _run_script(connection: apsw.Connection, sql: str, path: Path) -> None:
    running = done = 0  # where the statement under way starts, and where it ends

    def authorize(action: int, subject: str | None, setting: str | None, *_: Any) -> int:
        is_ours = action == apsw.SQLITE_PRAGMA and setting is not None and (subject or "").lower() in _OUR_PRAGMAS
        return apsw.SQLITE_IGNORE if is_ours else apsw.SQLITE_OK

    def advance(cursor: apsw.Cursor, statement: str, _: Any) -> bool:
        nonlocal done, running
        running, done = done, done + len(statement)
        return True

    connection.set_progress_handler(None)
    connection.authorizer, connection.exec_trace = authorize, advance
    try:
        connection.execute(sql, can_cache=False).fetchall()
        if connection.in_transaction:
            connection.execute("commit")
    except (apsw.Error, ValueError) as error:
        if _PG_DUMP.search(sql):
            raise InputError(
                f"{path} was written by pg_dump, and this backend is SQLite. To run it on PostgreSQL, add "
                '[postgres] to backend.toml, with a test server as url = "postgresql://user@host/postgres".'
            ) from None
        start = running if isinstance(error, apsw.ConstraintError) else done
        line = sql.count("\n", 0, len(sql) - len(sql[start:].lstrip())) + 1
        raise InputError(f"{path}, in the statement from line {line}: {error}. It must be SQLite's SQL.") from None


def _seed(clone: Clone, db: Database, layouts: Mapping[str, Layout], folder: Path, options: SeedOptions) -> list[str]:
    seeded = seed_files(folder, layouts)
    digests = []
    clone.execute("begin")
    for table, path in seeded.items():
        rows = read_rows(path, layouts[table].types, options)
        digests.append(digest(table, rows))
        _insert_seed(db, layouts[table], rows, path)
    clone.execute("commit")
    for table, path in seeded.items():
        if problem := _broken_reference(clone, table):
            raise InputError(f"{path}: {problem}")
    return digests


def seed_files(folder: Path, known: Collection[str]) -> dict[str, Path]:
    """The file that fills each table, in the order of their names."""
    tables = {name.casefold(): name for name in known}
    seeded: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.~]*"), key=lambda path: path.name.casefold()):
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path} is a workbook. Save each sheet as CSV, named for its table.")
        if path.suffix.lower() not in SUFFIXES:
            continue
        if (table := tables.get(path.stem.casefold())) is None:
            raise InputError(f"{path} is named for no table. {suggest(path.stem, known)}")
        if seeded.setdefault(table, path) != path:
            raise InputError(f"{path} and {seeded[table].name} both fill {table}. Keep one.")
    return seeded


def _insert_seed(db: Database, layout: Layout, rows: list[Row], path: Path) -> None:
    altered: set[str] = set()
    for number, row in enumerate(rows, 1):
        writable = {name: value for name, value in row.items() if name not in layout.computed}
        try:
            stored = db.insert(layout.name, **writable)
        except (apsw.Error, OverflowError, ToolError) as error:
            raise InputError(f"{path}, record {number}: {str(error).rstrip('.')}.") from None
        # SQLite makes a number of "007" under any type that it does not know as text, such as STRING or UUID.
        for name, value in row.items():
            if stored[name] != value and value is not None and name not in altered and str(stored[name]) != value:
                altered.add(name)
                warn(
                    f'{path}, record {number}, column "{name}": SQLite stores {show(value)} as {show(stored[name])}. '
                    "To keep it, make the column a plain TEXT column."
                )


def add_rows(clone: Clone, db: Database, layouts: Mapping[str, Layout], rows: Mapping[str, Sequence[Row]]) -> None:
    """Add a task's rows, in any order of tables. A row whose key is taken changes the row that has it."""
    clone.execute("begin; pragma defer_foreign_keys = on")
    for table, table_rows in rows.items():
        key = layouts[table].table.key
        for number, given in enumerate(table_rows):
            try:
                row = {column: decoded(value) for column, value in given.items()}
                where = {column: row[column] for column in key if column in row}
                if key and len(where) == len(key) and db.find(table, **where):
                    db.update(table, tuple(where.values()), **{c: v for c, v in row.items() if c not in where})
                else:
                    db.insert(table, **row)
            except (apsw.Error, OverflowError, ToolError, ValueError) as error:
                raise InputError(f"rows.{table}[{number}] can't be added: {str(error).rstrip('.')}.") from None
    try:
        clone.execute("commit")
    except apsw.ConstraintError as error:
        problem = next(filter(None, (_broken_reference(clone, table) for table in rows)), error)
        raise InputError(f"its rows can't be added: {problem}") from None


def decoded(value: Any) -> Any:
    """SQLite's own value for a BLOB or an infinity, which records and task files spell as objects."""
    if isinstance(value, dict) and value.keys() == {"$float"}:
        return float(str(value["$float"]))
    return bytes.fromhex(str(value["$blob"])) if isinstance(value, dict) and value.keys() == {"$blob"} else value


def _broken_reference(clone: Clone, table: str) -> str:
    sql = (
        'select broken.rowid, parent, "from" from pragma_foreign_key_check(?1) as broken'
        " join pragma_foreign_key_list(?1) as link on link.id = fkid limit 1"
    )
    for rowid, parent, column in clone.execute(sql, (table,)).fetchall():
        lookup = f"select {quoted(str(column))} from {quoted(table)} where rowid = ?"
        value = "a value" if rowid is None else repr(clone.execute(lookup, (rowid,)).get)
        return f"{table}.{column!s} holds {value}, which no row of {parent!s} has. Add that row, or correct the value."
    return ""
