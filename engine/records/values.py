"""Making any value safe to store as JSON, and hashing it."""

import hashlib
import math
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import msgspec
import orjson


def clean(text: str) -> str:
    """Replace lone surrogates, which no JSON encoder here accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(value: Any) -> Any:
    """The value as plain JSON. BLOBs become `{"$blob": hex}`, and NaN and infinities `{"$float": name}`."""
    kind = type(value)
    if kind is bool or value is None:
        return value
    if kind is int:
        return value if -(1 << 63) <= value < 1 << 64 else str(value)
    if kind is str:
        return clean(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        return {"$blob": value.hex()}
    if isinstance(value, Decimal):
        # Text keeps the digits that a float would lose.
        return storable(float(value)) if not value.is_finite() or Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, dict):
        return {clean(key if type(key) is str else as_builtin(str(key))): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return storable(msgspec.to_builtins(value, builtin_types=(bytes, Decimal), enc_hook=as_builtin))


def as_builtin(value: Any) -> Any:
    """For what msgspec can't encode, such as the subclass of `str` in which an ORM keeps a table's name."""
    if isinstance(value, str):
        return str.__str__(value)  # a subclass's own may give another of its kind
    if isinstance(value, int):
        return int(value)
    if isinstance(value, PurePath) or type(value).__module__ == "ipaddress":
        return str(value)
    raise TypeError(
        f"A value of the type {type(value).__name__} can't be stored. Convert it to text, a number, a list or a dict"
    )


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values."""
    canonical = orjson.dumps(storable(parts), option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(canonical).hexdigest()[:16]


def derive_seed(*parts: str | float) -> int:
    """A 63-bit seed that depends on its parts alone."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1
