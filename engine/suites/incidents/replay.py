"""Making an incident's calls again, and finding where they come out differently.

A new row seldom gets the id that it had in production. That is not counted as a difference, and the calls that follow
are given the id that the row has here.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from msgspec import Struct
from msgspec.structs import replace

from engine.files.documents import MAX_DEPTH, is_deeper_than
from engine.grading.expectation import Schema
from engine.records.transcript import Effect
from engine.records.values import storable
from engine.sandbox.protocol import Sandbox, Template, ToolResult
from engine.suites.history import Step

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

WORD = re.compile(r"\w+(?:[-.@]\w+)*")
ABSENT = object()


class NewId(NamedTuple):
    table: str
    logged: Any
    replayed: Any


class Made(Struct):
    """A call with its result, and its effects if they are known."""

    step: Step
    effects: list[Effect] | None = None
    differences: dict[Place, tuple[Any, Any]] = {}  # from the call that it repeats: the value there, and the one here
    new_ids: list[NewId] = []


async def replay(template: Template, schema: Schema, originals: Sequence[Made]) -> list[Made]:
    calls: list[Made] = []
    new_ids: list[NewId] = []
    sandbox = await template.open(0)
    try:
        for number, original in enumerate(originals, 1):
            step = replace(original.step, arguments=_with_new_ids(original.step.arguments, "", new_ids, schema))
            result = await _call(sandbox, step, number)
            effects = [effect for effect in sandbox.effects if effect.call == number]
            made = Made(replace(step, result=result.text, fails=result.error), effects)
            differences = _differences(original, made)
            made.new_ids = list(_new_ids(differences, effects, schema))
            new_ids += made.new_ids
            made.differences = {place: pair for place, pair in differences.items() if not _is_renaming(pair, new_ids)}
            calls.append(made)
    finally:
        await sandbox.close()
    return calls


async def _call(sandbox: Sandbox, step: Step, number: int) -> ToolResult:
    try:
        return await sandbox.call(step.call.as_written(number))
    except (Exception, SystemExit) as bug:  # a tool may count on a row that has been left out
        return ToolResult.failure(f"{type(bug).__name__}: {bug}")


def _differences(original: Made, made: Made) -> dict[Place, tuple[Any, Any]]:
    old, new = {}, {}
    if original.step.result is not None and not _is_same_refusal(original.step, made.step):
        old["result"], new["result"] = parsed(original.step.result), parsed(made.step.result or "")
    if original.effects is not None:
        old["effects"], new["effects"] = storable(original.effects), storable(made.effects)
    there, here = dict(leaves(old)), dict(leaves(new))
    pairs = {place: (there.get(place, ABSENT), here.get(place, ABSENT)) for place in there | here}
    return {place: (a, b) for place, (a, b) in pairs.items() if a != b}


def _is_same_refusal(original: Step, made: Step) -> bool:
    """Each app wraps a tool's error in its own way."""
    match parsed(made.result or ""):
        case {"error": str(reason)} if made.fails:
            return any(reason in str(value) for _, value in leaves(parsed(original.result or "")))
    return False


def parsed(result: str) -> Any:
    """The value that a result spells, as JSON or as Python prints it, or else its text."""
    for parse in orjson.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if not is_deeper_than(value := storable(parse(result)), MAX_DEPTH):
                return value
    return result


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def name_at(place: Place) -> str:
    return next((step for step in reversed(place) if isinstance(step, str)), "")


def is_named_for(name: str, table: str) -> bool:
    """As order_id, orderIds and order are for the table orders, or shop_order."""
    stem = re.sub(r"_?(ids?|number)$", "", name.lower()).replace("_", "")
    plurals = stem, f"{stem}s", f"{stem}es", f"{stem.removesuffix('y')}ies"
    return table.lower().replace("_", "") in plurals or table.lower().rpartition("_")[2] in plurals


def _may_hold_id(name: str, value: Any, table: str, schema: Schema) -> bool:
    """A number may equal an id by chance, so its name must fit as well."""
    return (
        not str(value).isdigit()
        or name in (*schema[table].key, "id", "result")
        or is_named_for(name, table)
        or any(each.references.get(name) == table for each in schema.values())
    )


def _new_ids(differences: dict[Place, tuple[Any, Any]], effects: Sequence[Effect], schema: Schema) -> Iterator[NewId]:
    for effect in effects:
        if effect.op == "insert" and len(effect.key) == 1 and effect.key.keys() <= schema[effect.table].generated:
            (key,) = effect.key.values()
            for place, pair in differences.items():
                for logged, here in _differing_words(pair):
                    is_in_text = here != pair[1]
                    if str(here) == str(key) and (
                        is_in_text or _may_hold_id(name_at(place), key, effect.table, schema)
                    ):
                        is_number = isinstance(key, int) and re.fullmatch("[0-9]{1,18}", str(logged))
                        yield NewId(effect.table, int(logged) if is_number else logged, key)


def _differing_words(pair: tuple[Any, Any]) -> list[tuple[Any, Any]]:
    """Of two texts that are otherwise the same. Other values count as one word each."""
    old, new = pair
    if isinstance(old, str) and isinstance(new, str) and WORD.split(old) == WORD.split(new):
        return [(a, b) for a, b in zip(WORD.findall(old), WORD.findall(new), strict=True) if a != b]
    return [] if old is ABSENT else [pair]


def _is_renaming(pair: tuple[Any, Any], new_ids: Sequence[NewId]) -> bool:
    known = {(str(each.logged), str(each.replayed)) for each in new_ids}
    words = _differing_words(pair)
    return bool(words) and all((str(old), str(new)) in known for old, new in words)


def _with_new_ids(value: Any, name: str, new_ids: Sequence[NewId], schema: Schema) -> Any:
    if isinstance(value, dict):
        return {key: _with_new_ids(item, key, new_ids, schema) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_new_ids(item, name, new_ids, schema) for item in value]
    for table, logged, replayed in new_ids:
        if str(value) == str(logged) and _may_hold_id(name, value, table, schema):
            return str(replayed) if isinstance(value, str) else replayed
    return value
