"""Values as tools and tasks have them. Numbers, booleans, bytes, JSON and arrays are Python's; all else is text.

A tool gets a Decimal for `numeric`. Text is as PostgreSQL prints it, such as "2026-01-01 09:00:00+00", though a task
may give a timestamptz in any zone. A task writes a bytea as { "$blob" = "00ff" }.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.pq import Format
from psycopg.rows import dict_row
from psycopg.types import TypeInfo
from psycopg.types.array import register_array
from psycopg.types.string import TextLoader

from engine.records.transcript import Row
from engine.records.values import storable
from engine.sandbox.postgres.address import Connection
from engine.sandbox.postgres.catalog import Column, Table

Texts = tuple[str | None, ...]
"""A row, with each value exactly as PostgreSQL prints it."""

_NATIVE = {"bool", "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "bytea", "json", "jsonb"}
_OWN_ARRAYS = """
select distinct element.typname, coalesce(nullif(element.typbasetype, 0), element.oid), element.typarray
from pg_attribute join pg_type own on own.oid = atttypid
    join pg_type element on element.typarray in (own.oid, own.typbasetype)
where element.typarray <> 0 and element.typnamespace <> 'pg_catalog'::regnamespace
"""


class Values:
    """Reads the values of a template and its copies, whose types all have the same ids."""

    def __init__(self, connection: Connection) -> None:
        self._arrays: list[Any] = connection.execute(_OWN_ARRAYS).fetchall()
        self._adapters = AdaptersMap(psycopg.adapters)
        self._register(self._adapters)

    def cursor(self, connection: psycopg.Connection[Any]) -> psycopg.RawCursor[Row]:
        """The connection's other cursors still give psycopg's usual types."""
        cursor = psycopg.RawCursor(connection, row_factory=dict_row)
        self._register(cursor.adapters)
        return cursor

    def rows(self, table: Table, rows: Sequence[Texts]) -> list[Row]:
        transformer = Transformer(self._adapters)
        transformer.set_loader_types([column.base_oid for column in table.columns.values()], Format.TEXT)
        loaded = (transformer.load_sequence([None if text is None else text.encode() for text in row]) for row in rows)
        return [dict(zip(table.columns, values, strict=True)) for values in loaded]

    def _register(self, adapters: AdaptersMap) -> None:
        for kind in psycopg.adapters.types:
            if kind.name not in _NATIVE:
                adapters.register_loader(kind.oid, TextLoader)
        for name, element, array in self._arrays:
            register_array(TypeInfo(name, element, array), adapters)


def as_text(value: Any, column: Column) -> str | None:
    """A value for this column, in a form from which the server reads any type."""
    if value is None:
        return None
    if column.base_type in ("json", "jsonb"):
        return _json_text(value)
    if column.category == "A" and isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        with suppress(ValueError):  # the server then refuses it
            value = json.loads(value)
    if column.category == "A" and isinstance(value, list | tuple):
        return array_text(value)
    return plain_text(value)


def array_text(values: Sequence[Any]) -> str:
    def element(value: Any) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, list | tuple):
            return array_text(value)
        return '"' + plain_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + ",".join(map(element, values)) + "}"


def _json_text(value: Any) -> str:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            json.loads(value)
            return value
    return json.dumps(storable(value))


def plain_text(value: Any) -> str:
    match value:
        case bytes() | bytearray() | memoryview():
            return rf"\x{value.hex()}"
        case {"$blob": digits}:
            return rf"\x{digits}"
        case {"$float": name}:
            return str(name)
        case float() if value.is_integer():  # which an integer column takes too
            return str(int(value))
        case dict() | list() | tuple() | bool():
            return json.dumps(storable(value))
        case Enum():
            return plain_text(value.value)
    return str(value)
