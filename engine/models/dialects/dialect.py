"""What a wire format provides. A request body is an opening, a prefix, the history and `CLOSING`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from msgspec import Struct

from engine.models.dialects.events import events
from engine.models.dialects.wire import Json, encode, is_json
from engine.models.protocol import Reply
from engine.records.spend import Spend
from engine.records.transcript import Message, Prompt

CLOSING = b"]}"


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


class Dialect(ABC):
    defaults: ClassVar[Json] = {}
    headers: ClassVar[dict[str, str]] = {}
    streaming: ClassVar[Json] = {"stream": True}

    def __init__(self) -> None:
        self._prefixes: WeakKeyDictionary[Prompt, bytes] = WeakKeyDictionary()

    def opening(self, fields: Json, stream: bool) -> bytes:
        return encode({**fields, **(self.streaming if stream else {})})[:-1] + b","

    def prefix(self, prompt: Prompt) -> bytes:
        """The tools and the system prompt, up to where the history's list is left open. Encoded once."""
        prefix = self._prefixes.get(prompt)
        if prefix is None:
            system = "\n\n".join(filter(None, prompt.system))
            prefix = self._prefixes[prompt] = encode(self.preamble(system, prompt))[1 : -len(CLOSING)]
        return prefix

    def read(self, body: bytes) -> Answer:
        """Goes by the body, as some servers stream, or fail to, whatever they were asked."""
        try:
            if is_json(body):
                return self.answer(body)
            return self.streamed(events(body))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            return Answer(error=f"the reply is malformed ({error})", cut=True)

    def counted(self, spend: Spend) -> int:
        """The tokens that count against a quota. OpenAI counts the prompt, cached or not, and no output."""
        return spend.input + spend.cached_input + spend.cache_write

    def least_counted(self, params: Json) -> int:
        """OpenAI counts the cap on output instead, if that is larger."""
        caps = (params.get(name) for name in ("max_output_tokens", "max_completion_tokens", "max_tokens"))
        return next((cap for cap in caps if isinstance(cap, int)), 0)

    @abstractmethod
    def path(self, base: str) -> str: ...

    @abstractmethod
    def preamble(self, system: str, prompt: Prompt) -> Json:
        """The fields that a prompt fixes. The last is the list that holds the history."""

    @abstractmethod
    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        """New messages as the history holds them. Tool results pair with the ids in order."""

    @abstractmethod
    def answer(self, body: bytes) -> Answer: ...

    @abstractmethod
    def streamed(self, stream: Iterable[Json]) -> Answer: ...

    @abstractmethod
    def spend(self, usage: Json) -> Spend:
        """One call's usage in disjoint buckets, not yet priced. Raises ValueError if it holds no counts."""
