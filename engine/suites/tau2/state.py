"""A trial's own copy of upstream's databases, and what each call does to them.

A database is a pydantic object, and each of its fields is a table. In an effect, nested values become columns such as
`address.zip` and `items[0].price`, so that a finding can name the very field.
"""

import copy
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

import msgspec

from engine.records.transcript import Effect, Row
from engine.records.values import storable

KEY = "key"
"""The name of every table's key in an effect."""

PHONE = "phone"
"""The table for telecom's second database, whose two fields are its rows."""

_Dump = dict[str, dict[str, Any]]  # each table's rows, by key

_IMMUTABLE = frozenset({str, int, float, bool, date, datetime, type(None)})
_exact = msgspec.json.Encoder(enc_hook=str, order="sorted").encode


def identical(one: Any, other: Any) -> bool:
    """As upstream's hash has it: the order of a list matters, and 3 is not 3.0."""
    return _exact(one) == _exact(other)


class SharedTables:
    """Large tables, each a dict. Trials share the rows, and a writing tool gets a copy of each that it fetches."""

    def __init__(self, database: Any) -> None:
        # Banking wraps each dict in an object.
        self._places = {
            name: (database, name) if isinstance(table, dict) else (table, "data")
            for name, table in vars(database).items()
        }

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def copies(self) -> dict[int, Any]:
        """The parts that are slow for `deepcopy`, already copied, in the form of its memo."""
        tables = [getattr(*place) for place in self._places.values()]
        return {id(rows): dict(rows) for rows in tables}

    def row(self, table: str, key: str) -> Row | None:
        return _columns(_plain(getattr(*self._places[table]).get(key)))

    @contextmanager
    def writing(self, effects: list[Effect], call: int) -> Iterator[None]:
        views = {name: _CopyOnFetch(getattr(*place)) for name, place in self._places.items()}
        for name, (holder, field) in self._places.items():
            vars(holder)[field] = views[name]
        try:
            yield
        finally:
            for name, (holder, field) in self._places.items():
                vars(holder)[field] = rows = views[name].rows
                for key, old in views[name].former.items():
                    effects += _effects(name, key, _plain(old), _plain(rows.get(key)), call)


class _CopyOnFetch(MutableMapping[str, Any]):
    def __init__(self, rows: dict[str, Any]) -> None:
        self.rows = rows
        self.former: dict[str, Any] = {}  # the rows that may have changed, as they were; None for a new one

    def __getitem__(self, key: str) -> Any:
        if key not in self.former:
            self.former[key] = self.rows[key]
            self.rows[key] = _copied(self.rows[key])
        return self.rows[key]

    def __setitem__(self, key: str, row: Any) -> None:
        self.former.setdefault(key, self.rows.get(key))
        self.rows[key] = row

    def __delitem__(self, key: str) -> None:
        self.former.setdefault(key, self.rows.pop(key))

    def __contains__(self, key: object) -> bool:
        return key in self.rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


class CopiedTables:
    """Telecom's two small databases, which each trial copies whole. The company's tables are lists."""

    def __init__(self, company: Any, phone: Any) -> None:
        self._company, self._phone = company, phone
        self._seen: _Dump = {}

    @property
    def names(self) -> list[str]:
        return [*vars(self._company), PHONE]

    def copies(self) -> dict[int, Any]:
        self._seen = self._seen or self._dump()
        shared = {id(self._seen): self._seen}  # it is replaced, and never changed
        return shared | {id(database): _copied(database) for database in (self._company, self._phone)}

    def row(self, table: str, key: str) -> Row | None:
        return _columns(self._dump()[table].get(key))

    @contextmanager
    def writing(self, effects: list[Effect], call: int) -> Iterator[None]:
        before = self._seen or self._dump()
        try:
            yield
        finally:
            after = {PHONE: _plain(self._phone)}
            changes = _table_effects(before, after, call)
            # Most writes are to the device alone. Only the user's tools make those, and they can't reach the company.
            if [effect.key[KEY] for effect in changes] != ["device"]:
                company = self._company_tables()
                changes = _table_effects(before, company, call) + changes
                after |= company
            self._seen = before | after
            effects += changes

    def _dump(self) -> _Dump:
        return self._company_tables() | {PHONE: _plain(self._phone)}

    def _company_tables(self) -> _Dump:
        """A row's first field is its id."""
        return {name: {next(iter(row.values())): row for row in rows} for name, rows in _plain(self._company).items()}


Tables = SharedTables | CopiedTables


def _copied(value: Any) -> Any:
    """As good as a deep copy, and several times faster."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) in _IMMUTABLE else _copied(item) for key, item in value.items()}
    if kind is list:
        return [_copied(item) for item in value]
    if "__pydantic_serializer__" in vars(kind):
        value = copy.copy(value)
        vars(value).update(_copied(vars(value)))
    return value


def _plain(row: Any) -> Any:
    return row if row is None or type(row) is dict else row.model_dump(warnings=False)


def _table_effects(before: _Dump, after: _Dump, call: int) -> list[Effect]:
    effects = []
    for name, rows in after.items():
        if not identical(rows, before[name]):
            for key in before[name] | rows:
                effects += _effects(name, key, before[name].get(key), rows.get(key), call)
    return effects


def _effects(table: str, key: str, old: Any, new: Any, call: int) -> list[Effect]:
    """One, or none if the row is as it was."""
    if identical(old, new):
        return []
    before, after, place = _columns(old) or {}, _columns(new) or {}, {KEY: storable(key)}
    if old is None:
        return [Effect(table, "insert", place, after, call=call)]
    if new is None:
        return [Effect(table, "delete", place, before, call=call)]
    return [Effect(table, "update", place, after, {name: before.get(name) for name in unlike(before, after)}, call)]


def unlike(one: Row, other: Row) -> list[str]:
    """The columns in which two rows differ, counting a null as unlike no value at all."""
    names = [name for name in one | other if repr(one.get(name, ...)) != repr(other.get(name, ...))]
    # An empty list or dict is a column only until it has items, and then their columns say it all.
    return [name for name in names if not any(each.startswith((f"{name}[", f"{name}.")) for each in names)]


def _columns(row: dict[str, Any] | None) -> Row | None:
    if row is None:
        return None
    columns: Row = {}
    for name, value in row.items():
        _flatten(str(name), value, columns)
    return columns


def _flatten(name: str, value: Any, columns: Row) -> None:
    if type(value) is dict and value:
        for key, item in value.items():
            _flatten(f"{name}.{key}", item, columns)
    elif type(value) is list and any(type(item) in (dict, list) for item in value):
        for place, item in enumerate(value):
            _flatten(f"{name}[{place}]", item, columns)
    else:
        columns[name] = storable(value)
