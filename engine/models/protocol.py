"""What the rest of the engine knows of a model."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, cast

from msgspec import Struct

from engine.records.markup import paragraphs, split_reasoning
from engine.records.replies import Turn
from engine.records.spend import Spend
from engine.records.transcript import Message, Prompt, ReplyUsage, ToolCall

Stop = Literal["complete", "length", "refusal", "content_filter", "context_overflow"]


class Reply(Struct, gc=False):
    """What a model answered. Its text holds no reasoning and no lone surrogate."""

    text: str
    calls: tuple[ToolCall, ...] = ()  # none unless `stop` is "complete"
    stop: Stop = "complete"
    seconds: float = 0.0  # the attempt that succeeded, without queues, back-off or failed attempts
    reasoning: str = ""  # the part of it that can be read
    usage: ReplyUsage | None = None  # None unless a real model answered

    def move_tagged_reasoning(self) -> None:
        """Take what stands in tags such as `<think>` out of the text, and add it to the reasoning."""
        self.text, tagged = split_reasoning(self.text)
        if tagged and tagged != self.reasoning:  # some servers send it in both ways
            self.reasoning = paragraphs([self.reasoning, tagged])


def turn_of(reply: Reply, request: list[int], wire: bytes, call_ids: Sequence[str] = ()) -> Turn:
    text, ids = wire.decode(errors="replace"), tuple(call_ids)
    return Turn(request, text, reply.text, reply.calls, ids, reply.stop, reply.seconds, reply.reasoning, reply.usage)


def reply_of(turn: Turn) -> Reply:
    return Reply(turn.text, turn.calls, cast(Stop, turn.stop), turn.seconds, turn.reasoning, turn.usage)


class ReplyStore(Protocol):
    """Where a trial keeps its replies, so that it need not pay for them again."""

    def replay(self, request: list[int], news: Sequence[Message]) -> Turn | None:
        """The saved answer to this request, if there is one."""

    def save(self, turn: Turn) -> None: ...


class Meter(Protocol):
    """The trial on whose behalf a model is asked, in one role."""

    @property
    def replies(self) -> ReplyStore | None: ...

    @property
    def under_way(self) -> bool:
        """Whether the trial has already made a call. Such trials go first in an endpoint's queue."""

    def charge(
        self, spend: Spend, raw: Any = None, served: str = "", abandoned: bool = False, seconds: float = 0.0
    ) -> None:
        """Book one billed call. One that was `abandoned` midway is journalled, but is no part of the trial's cost."""


class Chat(Protocol):
    """One conversation. It keeps its own history, in its provider's own form."""

    async def reply(self, news: Sequence[Message]) -> Reply:
        """Answer what came since the last reply: user or guard text, or one result per call, in the calls' order.

        Raises ProviderError, ModelStopped or Withdrawn. What is the model's own doing comes back as a `stop`.
        """


class Model(Protocol):
    def start(self, prompt: Prompt, meter: Meter) -> Chat: ...
