"""What a dialect is, and the pieces that dialects are made of."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal, Protocol
from zlib import crc32

import msgspec
from msgspec import Struct

from benchmarks.provider.exchange import CacheMark, Completion, Problem, Request, Tools, require
from benchmarks.provider.quota import Quota

Json = dict[str, Any]
NO_TOOLS = msgspec.Raw(b"[]")
CLAUDE_PARAMETER = "[a-zA-Z0-9_.-]{1,64}"


class Dialect(Protocol):
    """Each is a module."""

    def read(self, body: bytes, headers: Mapping[str, str]) -> Request: ...
    def reply(self, done: Completion) -> Json: ...
    def events(self, done: Completion, request: Request) -> Iterator[bytes]: ...
    def error(self, problem: Problem) -> tuple[int, Json]: ...
    def failed_reply(self, done: Completion) -> Json: ...
    def failed_event(self, done: Completion) -> bytes: ...
    def limit_headers(self, quota: Quota) -> dict[str, str]: ...


class Strict(Struct, forbid_unknown_fields=True, gc=False):
    pass


def what_is_cached(early: Sequence[CacheMark], late: Sequence[CacheMark]) -> Literal["nothing", "prefix", "everything"]:
    """Claude caches up to its last mark. Early marks are on the tools and the system prompt, and late ones follow."""
    lifetimes = [mark.ttl for mark in (*early, *late)]
    require(len(lifetimes) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    require(("5m", "1h") not in pairwise(lifetimes), "A ttl='1h' block must not come after a ttl='5m' block.")
    return "everything" if late else "prefix" if early else "nothing"


def checked_tools(
    raw: bytes, schemas: Sequence[tuple[str, Json | None]], cache_marks: Sequence[CacheMark] = ()
) -> Tools:
    """`schemas` holds each tool's name and the schema of its parameters."""
    parameters = {name: tuple((schema or {}).get("properties", ())) for name, schema in schemas}
    for name in parameters:
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")
    require(len(parameters) == len(schemas), "Tool names must be unique.")
    return Tools(tuple(parameters), len(raw), crc32(raw), tuple(cache_marks), parameters, _has_examples(schemas))


def _has_examples(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("examples"), list) or _has_examples(list(value.values()))
    return isinstance(value, list | tuple) and any(map(_has_examples, value))


@lru_cache(maxsize=256)
def check_parameter_names(tools: Tools, pattern: str) -> None:
    for tool, names in tools.parameters.items():
        for name in names:
            require(re.fullmatch(pattern, name), f"{tool}: property keys should match pattern '^{pattern}$'.")


def event(data: Json) -> bytes:
    name = b"event: %b\n" % data["type"].encode() if "type" in data else b""
    return b"%bdata: %b\n\n" % (name, msgspec.json.encode(data))


def fragments(text: str) -> list[str]:
    middle = len(text) // 2
    return [part for part in (text[:middle], text[middle:]) if part]
