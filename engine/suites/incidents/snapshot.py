"""A database as it was at an incident, and how its rows differ from a backend's."""

import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import orjson

from engine.errors import InputError, some
from engine.records.transcript import Row
from engine.records.values import storable
from engine.sandbox.layout import Layout, quoted, read_layouts
from engine.sandbox.masking import Privacy
from engine.sandbox.pages import Pages
from engine.sandbox.shadow import copy_database
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.incidents.replay import is_named_for

_FOREIGN_KEYS = """
select id, "table", "from", coalesce("to", (select name from pragma_table_info("table") where pk = seq + 1))
from pragma_foreign_key_list(?) order by id, seq"""
_UNIQUE_COLUMNS = """
select min(part.name) from pragma_index_list(?) as list, pragma_index_info(list.name) as part
where list."unique" group by list.name having count(*) = 1"""


@dataclass(frozen=True, order=True)
class Found:
    """A row of the snapshot."""

    table: str
    position: int  # its rowid, which orders the results of many queries
    identity: str
    values: Row = field(compare=False)


class _Link(NamedTuple):
    child: str
    parent: str
    columns: dict[str, str]  # the child's, each with the parent's


class Snapshot:
    def __init__(self, backend: SqliteBackend, pages: Pages, notes: list[str]) -> None:
        self.backend, self.pages, self.notes = backend, pages, notes
        self._then, self._seed = (backend.clone(each.copy()).connection for each in (pages, backend.pages))
        for connection in self._then, self._seed:
            connection.set_progress_handler(None)
        self._layouts = {layout.name: layout for layout in backend.watched.values()}
        self._links = [link for table in self._layouts for link in self._links_of(table)]
        self._parents: dict[Found, list[Found]] = {}
        self._changes: dict[Found, Row] = {}
        self.tables = self._parents_first()

    def close(self) -> None:
        self._then.close(force=True)
        self._seed.close(force=True)

    def find(self, table: str, where: Mapping[str, Any]) -> Iterator[Found]:
        return _select(self._then, self._layouts[table], *_equal_to(where))

    def with_keys(self, table: str, keys: Iterable[str | int]) -> Iterator[Found]:
        if len(key := self._layouts[table].table.key) == 1:
            yield from self._holding(table, key[0], keys)

    def known_as(self, table: str, texts: Collection[str]) -> Iterator[Found]:
        """The rows with one of these in a unique column. An email column counts, if only one row has that address."""
        unique: list[Any] = self._then.execute(_UNIQUE_COLUMNS, (table,)).fetchall()
        for column in self._layouts[table].table.columns:
            if (column,) in unique or "email" in column.lower():
                rows = list(self._holding(table, column, texts))
                counts = Counter(row.values[column] for row in rows)
                yield from (row for row in rows if counts[row.values[column]] == 1)

    def _holding(self, table: str, column: str, values: Iterable[str | int]) -> Iterator[Found]:
        condition = f"{quoted(column)} in (select value from json_each(?))"
        return _select(self._then, self._layouts[table], condition, [orjson.dumps(list(values)).decode()])

    def parents(self, row: Found) -> list[Found]:
        if row not in self._parents:
            self._parents[row] = self.referred_to(row.table, row.values)
        return self._parents[row]

    def referred_to(self, table: str, values: Row) -> list[Found]:
        return [
            parent
            for link in self._links
            if link.child == table and all(_is_id(values.get(column)) for column in link.columns)
            for parent in self.find(link.parent, {key: values[column] for column, key in link.columns.items()})
        ]

    def children(self, row: Found) -> Iterator[Iterator[Found]]:
        """The rows that refer to this one, foreign key by foreign key."""
        for link in self._links:
            if link.parent == row.table and all(_is_id(row.values.get(key)) for key in link.columns.values()):
                yield self.find(link.child, {column: row.values[key] for column, key in link.columns.items()})

    def change(self, row: Found) -> Row:
        """What a task's `rows` must say for the backend to hold this row. It is empty if the backend does already."""
        if row not in self._changes:
            if not (change := self._change(row)):
                return change  # most rows of a large table are the same, and are not worth keeping
            self._changes[row] = change
        return self._changes[row]

    def _change(self, row: Found) -> Row:
        layout = self._layouts[row.table]
        values = {column: value for column, value in row.values.items() if column not in layout.computed}
        key = {column: values[column] for column in layout.table.key}
        if seeded := next(_select(self._seed, layout, *_equal_to(key or values)), None):
            changed = {column: value for column, value in values.items() if value != seeded.values[column]}
            return storable(key | changed) if changed else {}
        table = layout.table
        stated: Row = storable(values)
        return {c: v for c, v in stated.items() if c in key or c in table.generated or v != table.defaults.get(c)}

    def _links_of(self, table: str) -> Iterable[_Link]:
        """Those that are declared, and those that a name such as order_id implies."""
        links: dict[Any, _Link] = {}
        names = {name.lower(): name for name in self._layouts}
        declared: list[Any] = self._then.execute(_FOREIGN_KEYS, (table,)).fetchall()
        for number, parent, column, key in declared:
            if (name := names.get(parent.lower())) and key:
                spellings = {each.lower(): each for each in self._layouts[name].table.columns}
                links.setdefault(number, _Link(table, name, {})).columns[column] = spellings.get(key.lower(), key)
        schema = self.backend.schema
        for column in schema[table].columns:
            if column.lower().endswith("id") and column not in schema[table].references:
                for name in self._layouts:
                    if name != table and len(schema[name].key) == 1 and is_named_for(column, name):
                        links[column] = _Link(table, name, {column: schema[name].key[0]})
        return links.values()

    def _parents_first(self) -> list[str]:
        order: list[str] = []
        while waiting := [table for table in self._layouts if table not in order]:
            blocked = {link.child for link in self._links if link.parent in waiting and link.parent != link.child}
            order += [table for table in waiting if table not in blocked] or waiting[:1]
        return order


