"""A request and its answer, in no dialect."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

Refusal = Literal[
    "invalid",
    "bad_key",
    "unknown_model",
    "overflow",
    "filtered",
    "no_credit",
    "daily_quota",
    "rate_limit",
    "no_capacity",
    "server",
    "outage",
]


class Problem(Exception):
    """A request that gets an error, which each dialect words in its own way."""

    def __init__(self, kind: Refusal, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(detail or kind)
        self.kind, self.detail, self.retry_after = kind, detail, retry_after


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Problem("invalid", complaint)


class Call(Struct, gc=False):
    tool: str
    arguments: Any  # a str is sent as it is, so it may be broken JSON; in a Request, always the JSON text
    id: str = ""  # the provider's to give

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else msgspec.json.encode(self.arguments).decode()


class Turn(Struct, gc=False):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[Call] = ()
    answers: str = ""  # the id of the call that a tool's turn answers
    thought: str = ""


class CacheMark(Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["ephemeral"]
    ttl: Literal["5m", "1h"] = "5m"


class Tools(Struct, frozen=True, eq=False):
    names: tuple[str, ...] = ()
    size: int = 0
    checksum: int = 0
    cache_marks: Sequence[CacheMark] = ()
    parameters: Mapping[str, tuple[str, ...]] = {}  # each tool's parameter names
    has_examples: bool = False  # in any schema


class Request(Struct, kw_only=True, gc=False):
    model: str
    system: str
    tools: Tools
    messages: list[Turn]
    stream: bool = False
    stream_usage: bool = True
    max_tokens: int = 0
    caches: Literal["nothing", "prefix", "everything"] = "everything"
    uncached_characters: int = 0  # of the system prompt, which are billed in full with every call
    reasoning_withheld: bool = False  # encrypted reasoning was not asked for, where it must be
    reasoning_comes_last: bool = False  # a stream has encrypted reasoning only in its final response
    service_tier: str = "default"

    @property
    def opening(self) -> str:
        """The first user message."""
        return next((turn.text for turn in self.messages if turn.role == "user"), "")

    @property
    def step(self) -> int:
        """How many times the model has already answered."""
        return sum(turn.role == "assistant" for turn in self.messages)


class Answer(Struct, gc=False):
    text: str = ""
    calls: Sequence[Call] = ()
    stop: Literal["complete", "length", "refusal", "malformed_call"] = "complete"


Script = Callable[[Request], Answer]


class Usage(Struct, gc=False):
    input: int  # all of it, cached or not
    cache_read: int
    cache_write: int
    output: int  # reasoning included
    reasoning: int


class Completion(Struct, gc=False):
    """An answer, with all that the provider adds to it."""

    id: str
    model: str
    answer: Answer
    thought: str
    usage: Usage
    reasoning_withheld: bool = False
    service_tier: str = "default"
