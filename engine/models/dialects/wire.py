"""Reading and writing JSON, whatever a model put in them."""

import json
import re
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from engine.records.values import storable

MOST_TOKENS = 10**12

Json = dict[str, Any]
Count = Annotated[int, Meta(ge=0, le=MOST_TOKENS)]
T = TypeVar("T")

_encode = msgspec.json.Encoder().encode
_OBJECT = msgspec.json.Decoder(Json)
_JSON_START = re.compile(rb"\s*[{\[]")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def encode(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(storable(value))


def decode(decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    """Lone surrogates, broken UTF-8 and NaN are repaired: they are a model's doing, and no reason to ask again."""
    try:
        return decoder.decode(data)
    except ValueError:
        return decoder.decode(_encode(storable(json.loads(data.decode(errors="replace"), strict=False))))


def is_json(body: bytes) -> bool:
    """OpenRouter and DeepSeek send blank lines for as long as the model works."""
    return _JSON_START.match(body) is not None


def append_text(whole: Json, key: str, more: str) -> None:
    """Taken out first, because CPython extends a string in place only while nothing else refers to it."""
    text = whole.pop(key, None) or ""
    text += more
    whole[key] = text


def as_object(arguments: str) -> Json | None:
    try:
        return _OBJECT.decode(arguments)
    except (ValueError, RecursionError):
        return None


def echoed_call(name: str, arguments: str) -> Json:
    """A call in a form that every server takes back. A model's slip, repeated as it was, can get a 400 or a 500."""
    return {"name": echoed_name(name), "arguments": "{}" if as_object(arguments) is None else arguments}


@lru_cache(maxsize=1024)
def echoed_name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name)[:64] or "_"
