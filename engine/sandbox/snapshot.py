"""Effects from the rows before and the rows after."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import orjson

from engine.grading.effects import between
from engine.grading.expectation import Schema
from engine.records.transcript import Effect, Row
from engine.records.values import storable

Keyed = tuple[Row, Row]
"""A row's key, and the row."""

Indexed = dict[str, Keyed]
Snapshot = Mapping[str, Sequence[Row]]


def diff_keyed(table: str, before: Iterable[Keyed], after: Iterable[Keyed], call: int = 0) -> Iterator[Effect]:
    """Rows are matched by key. The inserts and updates come first, and then the deletes."""
    return diff_indexed(table, indexed(before), indexed(after), call)


def indexed(rows: Iterable[Keyed]) -> Indexed:
    return {repr(key): (key, row) for key, row in rows}


def diff_indexed(table: str, old: Indexed, new: Indexed, call: int) -> Iterator[Effect]:
    """It uses up `old`."""
    for identity, (key, row) in new.items():
        _, old_row = old.pop(identity, (key, None))
        if effect := between(table, key, old_row, row, call):
            yield effect
    for key, row in old.values():
        yield Effect(table, "delete", key, row, call=call)


def diff(schema: Schema, before: Snapshot, after: Snapshot, call: int = 0) -> list[Effect]:
    """In a table with no key, a changed row is one removed and one added."""
    effects: list[Effect] = []
    for name, table in schema.items():
        if before.get(name) == after.get(name):
            continue
        old, new = storable(list(before.get(name, ()))), storable(list(after.get(name, ())))
        if table.key:
            effects += diff_keyed(name, _keyed(old, table.key), _keyed(new, table.key), call)
        else:
            old, new = Counter(map(_canonical, old)), Counter(map(_canonical, new))
            effects += (Effect(name, "delete", {}, orjson.loads(row), call=call) for row in (old - new).elements())
            effects += (Effect(name, "insert", {}, orjson.loads(row), call=call) for row in (new - old).elements())
    return effects


def _keyed(rows: Iterable[Row], key: Sequence[str]) -> list[Keyed]:
    return [({column: row.get(column) for column in key}, row) for row in rows]


def _canonical(row: Row) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_SORT_KEYS)
