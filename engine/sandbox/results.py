"""What a tool returns, as the JSON that the agent reads."""

import dataclasses
import sqlite3
import sys
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from enum import Enum
from typing import Any

import orjson

from engine.records.values import storable

_QUERIES = (
    ("sqlalchemy.orm", "Query"),
    ("django.db.models.query", "QuerySet"),
    ("django.db.models.query", "RawQuerySet"),
)


def as_json(value: Any) -> str:
    try:
        return orjson.dumps(value, _dataclass_fields, orjson.OPT_PASSTHROUGH_DATACLASS).decode()
    except orjson.JSONEncodeError:
        return orjson.dumps(storable(_plain(value))).decode()


def _dataclass_fields(value: Any) -> dict[str, Any]:
    """orjson's own way, which would give nothing of a mapped dataclass that a commit has expired."""
    if not dataclasses.is_dataclass(value) or hasattr(value, "_sa_instance_state"):
        raise TypeError
    names = vars(value) if hasattr(value, "__dict__") else [field.name for field in dataclasses.fields(value)]
    return {name: getattr(value, name) for name in names if not name.startswith("_")}


def _plain(value: Any) -> Any:
    """With dicts for models and rows, and lists for queries. An ORM object gives its columns, and no relations."""
    if isinstance(value, str | bytes | bytearray | memoryview | int | float | Enum | None):
        return value
    if (fields := _fields(value)) is not None:
        return {name: _plain(item) for name, item in fields.items()}
    if _is_a(value, "pydantic", "BaseModel"):
        return value.model_dump(mode="json", by_alias=True)
    if _is_a(value, "django.utils.functional", "Promise"):  # text that is translated late
        return str(value)
    if isinstance(value, Sequence | Set | Iterator | MappingView) or any(_is_a(value, *kind) for kind in _QUERIES):
        return [_plain(item) for item in value]
    return value


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, sqlite3.Row):
        return dict(value)
    if hasattr(value, "_sa_instance_state"):
        from engine.sandbox.alchemy import columns_of

        return columns_of(value)
    if _is_a(value, "sqlalchemy.engine", "Row"):
        return dict(value._mapping)
    if _is_a(value, "django.db.models", "Model"):
        return {field.attname: _django_value(getattr(value, field.attname)) for field in value._meta.concrete_fields}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _django_value(value: Any) -> Any:
    return value.name if _is_a(value, "django.core.files", "File") else value


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the library, which only the app needs."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
