"""What can be found wrong with a task without running it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from msgspec import UNSET

from engine.errors import InputError, suggest
from engine.grading.expectation import Change, Delete, Insert, Invariant, Match, Schema, Update
from engine.records.transcript import Row
from engine.records.values import storable
from engine.sandbox import invariants
from engine.sandbox.protocol import Backend
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.task import Task

MAX_CHANGES = 500


def lint_backend(backend: Backend, where: str) -> None:
    names = [invariant.name for invariant in backend.invariants]
    for problem in (*_ignored(backend.ignore, backend.schema), *_distinct("invariants", names)):
        raise InputError(f"{where}: {problem}")
    _check_invariants(backend, backend.invariants, where)


def lint_data(backend: Backend) -> None:
    """This reads every row, so only `validate` asks for it."""
    if not isinstance(backend, SqliteBackend):
        return
    with closing(backend.clone(backend.pages.copy())) as clone:
        clone.connection.set_progress_handler(None)
        for layout in backend.watched.values():
            if column := layout.unreadable(clone.connection):
                raise InputError(
                    f'The backend "{backend.name}": {layout.name}.{column} holds text that is not UTF-8, which no '
                    "tool can read. Convert it, or cast it to a BLOB."
                )


def lint_task(task: Task, backend: Backend, where: str, *, drafting: bool = False) -> None:
    """Raise InputError for the first problem. A task whose effects are being drafted may lack checks."""
    for problem in _problems(task, backend):
        raise InputError(f"{where}: {problem}")
    _check_invariants(backend, task.invariants, where)
    if not (drafting or task.must_say or task.payloads or any(not change.optional for change in task.expect)):
        raise InputError(
            f"{where}: an agent that does nothing would pass. "
            + (
                "A refusal needs positive evidence: add must_say, or expect the record that declining leaves."
                if task.refusal
                else "Add expect (`statecheck draft` writes it from the reference calls) or must_say."
            )
        )


def _problems(task: Task, backend: Backend) -> Iterator[str]:
    schema = backend.schema
    if not task.request.strip():
        yield "request is empty."
    if len(task.expect) > MAX_CHANGES:
        yield f"expect has {len(task.expect)} changes, and the limit is {MAX_CHANGES}. Split the task."
        return
    for table, rows in task.rows.items():
        yield from _known(f"rows.{table}", table, {column for row in rows for column in row}, schema)
        for n, row in enumerate(rows):
            yield from _unstorable(f"rows.{table}[{n}]", row)
    for n, call in enumerate(task.reference):
        yield from _tool(f"reference[{n}]", call.tool, backend)
        yield from _unstorable(f"reference[{n}]", call.arguments)
    labels = [change.label for change in task.expect if isinstance(change, Insert) and change.label]
    for n, change in enumerate(task.expect):
        yield from _change(f"expect[{n}]", change, schema, labels)
    for n, payload in enumerate(task.payloads):
        yield from _tool(f"payloads[{n}]", payload.tool, backend)
        yield from _known(f"payloads[{n}]", payload.table, payload.values, schema)
        yield from _matches(f"payloads[{n}]", payload.values)
        if not payload.values:
            yield f"payloads[{n}] checks no values."
    yield from _ignored(task.ignore, schema)
    statements = [option for item in task.must_say for option in ([item] if isinstance(item, str) else item or [""])]
    targets = [f"{change.table} {change.where}" for change in task.expect if not isinstance(change, Insert)]
    yield from _distinct("expect (labels)", labels)
    yield from _distinct("expect (rows)", targets)
    yield from _distinct(
        "invariants and payloads",
        [c.name for c in (*backend.invariants, *task.invariants)] + [c.name for c in task.payloads],
    )
    yield from _distinct("must_say and must_not_say", [*statements, *task.must_not_say])
    yield from _distinct("rubrics", task.rubrics)


def _change(place: str, change: Change, schema: Schema, labels: Sequence[str]) -> Iterator[str]:
    where = {} if isinstance(change, Insert) else change.where
    values = {} if isinstance(change, Delete) else change.values
    yield from _known(place, change.table, (where.keys() - {"rowid"}) | values.keys(), schema)
    yield from _matches(f"{place}.where", where)
    yield from _matches(place, values, labels)
    if isinstance(change, Insert) and change.label and len(schema[change.table].key) > 1:
        yield f"{place} has a label, but the key of {change.table} has several columns. State their values instead."
    if not isinstance(change, Insert) and not where:
        yield f"{place} needs `where`, to say which row."
    if isinstance(change, Update) and not values:
        yield f"{place} needs `values`, to say what the row must hold."


def _matches(place: str, values: Row, labels: Sequence[str] | None = None) -> Iterator[str]:
    for column, value in values.items():
        if not isinstance(value, Match):
            yield from _unstorable(place, {column: value})
            continue
        parts = [None if value.equals is UNSET else value.equals, value.at_least, value.at_most, *value.one_of]
        yield from _unstorable(place, {column: parts})
        if value in (Match(), Match(ordered=True)) or not all(part.strip() for part in (*value.contains, *value.omits)):
            yield f"{place}: the match for {column} checks nothing. To accept any value, say any = true."
        elif value.ref is not None and labels is None:
            yield f"{place}: {column} has a ref, which only the values of an expected change may have."
        elif value.ref is not None and labels is not None and value.ref not in labels:
            yield f'{place}: {column} refers to "{value.ref}", which labels no insert. {suggest(value.ref, labels)}'


def _unstorable(place: str, values: Row) -> Iterator[str]:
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


def _known(place: str, table: str, columns: Iterable[str], schema: Schema) -> Iterator[str]:
    if table not in schema:
        yield f'{place} names an unknown table "{table}". {suggest(table, schema)}'
        return
    for column in sorted(set(columns).difference(schema[table].columns)):
        yield f'{place} names an unknown column "{column}" of {table}. {suggest(column, schema[table].columns)}'


def _tool(place: str, name: str, backend: Backend) -> Iterator[str]:
    if name not in backend.tools:
        yield f'{place} names an unknown tool "{name}". {suggest(name, backend.tools)}'


def _ignored(ignore: Iterable[str], schema: Schema) -> Iterator[str]:
    if ignore:
        known = {f"{t}.{column}" for name, table in schema.items() for column in table.columns for t in (name, "*")}
        for entry in sorted(set(ignore) - known - schema.keys()):
            yield f'ignore names "{entry}", which is no table or column. {suggest(entry, known.union(schema))}'


def _distinct(place: str, entries: Iterable[str]) -> Iterator[str]:
    seen = set()
    for entry in entries:
        if not entry.strip():
            yield f"{place} has an empty entry."
        elif entry in seen:
            yield f'{place} has "{entry}" twice. Remove one, or tell them apart.'
        seen.add(entry)


def _check_invariants(backend: Backend, rules: Sequence[Invariant], where: str) -> None:
    if not rules:
        return
    if not isinstance(backend, SqliteBackend):
        raise InputError(f"{where}: invariants are SQLite queries, and this backend is not SQLite. Remove them.")
    with closing(backend.clone(backend.pages.copy())) as clone:
        for rule in rules:
            invariants.check(clone, rule, where)
