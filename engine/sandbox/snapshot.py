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

Snapshot = Mapping[str, Sequence[Row]]


def diff_keyed(table: str, before: Iterable[Keyed], after: Iterable[Keyed], call: int = 0) -> Iterator[Effect]:
    old = {repr(key): (key, row) for key, row in before}
    for identity, (key, row) in {repr(key): (key, row) for key, row in after}.items():
        if effect := between(table, key, old.pop(identity, (key, None))[1], row, call):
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
            old, new = (
                [({column: row.get(column) for column in table.key}, row) for row in rows] for rows in (old, new)
            )
            effects += diff_keyed(name, old, new, call)
        else:
            old, new = (Counter(map(_canonical, rows)) for rows in (old, new))
            effects += (Effect(name, "delete", {}, orjson.loads(row), call=call) for row in (old - new).elements())
            effects += (Effect(name, "insert", {}, orjson.loads(row), call=call) for row in (new - old).elements())
    return effects


def _canonical(row: Row) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_SORT_KEYS)
