"""A trial with thousands of effects: they are stored by column and compressed, and worked on away from the loop."""

import zlib
from collections.abc import Callable, Iterator, Sequence, Sized
from itertools import groupby
from typing import Any, Literal, TypeVar

import anyio.to_thread
from msgspec import Struct, json
from msgspec.structs import replace

from engine.records.transcript import Effect, Row
from engine.records.trial import Detail
from engine.records.values import as_builtin

MANY_EFFECTS = 1000
T = TypeVar("T")
Columns = dict[str, list[Any]]


class _Batch(Struct):
    """Effects that follow one another, and differ only in their values."""

    table: str
    op: Literal["insert", "update", "delete"]
    call: int
    size: int
    key: Columns
    row: Columns
    was: Columns


async def computed(effects: Sized, work: Callable[[], T]) -> T:
    """The result of work on these effects. If they are many it is done in a thread, so that other trials go on."""
    if len(effects) < MANY_EFFECTS:
        return work()
    return await anyio.to_thread.run_sync(work)


def packed(detail: Detail) -> Detail:
    """The record as it is stored. Nothing is lost, so any later check can grade it."""
    if len(detail.effects) < MANY_EFFECTS:
        return detail
    batches = []
    for (table, op, call, *_), alike in groupby(detail.effects, _shape):
        effects = list(alike)
        parts = [e.key for e in effects], [e.row for e in effects], [e.was for e in effects]
        batches.append(_Batch(table, op, call, len(effects), *map(_columns, parts)))
    return replace(detail, effects=[], packed_effects=zlib.compress(json.encode(batches, enc_hook=as_builtin)))


def unpacked(detail: Detail) -> Detail:
    if not detail.packed_effects:
        return detail
    effects = []
    for batch in json.decode(zlib.decompress(detail.packed_effects), type=list[_Batch]):
        parts = (_rows(columns, batch.size) for columns in (batch.key, batch.row, batch.was))
        effects += [
            Effect(batch.table, batch.op, key, row, was, batch.call) for key, row, was in zip(*parts, strict=True)
        ]
    return replace(detail, effects=effects, packed_effects=b"")


def _shape(effect: Effect) -> tuple[Any, ...]:
    return effect.table, effect.op, effect.call, tuple(effect.key), tuple(effect.row), tuple(effect.was)


def _columns(rows: Sequence[Row]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _rows(columns: Columns, size: int) -> Iterator[Row]:
    return ({name: values[n] for name, values in columns.items()} for n in range(size))
