"""A trial's clone, as its tools see it."""

import sqlite3
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from engine.errors import ToolError, suggest
from engine.records.transcript import Row
from engine.sandbox.dbapi import Connection
from engine.sandbox.layout import Layout, quoted
from engine.sandbox.pages import Clone
from engine.sandbox.running_call import running_call

FIRST_ID = 9001


class Database:
    """Rows are plain dicts. A key is the primary key's value, or a tuple where it has several columns."""

    __slots__ = ("_clone", "_id_prefixes", "_last_ids", "_layouts", "now")

    def __init__(
        self, clone: Clone, layouts: Mapping[str, Layout], now: datetime, id_prefixes: Mapping[str, str]
    ) -> None:
        self._clone, self._layouts, self._id_prefixes = clone, layouts, id_prefixes
        self._last_ids: dict[str, int] = {}
        self.now = now
        """The backend's frozen time, in UTC."""

    def get(self, table: str, key: Any, /) -> Row:
        """The row with this key. If there is none, the agent is told so."""
        if rows := self.find(table, **self._key(table, key)):
            return rows[0]
        raise ToolError(f"No row of {table} has the key {key!r}.")

    def find(self, table: str, /, **where: Any) -> list[Row]:
        """The rows that hold all these values."""
        columns = self._layout(table).table.columns
        found = self._clone.execute(_select(table, tuple(where)), tuple(where.values()))
        return [dict(zip(columns, values, strict=True)) for values in found]

    def insert(self, table: str, /, **values: Any) -> Row:
        """Add a row and return it. A text key that is left out is the next free one of PREFIX-9001, -9002, …"""
        layout = self._layout(table)
        if table in self._id_prefixes and (column := layout.table.key[0]) not in values:
            values[column] = self._new_id(table, column)
        if rows := self._clone.execute(_insert(table, tuple(values)), tuple(values.values())).fetchall():
            return dict(zip(layout.table.columns, rows[0], strict=True))
        raise ToolError(f"The database did not add this row to {table}: a constraint or a trigger dropped it.")

    def _new_id(self, table: str, column: str) -> str:
        def taken(number: int) -> bool:
            return bool(self.find(table, **{column: f"{self._id_prefixes[table]}-{number}"}))

        # The last id is free again if its call was undone, and then others may be too.
        last = self._last_ids.get(table)
        number = last + 1 if last and taken(last) else FIRST_ID
        while taken(number):
            number += 1
        self._last_ids[table] = number
        return f"{self._id_prefixes[table]}-{number}"

    def update(self, table: str, key: Any, /, **values: Any) -> Row:
        """Change the row with this key and return it."""
        where = self._key(table, key)
        layout, sql = self._layouts[table], _update(table, tuple(values), tuple(where))
        if layout.watched == table:  # a virtual table can't return what it updates
            sql += " returning *"
        if values and (rows := self._clone.execute(sql, (*values.values(), *where.values())).fetchall()):
            return dict(zip(layout.table.columns, rows[0], strict=True))
        return self.get(table, key)

    def delete(self, table: str, key: Any, /) -> Row:
        """Remove the row with this key and return it."""
        row, where = self.get(table, key), self._key(table, key)
        self._clone.execute(f"delete from {quoted(table)}{_where(tuple(where))}", tuple(where.values()))
        return row

    def query(self, sql: str, /, *parameters: Any) -> list[Row]:
        """Run a statement, with `?` for each parameter, and return its rows."""
        cursor = self._clone.execute_any(sql, parameters)
        if (first := next(cursor, None)) is None:
            return []
        columns = [name for name, _ in cursor.get_description()]
        return [dict(zip(columns, values, strict=True)) for values in (first, *cursor)]

    def connection(self) -> sqlite3.Connection:
        """A new DB-API connection to the clone of whichever trial uses it, so it may be kept in a module or a pool."""
        if running_call() is None:
            raise RuntimeError("Only a tool can connect. Write `db.connection()`, or add [app] to backend.toml.")
        return Connection()

    def _layout(self, table: str) -> Layout:
        if table not in self._layouts:
            raise LookupError(f'There is no table "{table}". {suggest(table, self._layouts)}')
        return self._layouts[table]

    def _key(self, table: str, key: Any) -> Row:
        columns = self._layout(table).table.key or ("rowid",)
        return dict(zip(columns, key if isinstance(key, tuple) else (key,), strict=True))


def _where(columns: tuple[str, ...]) -> str:
    # Backticks, because SQLite would take a misspelt name in double quotes as text and quietly match nothing.
    return " where " + " and ".join(f"`{name.replace('`', '``')}` is ?" for name in columns) if columns else ""


@lru_cache(maxsize=1024)
def _select(table: str, where: tuple[str, ...]) -> str:
    return f"select * from {quoted(table)}{_where(where)}"


@lru_cache(maxsize=1024)
def _insert(table: str, columns: tuple[str, ...]) -> str:
    values = f"({', '.join(map(quoted, columns))}) values ({', '.join('?' * len(columns))})"
    return f"insert into {quoted(table)} {values if columns else 'default values'} returning *"


@lru_cache(maxsize=1024)
def _update(table: str, columns: tuple[str, ...], where: tuple[str, ...]) -> str:
    return f"update {quoted(table)} set {', '.join(f'{quoted(c)} = ?' for c in columns)}{_where(where)}"
