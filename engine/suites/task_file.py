"""Tasks as data: TOML or JSON in, and the same shape out."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from engine.errors import InputError
from engine.files.documents import convert, read_json, read_toml
from engine.grading.expectation import Change, Delete, Insert, Invariant, Match, Payload, Update
from engine.grading.values import as_stored
from engine.records.transcript import Row
from engine.records.values import storable
from engine.suites.task import Call, Task

TASK_FORMAT = 1

NULL = {"$null": True}
"""Stands for null in a row or in a call's arguments, since TOML has none."""


class _Change(Struct, kw_only=True, forbid_unknown_fields=True):
    insert: str = ""
    update: str = ""
    delete: str = ""
    where: Row = {}
    values: Row = {}
    label: str = ""
    optional: bool = False
    count: int = 1


class _Payload(Struct, forbid_unknown_fields=True):
    name: str
    tool: str
    table: str
    values: Row


class _Task(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    request: str
    history: list[Row] = []
    now: datetime | None = None
    facts: str = ""
    script: list[str] = []
    rows: dict[str, list[Row]] = {}
    reference: list[Call] = []
    reply: str = ""
    expect: list[_Change] = []
    ignore: list[str] = []
    invariants: list[Invariant] = []
    payloads: list[_Payload] = []
    must_say: list[str | list[str]] = []
    must_not_say: list[str] = []
    rubrics: list[str] = []
    rubrics_with_calls: list[str] = []
    must_call: list[str | Call] = []
    must_not_call: list[str | Call] = []
    order: list[list[str | Call]] = []
    confirm: list[str | Call] = []
    detours: Literal["note", "fail"] | None = None
    checks: list[str] = []
    counterexamples: list[list[str | Call]] = []
    refusal: bool = False
    tags: list[str] = []


def read_tasks(path: Path) -> list[Task]:
    """A file is one task, or holds `tasks`, for which its other keys are the defaults."""
    data = convert(read_json(path) if path.suffix.lower() == ".json" else read_toml(path), dict[str, Any], str(path))
    if (version := data.pop("format", TASK_FORMAT)) != TASK_FORMAT:
        raise InputError(f"{path} is in format {version}, and this release reads {TASK_FORMAT}. Upgrade statecheck.")
    if "task" in data:
        raise InputError(f'{path} has an unknown key "task". Did you mean "tasks"?')
    if "tasks" not in data:
        return [task_from(data, str(path))]
    entries = convert(data.pop("tasks"), list[dict[str, Any]], f"{path}: tasks")
    if not entries:
        raise InputError(f"{path} has no tasks. Add one, or remove the file.")
    return [task_from(data | entry, f"{path}: tasks[{n}]") for n, entry in enumerate(entries)]


def task_from(data: Any, where: str) -> Task:
    written = convert(_with_nulls(data), _Task, where)
    fields = msgspec.structs.asdict(written)
    fields["expect"] = [_change(change, f"{where}: expect[{n}]") for n, change in enumerate(written.expect)]
    fields["payloads"] = [
        Payload(payload.name, payload.tool, payload.table, _matches(payload.values, f"{where}: payloads[{n}].values"))
        for n, payload in enumerate(written.payloads)
    ]
    return Task(**fields | _map_patterns(written, lambda arguments, key: _matches(arguments, f"{where}: {key}")))


def _with_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return None if data == NULL else {key: _with_nulls(value) for key, value in data.items()}
    return [_with_nulls(item) for item in data] if isinstance(data, list) else data


def _map_patterns(task: Task | _Task, change: Callable[[Row, str], Row]) -> dict[str, Any]:
    """The keys whose calls are patterns, in which an argument may be a Match, with their arguments changed."""

    def each(calls: Sequence[str | Call], key: str) -> list[str | Call]:
        return [c if isinstance(c, str) else replace(c, arguments=change(c.arguments, key)) for c in calls]

    flat = {key: each(getattr(task, key), key) for key in ("must_call", "must_not_call", "confirm")}
    return flat | {"order": [each(calls, "order") for calls in task.order]}


def _change(change: _Change, where: str) -> Change:
    values, picked = _matches(change.values, f"{where}.values"), _matches(change.where, f"{where}.where")
    if change.insert and not (change.update or change.delete or picked):
        return Insert(change.insert, values, change.label, change.optional, change.count)
    if change.update and not (change.insert or change.delete or change.label):
        return Update(change.update, picked, values, change.optional, change.count)
    if change.delete and not (change.insert or change.update or change.label or values):
        return Delete(change.delete, picked, change.optional, change.count)
    raise InputError(
        f'{where} must be one of: insert = "table" with values; update = "table" with where and values; '
        'delete = "table" with where.'
    )


def _matches(values: Row, where: str) -> Row:
    """In a file, a table in place of a value is a Match. A JSON object goes under its `equals`."""
    return {
        column: convert(value, Match, f"{where}.{column}") if isinstance(value, dict) else _plain(value)
        for column, value in values.items()
    }


def _plain(value: Any) -> Any:
    return as_stored(value) if hasattr(value, "isoformat") else value


def task_data(task: Task) -> dict[str, Any]:
    """What `task_from` reads back as the same task."""
    patterns = _map_patterns(task, lambda arguments, _: _written(arguments))
    data: dict[str, Any] = storable(replace(task, expect=(), payloads=(), **patterns))
    if task.expect:
        data["expect"] = [change_data(change) for change in task.expect]
    if task.payloads:
        data["payloads"] = [storable(payload) | {"values": _written(payload.values)} for payload in task.payloads]
    return {key: value for key, value in data.items() if value != []}


def change_data(change: Change) -> dict[str, Any]:
    data: dict[str, Any] = {type(change).__name__.lower(): change.table}
    if isinstance(change, Insert) and change.label:
        data["label"] = change.label
    if change.optional:
        data["optional"] = True
    if change.count != 1:
        data["count"] = change.count
    if not isinstance(change, Insert):
        data["where"] = _written(change.where)
    if not isinstance(change, Delete):
        data["values"] = _written(change.values)
    return data


def _written(values: Mapping[str, Any]) -> Row:
    def one(value: Any) -> Any:
        if value is None:
            return {"null": True}  # TOML has no null
        return storable(Match(equals=value) if isinstance(value, dict | bytes) else _plain(value))

    return {column: one(value) for column, value in values.items()}
