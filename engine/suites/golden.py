"""A published benchmark expects exactly the state that a task's golden calls leave."""

from collections.abc import Iterator, Sequence
from typing import Any

from engine.grading.effects import net
from engine.grading.expectation import Change, Delete, Expectation, Insert, Match, Update
from engine.records.transcript import Effect
from engine.sandbox.protocol import Backend


def golden_expectation(backend: Backend, effects: Sequence[Effect]) -> Expectation:
    changes = tuple(_changes(net(effects), backend.ignore))
    return Expectation(schema=backend.schema, changes=changes, ignore=backend.ignore, exact=True)


def _changes(effects: list[Effect], ignore: frozenset[str]) -> Iterator[Change]:
    for effect in effects:
        table = effect.table
        written = effect.was if effect.op == "update" else effect.row
        values = {column: _exactly(effect.row.get(column)) for column in written if f"{table}.{column}" not in ignore}
        if effect.op == "insert":
            yield Insert(table, effect.key | values)
        elif effect.op == "delete":
            yield Delete(table, effect.key)
        elif values:
            yield Update(table, effect.key, values)


def _exactly(value: Any) -> Match:
    """A hash forgives nothing: not a rounding error, nor JSON text that is spelled another way."""
    return Match(equals=value, ordered=True)