def _is_id(value: Any) -> bool:
    return isinstance(value, str | int | bytes)


def _equal_to(where: Mapping[str, Any]) -> tuple[str, list[Any]]:
    return " and ".join(f"{quoted(column)} is ?" for column in where) or "true", list(where.values())


def _select(connection: apsw.Connection, layout: Layout, condition: str, parameters: Sequence[Any]) -> Iterator[Found]:
    rows: Iterable[Any] = connection.execute(f"{layout.select} where {condition}", parameters)
    for values in rows:
        row = dict(zip(layout.table.columns, values, strict=False))
        identity = repr([row[column] for column in layout.table.key])
        yield Found(layout.name, values[-1] if layout.rowid else 0, identity, row)


@asynccontextmanager
async def open_snapshot(path: Path, backend: SqliteBackend) -> AsyncIterator[Snapshot]:
    """The file's rows in the backend's own schema. A table or a column that the backend lacks is never read."""
    pages = backend.pages.copy()
    with tempfile.TemporaryDirectory() as scratch:
        await copy_database(path, copy := Path(scratch, "copy.db"), Privacy())
        with closing(apsw.Connection(str(copy))) as source, closing(backend.clone(pages)) as clone:
            notes = _fill(clone.connection, backend, source, path)
    with closing(Snapshot(backend, pages, notes)) as snapshot:
        yield snapshot


def _fill(target: apsw.Connection, backend: SqliteBackend, source: apsw.Connection, path: Path) -> list[str]:
    target.set_progress_handler(None)
    target.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    target.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 0)
    try:
        present = read_layouts(source)
    except apsw.Error as error:
        raise InputError(f"{path} can't be used without its application's extensions: {error}.") from None
    if present.keys().isdisjoint(backend.layouts):
        raise InputError(f'{path} has none of the tables of the backend "{backend.name}". Name a database of its app.')
    lacking = [layout.name for layout in backend.watched.values() if layout.name not in present]
    for layout in backend.watched.values():
        if layout.name in present:
            columns = [column for column in layout.table.columns if column not in layout.computed]
            shared = [column for column in columns if column in present[layout.name].table.columns]
            lacking += [f"{layout.name}.{column}" for column in columns if column not in shared]
            try:
                _copy_rows(source, target, layout.name, shared)
            except (apsw.Error, UnicodeDecodeError) as error:
                raise InputError(
                    f'{path}: the rows of {layout.name} do not fit the backend "{backend.name}": {error}. '
                    "Name a database with the backend's schema."
                ) from None
    for name, layout in backend.layouts.items():
        if not layout.watched:
            with suppress(apsw.SQLError):  # only a full-text index of another table takes this
                target.execute(f"insert into {quoted(name)} ({quoted(name)}) values ('rebuild')")
    return [f"{path} lacks {some(lacking)}, so the backend's rows and defaults are used there."] if lacking else []


def _copy_rows(source: apsw.Connection, target: apsw.Connection, table: str, columns: Sequence[str]) -> None:
    names, marks = ", ".join(map(quoted, columns)), ", ".join("?" * len(columns))
    with target:
        target.execute(f"delete from {quoted(table)}")
        rows = source.execute(f"select {names} from {quoted(table)} not indexed")
        target.executemany(f"insert into {quoted(table)} ({names}) values ({marks})", rows)
