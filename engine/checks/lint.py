"""Mistakes that several kinds of check can be written with. Each function yields a sentence for each one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UNSET

from engine.errors import suggest
from engine.grading.expectation import Match, Schema
from engine.records.transcript import Row
from engine.records.values import storable
from engine.sandbox.protocol import Backend


def bad_matches(place: str, values: Row, labels: Sequence[str] | None = None) -> Iterator[str]:
    for column, value in values.items():
        if not isinstance(value, Match):
            yield from unstorable(place, {column: value})
            continue
        parts = [None if value.equals is UNSET else value.equals, value.at_least, value.at_most, *value.one_of]
        yield from unstorable(place, {column: parts})
        if value in (Match(), Match(ordered=True)) or not all(part.strip() for part in (*value.contains, *value.omits)):
            yield f"{place}: the match for {column} checks nothing. To accept any value, say any = true."
        elif value.ref is not None and labels is None:
            yield f"{place}: {column} has a ref, which only the values of an expected change may have."
        elif value.ref is not None and labels is not None and value.ref not in labels:
            yield f'{place}: {column} refers to "{value.ref}", which labels no insert. {suggest(value.ref, labels)}'


def unstorable(place: str, values: Row) -> Iterator[str]:
    for name, value in values.items():
        if type(value) not in (str, int) and (odd := _oddity(value)):
            yield f"{place}: {name} holds {odd}, where a plain value is needed."


def _oddity(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return next(filter(None, map(_oddity, value.values() if isinstance(value, dict) else value)), "")
    if isinstance(value, Match):
        return "a Match"
    try:
        return "nan" if storable(value) == {"$float": "nan"} else ""
    except TypeError:
        return f"a Python {type(value).__name__}"


def unknown_columns(place: str, table: str, columns: Iterable[str], schema: Schema) -> Iterator[str]:
    if table not in schema:
        yield f'{place} names an unknown table "{table}". {suggest(table, schema)}'
        return
    for column in sorted(set(columns).difference(schema[table].columns)):
        yield f'{place} names an unknown column "{column}" of {table}. {suggest(column, schema[table].columns)}'


def unknown_tool_name(place: str, name: str, backend: Backend) -> Iterator[str]:
    if name not in backend.tools:
        yield f'{place} names an unknown tool "{name}". {suggest(name, backend.tools)}'


def unknown_ignores(ignore: Iterable[str], schema: Schema) -> Iterator[str]:
    if ignore:
        known = {f"{t}.{column}" for name, table in schema.items() for column in table.columns for t in (name, "*")}
        for entry in sorted(set(ignore) - known - schema.keys()):
            yield f'ignore names "{entry}", which is no table or column. {suggest(entry, known.union(schema))}'


def repeated(place: str, entries: Iterable[str]) -> Iterator[str]:
    seen = set()
    for entry in entries:
        if not entry.strip():
            yield f"{place} has an empty entry."
        elif entry in seen:
            yield f'{place} has "{entry}" twice. Remove one, or tell them apart.'
        seen.add(entry)
