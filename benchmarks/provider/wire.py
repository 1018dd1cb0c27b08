"""What a dialect is, and the pieces that dialects are made of."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol
from zlib import crc32

import msgspec
from msgspec import Struct

from benchmarks.provider.exchange import Completion, Problem, Request, Tools, require
from benchmarks.provider.quota import Quota

Json = dict[str, Any]
NO_TOOLS = msgspec.Raw(b"[]")


class Dialect(Protocol):
    """Each is a module."""

    def read(self, body: bytes, headers: Mapping[str, str]) -> Request: ...
    def reply(self, done: Completion) -> Json: ...
    def events(self, done: Completion, request: Request) -> Iterator[bytes]: ...
    def error(self, problem: Problem) -> tuple[int, Json]: ...
    def failed_reply(self, done: Completion) -> Json: ...
    def failed_event(self, done: Completion) -> bytes: ...
    def quota_tokens(self, done: Completion, request: Request) -> int: ...
    def limit_headers(self, quota: Quota) -> dict[str, str]: ...


class Strict(Struct, forbid_unknown_fields=True, gc=False):
    pass


def checked_tools(raw: bytes, names: Sequence[str], cache_marks: int = 0) -> Tools:
    for name in names:
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")
    require(len(set(names)) == len(names), "Tool names must be unique.")
    return Tools(tuple(names), len(raw), crc32(raw), cache_marks)


def event(data: Json) -> bytes:
    name = b"event: %b\n" % data["type"].encode() if "type" in data else b""
    return b"%bdata: %b\n\n" % (name, msgspec.json.encode(data))


def fragments(text: str) -> list[str]:
    middle = len(text) // 2
    return [part for part in (text[:middle], text[middle:]) if part]
