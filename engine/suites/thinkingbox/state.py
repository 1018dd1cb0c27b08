"""A trial's own copy of upstream's tables, and what each call does to them.

In the nine tables that have no `id`, a row is known by its position. Effects leave out null columns, and sort lists of
text.
"""

import copy
from collections.abc import Mapping
from typing import Any

from engine.records.transcript import Effect, Row
from engine.records.values import storable
from engine.sandbox.snapshot import Keyed, diff_keyed

Tables = Mapping[type, list[Any]]
"""As upstream stores them: a pydantic class, and its instances in order of creation."""

POSITION = "position"
"""The key of a row in a table with no `id`, whose order upstream compares."""

_ByKey = dict[tuple[str, Any], Row]


class TrialTables:
    """Stands in for the dict of upstream's database, copying each table from the template when it is first read.

    Tools change rows in place, so any table that a call reads may have been written.
    """

    def __init__(self, template: Tables, names: Mapping[type, str]) -> None:
        self._template = template
        self._names = names
        self._tables: dict[type, list[Any]] = {}
        self._seen: dict[type, list[Row]] = {}
        self._touched: dict[type, None] = {}

    def get(self, model: type, default: list[Any]) -> list[Any]:
        if model not in self._names:
            return default
        if model not in self._tables:
            self._tables[model] = rows = [_copy(row) for row in self._template.get(model, ())]
            self._seen[model] = _dump(rows)
        self._touched[model] = None
        return self._tables[model]

    def __setitem__(self, model: type, rows: list[Any]) -> None:
        self.get(model, [])
        self._tables[model] = rows

    def effects(self, call: int) -> list[Effect]:
        """What has changed since this was last asked."""
        effects: list[Effect] = []
        for model in self._touched:
            if (rows := _dump(self._tables[model])) != self._seen[model]:
                old, new = _by_key(self._seen[model]), _by_key(rows)
                effects += diff_keyed(self._names[model], _rows_not_in(old, new), _rows_not_in(new, old), call)
                self._seen[model] = rows
        self._touched.clear()
        return effects


def _copy(row: Any) -> Any:
    """As good as a deep copy, and several times faster."""
    row = row.__copy__()
    fields = vars(row)
    for name, value in fields.items():
        if type(value) in (list, dict, set) or hasattr(value, "__pydantic_fields_set__"):
            fields[name] = copy.deepcopy(value)
    return row


def _dump(rows: list[Any]) -> list[Row]:
    return [row.model_dump(mode="json", warnings=False) for row in rows]


def _by_key(rows: list[Row]) -> _ByKey:
    return {("id", row["id"]) if "id" in row else (POSITION, place): row for place, row in enumerate(rows, 1)}


def _rows_not_in(rows: _ByKey, others: _ByKey) -> list[Keyed]:
    return [(dict([key]), _stored(row)) for key, row in rows.items() if others.get(key) != row]


def _stored(row: Row) -> Row:
    """Nulls are left out, as tickets have dozens."""
    return {column: _value(value) for column, value in row.items() if value is not None}


def _value(value: Any) -> Any:
    if type(value) is list and all(type(item) is str for item in value):
        value = sorted(value)  # as upstream does before comparing
    elif type(value) is int and value.bit_length() > 63:
        value = str(value)  # pydantic's integers are unbounded, and orjson's are not
    return storable(value)
