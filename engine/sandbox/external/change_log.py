"""Triggers that note which rows of a SQLite file were touched, so that finding effects costs what changed.

Whole tables are compared instead if they are virtual or have a unique index on an expression, and after a DROP, ALTER
or VACUUM. Writes through a blob handle are not seen.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apsw

from engine.sandbox.layout import Layout, Locator, quoted

Place = tuple[str, Locator]

# Under SQLite's own prefix, the table can't be dropped, and code that lists an app's tables passes over it.
_LOG = "sqlite_statecheck_log"
_TRIGGER = "statecheck_log_"
# Each CREATE adds one to the schema's version and one to its objects. Any other change to it upsets the difference.
_FINGERPRINT = f"""
select (select schema_version from pragma_schema_version) - count(sql) - ?,
       count(*) filter (where sql like 'create unique%'),
       count(*) filter (where name glob '{_TRIGGER}*')
from sqlite_master"""
_DEFINITIONS = f"""
select tbl_name, sql from sqlite_master where name not glob 'sqlite_*' and name not glob '{_TRIGGER}*' order by name"""


def install(connection: apsw.Connection, layouts: Mapping[str, Layout]) -> frozenset[str]:
    """Add the log and its triggers. Gives the tables that they can't cover."""
    width = max(len(layout.table.key) for layout in layouts.values()) or 1
    connection.execute(
        f"begin; pragma writable_schema = on; create table {_LOG} (name, {_key_columns(width)});"
        f"pragma writable_schema = off; insert into {_LOG} (name) values ('')"
    )
    uncovered = set()
    for layout in layouts.values():
        if (layout.watched, layout.by_row) == (layout.name, True) and not _has_unique_expression(connection, layout):
            connection.execute("".join(_triggers(connection, layout)))
        elif layout.watched:
            uncovered.add(layout.name)
    connection.execute("commit")
    return frozenset(uncovered)


def _key_columns(count: int) -> str:
    return ", ".join(f"key{n}" for n in range(count))


def _unique_indexes(connection: apsw.Connection, layout: Layout) -> list[list[Any]]:
    """The columns of each, with their collations. An expression has no name."""
    names = connection.execute('select name from pragma_index_list(?) where "unique"', (layout.name,)).fetchall()
    return [connection.execute("select name, coll from pragma_index_xinfo(?) where key", n).fetchall() for n in names]


def _has_unique_expression(connection: apsw.Connection, layout: Layout) -> bool:
    return any(name is None or name in layout.computed for i in _unique_indexes(connection, layout) for name, _ in i)


def _triggers(connection: apsw.Connection, layout: Layout) -> Iterator[str]:
    table, name = quoted(layout.name), "'" + layout.name.replace("'", "''") + "'"
    locator = [layout.rowid] if layout.rowid else list(map(quoted, layout.table.key))

    def note(row: str, source: str = "") -> str:
        values = ", ".join(f"{row}.{column}" for column in locator)
        return f"insert into {_LOG} (name, {_key_columns(len(locator))}) select {name}, {values} {source};"

    # REPLACE fires no delete trigger, so the rows that a new one may displace are noted beforehand.
    displaced = "".join(
        note("other", f"from {table} as other where {_same_values(index)}")
        for index in _unique_indexes(connection, layout)
    )
    bodies = {
        "before insert": displaced,
        "before update": displaced,
        "after insert": note("new"),
        "after update": note("old") + note("new"),
        "after delete": note("old"),
    }
    for event, body in bodies.items():
        if body:
            yield f"create trigger {quoted(f'{_TRIGGER}{event} {layout.name}')} {event} on {table} begin {body} end;"


def _same_values(index: Sequence[Any]) -> str:
    return " and ".join(f"other.{quoted(c)} = new.{quoted(c)} collate {quoted(collation)}" for c, collation in index)


def read_definitions(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """The SQL that made each table or view, with that of its own indexes and triggers."""
    definitions: dict[str, list[str]] = {}
    for table, sql in connection.execute(_DEFINITIONS):
        definitions.setdefault(table, []).append(sql)
    return definitions


class LogReader:
    """It never writes, so it never waits for a client that is in a transaction."""

    def __init__(self, connection: sqlite3.Connection, layouts: Mapping[str, Layout]) -> None:
        self._layouts = layouts
        self.overwrites = 0  # how often the engine has replaced the file's pages, which raises the schema's version
        self._fingerprint = connection.execute(_FINGERPRINT, (0,)).fetchone()
        self._last = connection.execute(f"select rowid, * from {_LOG}").fetchone()

    def touched(self, connection: sqlite3.Connection) -> list[Place] | None:
        """Since it was last asked. None if the log may have missed something, as it would a DROP or a VACUUM."""
        if connection.execute(_FINGERPRINT, (self.overwrites,)).fetchone() != self._fingerprint:
            return None
        entries = connection.execute(f"select rowid, * from {_LOG} where rowid = 1 or rowid >= ?", self._last[:1])
        unread = sorted(entries)
        if self._last not in unread[:2] or unread[0][1] != "":  # a client has cleared it
            return None
        seen, self._last = self._last[0], unread[-1]
        return list(dict.fromkeys(self._place(name, key) for number, name, *key in unread if number > seen))

    def _place(self, table: str, key: Sequence[Any]) -> Place:
        layout = self._layouts[table]
        return table, key[0] if layout.rowid else tuple(key[: len(layout.table.key)])
