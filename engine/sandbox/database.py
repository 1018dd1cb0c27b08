"""A trial's clone, as its tools see it."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any

from engine.errors import ToolError, suggest
from engine.records.transcript import Row
from engine.sandbox.layout import Layout, quoted
from engine.sandbox.pages import Clone

FIRST_ID = 9001


class Database:
    """Rows are plain dicts. A key is the primary key's value, or a tuple where it has several columns."""

    __slots__ = ("_clone", "_id_prefixes", "_layouts", "now")

    def __init__(
        self, clone: Clone, layouts: Mapping[str, Layout], now: datetime, id_prefixes: Mapping[str, str]
    ) -> None:
        self._clone, self._layouts, self._id_prefixes = clone, layouts, id_prefixes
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
        """Add a row and return it. A text key that is left out is the first free one of PREFIX-9001, -9002, …"""
        if (prefix := self._id_prefixes.get(table)) is not None:
            (column,) = self._layouts[table].table.key
            if column not in values:
                ids = (f"{prefix}-{n}" for n in count(FIRST_ID))
                values[column] = next(id_ for id_ in ids if not self.find(table, **{column: id_}))
        columns = self._layout(table).table.columns
        (row,) = self._clone.execute(_insert(table, tuple(values)), tuple(values.values()))
        return dict(zip(columns, row, strict=True))

    def update(self, table: str, key: Any, /, **values: Any) -> Row:
        """Change the row with this key and return it."""
        where = self._key(table, key)
        sql, parameters = _update(table, tuple(values), tuple(where)), (*values.values(), *where.values())
        if values and (rows := self._clone.execute(sql, parameters).fetchall()):
            return dict(zip(self._layouts[table].table.columns, rows[0], strict=True))
        return self.get(table, key)

    def delete(self, table: str, key: Any, /) -> Row:
        """Remove the row with this key and return it."""
        row, where = self.get(table, key), self._key(table, key)
        self._clone.execute(f"delete from {quoted(table)}{_where(tuple(where))}", tuple(where.values()))
        return row

    def query(self, sql: str, /, *parameters: Any) -> list[Row]:
        """Run any statement, with `?` for each parameter, and return its rows."""
        cursor = self._clone.execute(sql, parameters)
        if (first := next(cursor, None)) is None:
            return []
        columns = [name for name, _ in cursor.get_description()]
        return [dict(zip(columns, values, strict=True)) for values in (first, *cursor)]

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
    return f"update {quoted(table)} set {', '.join(f'{quoted(c)} = ?' for c in columns)}{_where(where)} returning *"
