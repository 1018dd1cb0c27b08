"""What a wire format provides. A request body is an opening, a prefix, the history and `CLOSING`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar
from weakref import WeakKeyDictionary
from zlib import crc32

from msgspec import Struct

from engine.models.dialects.events import events
from engine.models.dialects.schemas import sendable_tool
from engine.models.dialects.wire import Json, encode, is_json
from engine.models.protocol import Reply
from engine.models.vendors import RequestRules
from engine.records.spend import Spend
from engine.records.transcript import Message, Prompt, ToolSpec, earlier_call_id

CLOSING = b"]}"
END_OF_STREAM: Json = {"type": "[DONE]"}  # the event that stands for `data: [DONE]`

_COMMON_RULES = RequestRules()


class Answer(Struct, gc=False):
    """What a successful HTTP reply held. Without a `reply` it can't be used, though it may have been billed."""

    usage: Json | None = None
    served: str = ""
    reply: Reply | None = None
    echo: Sequence[Json] = ()  # what joins the history
    call_ids: Sequence[str] = ()
    error: Any = None  # the provider's error object, or our own words for what is wrong
    cut: bool = False  # it broke off, so its usage is at best a lower bound
    paused: bool = False  # the model goes on once the echo is sent back
    tier: str = ""  # the service tier that the provider says it used
    status: int = 200
    body: bytes = b""  # as it came, for an agent that wrote the request itself


class EncodedPrompt(Struct, frozen=True):
    prefix: bytes  # the tools and the system prompt, up to where the history's list is left open
    original_names: dict[str, dict[str, str]]  # by tool, the parameters that are sent under another name
    checksum: int  # of the prefix


class Dialect(ABC):
    defaults: ClassVar[Json] = {}  # part of a run's pins, so a change would stop older runs from resuming
    headers: ClassVar[dict[str, str]] = {}
    streaming: ClassVar[Json] = {"stream": True}

    def __init__(self, rules: RequestRules = _COMMON_RULES) -> None:
        self.rules = rules
        self.cache_mark: Json | None = {"type": "ephemeral"} if rules.cache_marks else None
        self._prompts: WeakKeyDictionary[Prompt, EncodedPrompt] = WeakKeyDictionary()

    def opening(self, fields: Json, stream: bool) -> bytes:
        """The fields of all the model's requests. A `cache_control` among them becomes the mark for its prompts."""
        fields = self.with_vendor_fields(fields) | (self.streaming if stream else {})
        mark = fields.pop("cache_control", None)
        if mark is not None:
            self.cache_mark = mark or None
        return encode(fields)[:-1] + b","

    def with_vendor_fields(self, fields: Json) -> Json:
        """Add what the vendor needs and the user did not set. Unlike `defaults`, this is not pinned."""
        return fields

    def encoded(self, prompt: Prompt) -> EncodedPrompt:
        """Each prompt is encoded once."""
        encoded = self._prompts.get(prompt)
        if encoded is None:
            encoded = self._prompts[prompt] = self._encode(prompt)
        return encoded

    def _encode(self, prompt: Prompt) -> EncodedPrompt:
        sendable = [sendable_tool(tool, self.rules) for tool in prompt.tools]
        fields = self.preamble("\n\n".join(filter(None, prompt.system)), [tool for tool, _ in sendable])
        if self.cache_mark and prompt.tools:
            # This mark follows a conversation as it grows, so one-off calls, which have no tools, lack it.
            fields = {"cache_control": self.cache_mark} | fields
        original_names = {tool.name: names for tool, names in sendable if names}
        prefix = encode(fields)[1 : -len(CLOSING)]
        return EncodedPrompt(prefix, original_names, crc32(prefix))

    def read(self, body: bytes) -> Answer:
        """Goes by the body, as some servers stream, or fail to, whatever they were asked."""
        try:
            if is_json(body):
                return self.answer(body)
            return self.streamed(_events_to_the_end(body))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            return Answer(error=f"the reply is malformed ({error})", cut=True)

    @abstractmethod
    def path(self, base: str) -> str: ...

    @abstractmethod
    def preamble(self, system: str, tools: Sequence[ToolSpec]) -> Json:
        """The fields that a prompt fixes. The last is the list that holds the history."""

    @abstractmethod
    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        """New messages as the history holds them. Tool results pair with the ids in order.

        Only a task's earlier turns hold calls, and those have ids of their own.
        """

    @abstractmethod
    def answer(self, body: bytes) -> Answer: ...

    @abstractmethod
    def streamed(self, stream: Iterable[Json]) -> Answer: ...

    @abstractmethod
    def spend(self, usage: Json) -> Spend:
        """One call's usage in disjoint buckets, not yet priced. Raises ValueError if it holds no counts."""


def answered_id(result: Message, call_ids: Iterator[str]) -> str:
    return earlier_call_id(result.call) if result.call < 0 else next(call_ids)


def _events_to_the_end(body: bytes) -> Iterator[Json]:
    """An event that can't be decoded ends the stream with an error, so that the usage before it is kept."""
    try:
        yield from events(body)
    except ValueError as error:
        yield {"error": f"the reply is malformed ({error})"}
        return
    if body[-32:].rstrip().endswith(b"[DONE]"):
        yield END_OF_STREAM
