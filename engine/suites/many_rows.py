"""Drafting one change in place of many that are alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from msgspec.structs import replace

from engine.grading.expectation import Change, Delete, Insert, Match, TableSchema
from engine.records.transcript import Effect, Row
from engine.records.values import storable
from engine.suites.protocol import Case

_FEWEST_ROWS = 3
_MOST_LISTED_VALUES = 5000

Options = dict[str, set[Any]]
"""The values that each of some columns may hold."""


async def grouped(case: Case, drafted: Sequence[tuple[Change, Effect]]) -> list[Change]:
    """Rows are grouped only under a `where` that picks out just them, so the task is no looser for it."""
    groups = defaultdict(list)
    for change, effect in drafted:
        alike = replace(change, where={}) if not isinstance(change, Insert) else change
        groups[repr(alike)].append((change, effect))
    changes: list[Change] = []
    for group in groups.values():
        first, effects = group[0][0], [effect for _, effect in group]
        if len(group) < _FEWEST_ROWS:
            changes += [change for change, _ in group]
        elif isinstance(first, Insert):
            changes.append(replace(first, count=len(group)))
        elif (where := await _where(case, effects, () if isinstance(first, Delete) else tuple(first.values))) is None:
            changes += [change for change, _ in group]
        else:
            changes.append(replace(first, where=where, count=len(group)))
    for name, table in case.backend.schema.items():
        if len(table.key) > 1:
            changes = min((_with_listed(changes, name, table.key, column) for column in table.key), key=len)
    return changes


def _with_listed(changes: Sequence[Change], table: str, key: Sequence[str], column: str) -> list[Change]:
    """Group new rows that differ only in one column of their key. No two can share a value, so each must be there."""
    groups: dict[object, list[Change]] = defaultdict(list)
    listed: dict[object, set[Any]] = defaultdict(set)
    for n, change in enumerate(changes):
        values = change.values if isinstance(change, Insert) and change.table == table else {}
        if values.keys() >= set(key) and isinstance(values[column], str | int) and change.count == 1:
            rest = repr(values | {column: None})
            groups[rest].append(change)
            listed[rest].add(values[column])
        else:
            groups[n].append(change)
    merged: list[Change] = []
    for identity, group in groups.items():
        if isinstance(first := group[0], Insert) and _FEWEST_ROWS <= len(group) <= _MOST_LISTED_VALUES:
            merged.append(replace(first, values=first.values | {column: _as_match(listed[identity])}, count=len(group)))
        else:
            merged += group
    return merged


async def _where(case: Case, effects: Sequence[Effect], changed: Sequence[str]) -> Row | None:
    table = effects[0].table
    sandbox = await case.template.open(0)
    try:
        with sandbox.states() as (before, _):
            rows = storable(before.find(table))
    except NotImplementedError:
        return None
    finally:
        await sandbox.close()
    for options in _conditions(case.backend.schema[table], effects, changed):
        if sum(_meets(row, options) for row in rows) == len(effects):
            return {column: _as_match(values) for column, values in options.items()}
    return None


def _conditions(table: TableSchema, effects: Sequence[Effect], changed: Sequence[str]) -> Iterator[Options]:
    """Conditions that all these rows met, from the plainest to the longest."""
    held: Options = {}
    for column in sorted(table.columns, key=lambda name: (name not in changed, name not in table.references)):
        values = [effect.was.get(column, effect.row.get(column)) for effect in effects]
        if all(isinstance(value, str | int | None) for value in values):
            held[column] = set(values)
    shared = {column: values for column, values in held.items() if len(values) == 1}
    yield {}
    yield from ({column: values} for column, values in shared.items())
    yield from ({a: shared[a], b: shared[b]} for a, b in combinations(shared, 2))
    yield shared
    for column in sorted(held, key=lambda name: len(held[name])):
        is_id = column in table.key or column in table.references
        if is_id and None not in held[column] and len(held[column]) <= _MOST_LISTED_VALUES:
            yield {column: held[column]}


def _meets(row: Row, options: Options) -> bool:
    return all(isinstance(row[name], str | int | None) and row[name] in values for name, values in options.items())


def _as_match(values: set[Any]) -> Any:
    return next(iter(values)) if len(values) == 1 else Match(one_of=sorted(values, key=lambda v: (str(type(v)), v)))
