"""The tables of a SQLite database: what grading needs to know of each, and how to read its rows."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apsw

from engine.grading.expectation import TableSchema
from engine.records.transcript import Row
from engine.records.values import storable
from engine.sandbox.snapshot import Keyed

Locator = int | tuple[Any, ...] | None
"""A rowid; the key of a WITHOUT ROWID row; or None for the whole table."""

_INFINITIES = (float("inf"), float("-inf"))
_LINKS = """
select "from", coalesce((select name from sqlite_schema where name = "table" collate nocase), "table")
from pragma_foreign_key_list(?)"""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Layout:
    name: str
    table: TableSchema
    types: dict[str, str]  # as declared
    rowid: str | None  # a name for the rowid that no column has taken
    key_places: tuple[int, ...]
    computed: frozenset[str]  # generated columns, which can't be written
    defaulted: frozenset[str]
    watched: str | None  # the table whose changes stand for this one's; None for a mere index of another table
    by_row: bool  # whether a change there says which row changed here
    select: str
    select_one: str

    def read(self, connection: apsw.Connection, locator: Locator = None) -> list[Keyed]:
        if locator is None:
            return [self._keyed(values) for values in connection.execute(self.select)]
        found = connection.execute(self.select_one, locator if isinstance(locator, tuple) else (locator,))
        return [self._keyed(values) for values in found]

    def unreadable(self, connection: apsw.Connection) -> str | None:
        """A column that holds text which is not UTF-8."""
        if _decodes(connection, self.select):
            return None
        queries = {column: f"select {quoted(column)} from {quoted(self.name)}" for column in self.table.columns}
        return next(column for column, sql in queries.items() if not _decodes(connection, sql))

    def key_in(self, values: Any) -> tuple[Any, ...]:
        return tuple(values[place] for place in self.key_places)

    def _keyed(self, values: Sequence[Any]) -> Keyed:
        row: Row = dict(zip(self.table.columns, values, strict=False))
        for value in values:
            if type(value) is bytes or (type(value) is float and value in _INFINITIES):
                row = storable(row)
                break
        key = {column: row[column] for column in self.table.key}
        if self.rowid and (not key or None in key.values()):
            key["rowid"] = values[-1]
        return key, row


def _decodes(connection: apsw.Connection, sql: str) -> bool:
    try:
        deque(connection.execute(sql), maxlen=0)
    except UnicodeDecodeError:
        return False
    return True


def read_layouts(connection: apsw.Connection) -> dict[str, Layout]:
    sql = (
        "select name, type, wr from pragma_table_list where schema = 'main' and name not like 'sqlite\\_%' escape '\\'"
    )
    listed: list[Any] = sorted(connection.execute(sql))
    shadows = {name for name, kind, _ in listed if kind == "shadow"}
    return {
        name: _layout(connection, name, bool(without_rowid), shadows if kind == "virtual" else None)
        for name, kind, without_rowid in listed
        if kind in ("table", "virtual")
    }


def _layout(connection: apsw.Connection, name: str, without_rowid: bool, shadows: set[str] | None) -> Layout:
    sql = "select name, type, dflt_value, pk, hidden from pragma_table_xinfo(?) where hidden != 1"
    described: list[Any] = list(connection.execute(sql, (name,)))
    columns = tuple(column for column, *_ in described)
    key = tuple(column for column, _, _, rank, _ in sorted(described, key=lambda column: column[3]) if rank)
    computed = frozenset(column for column, *_, hidden in described if hidden)
    defaults = {column: default for column, _, default, _, _ in described if default is not None}
    random = {column for column, default in defaults.items() if "random" in default.lower() and default[0] != "'"}
    links: list[Any] = list(connection.execute(_LINKS, (name,)))
    surrogate = set(key) - dict(links).keys() if len(key) == 1 else set()
    table = TableSchema(
        columns,
        key,
        {column: _evaluate(connection, default) for column, default in defaults.items() if column not in random},
        computed | random | surrogate,
        dict(links),
        computed,
    )
    taken = {column.lower() for column in columns}
    rowid = None if without_rowid else next((n for n in ("rowid", "_rowid_", "oid") if n not in taken), None)
    select = f"select {', '.join([*map(quoted, columns), *filter(None, [rowid])])} from {quoted(name)}"
    # The preupdate hook can't show a row that has generated columns, and so not its key either.
    watched: str | None = name
    by_row = bool(rowid or (without_rowid and not computed))
    if shadows is not None:
        watched = next((shadow for shadow in (f"{name}_content", f"{name}_node") if shadow in shadows), None)
        by_row = watched == f"{name}_content"
    return Layout(
        name=name,
        table=table,
        types={column: declared for column, declared, *_ in described},
        rowid=rowid,
        key_places=tuple(map(columns.index, key)),
        computed=computed,
        defaulted=frozenset(defaults),
        watched=watched,
        by_row=by_row,
        select=select,
        select_one=f"{select} where " + (f"{rowid} = ?" if rowid else " and ".join(f"{quoted(c)} = ?" for c in key)),
    )


def _evaluate(connection: apsw.Connection, default: str) -> Any:
    try:
        return storable(connection.execute(f"select {default}").get)
    except apsw.SQLError:  # a bare or double-quoted word, which SQLite takes as text
        return default.strip('"')
