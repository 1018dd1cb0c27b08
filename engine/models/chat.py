"""One conversation with a model behind an endpoint.

Reasoning and signatures go back untouched. The history differs from what the model wrote only where servers would
refuse it. Arguments that aren't a JSON object go back as `{}`, and an illegal tool name goes back with underscores.
Empty replies and cut-off calls are left out. The transcript keeps all of these as they were written.

A turn that Anthropic pauses is continued, and ends as too long at its tenth pause.
"""

from collections.abc import Awaitable, Sequence
from typing import Protocol
from zlib import crc32

from msgspec.structs import replace

from engine.models.dialects.dialect import CLOSING, Answer, Dialect
from engine.models.dialects.schemas import with_original_names
from engine.models.dialects.wire import encode
from engine.models.protocol import Meter, Reply, reply_of, turn_of
from engine.records.markup import paragraphs
from engine.records.transcript import Message, Prompt, ReplyUsage, ToolCall

MOST_PAUSES = 10


class Sender(Protocol):
    dialect: Dialect
    opening: bytes
    settings: bytes  # all of the opening that can change a reply

    def send(self, body: tuple[bytes, ...], meter: Meter, first: bool) -> Awaitable[Answer]:
        """Get an answer that holds a reply, or raise. `first` marks the first call of a conversation."""


class RemoteChat:
    """Holds only its own messages, each encoded once. The prefix is shared."""

    __slots__ = ("_call_ids", "_history", "_meter", "_model", "_prompt")

    def __init__(self, model: Sender, prompt: Prompt, meter: Meter) -> None:
        self._model = model
        self._prompt = model.dialect.encoded(prompt)
        self._meter = meter
        self._history = b""
        self._call_ids: Sequence[str] = ()

    async def reply(self, news: Sequence[Message]) -> Reply:
        first, store = not self._history, self._meter.replies
        if first and self._prompt.original_names:
            news = [replace(message, calls=tuple(map(self._as_sent, message.calls))) for message in news]
        self._append(self._model.dialect.entries(news, self._call_ids))
        if store is None:
            return await self._ask(first)
        request, length = self._checksums(news, first), len(self._history)
        if turn := store.replay(request, news):
            self._history += turn.wire.encode()
            self._call_ids = turn.call_ids
            return reply_of(turn)
        reply = await self._ask(first)
        store.save(turn_of(reply, request, self._history[length:], self._call_ids))
        return reply

    def _as_sent(self, call: ToolCall) -> ToolCall:
        """An earlier turn's call, with the names under which this model knows the parameters."""
        sent = {name: as_sent for as_sent, name in self._prompt.original_names.get(call.name, {}).items()}
        return replace(with_original_names(call, sent), number=call.number)

    def _checksums(self, news: Sequence[Message], first: bool) -> list[int]:
        checksums = [crc32(message.text.encode(errors="replace"), message.error) for message in news]
        return [crc32(self._model.settings, self._prompt.checksum), *checksums] if first else checksums

    async def _ask(self, first: bool) -> Reply:
        model = self._model
        paused: list[Reply] = []
        while len(paused) < MOST_PAUSES:
            answer = await model.send((model.opening, self._prompt.prefix, self._history, CLOSING), self._meter, first)
            self._append(answer.echo)
            self._call_ids = answer.call_ids
            assert answer.reply
            if not answer.paused or answer.call_ids:
                return self._tidied(_joined(paused, answer.reply) if paused else answer.reply)
            paused.append(answer.reply)
        return self._tidied(_joined(paused, Reply("", stop="length")))

    def _tidied(self, reply: Reply) -> Reply:
        if reply.text:
            reply.move_tagged_reasoning()
        if originals := self._prompt.original_names:
            reply.calls = tuple(
                with_original_names(call, originals[call.name]) if call.name in originals else call
                for call in reply.calls
            )
        return reply

    def _append(self, entries: Sequence[object]) -> None:
        if entries:
            comma = b"," if self._history or not self._prompt.prefix.endswith(b"[") else b""
            self._history = b"".join((self._history, comma, encode(entries)[1:-1]))


def _joined(earlier: list[Reply], last: Reply) -> Reply:
    """The parts of a turn that was paused, as one reply."""
    parts = [*earlier, last]
    text, reasoning = "".join(part.text for part in parts), paragraphs(part.reasoning for part in parts)
    usages = [part.usage for part in parts if part.usage]
    usage = ReplyUsage(
        _total([each.input for each in usages]),
        _total([each.output for each in usages]),
        sum(each.ms for each in usages),
    )
    return Reply(text, last.calls, last.stop, sum(part.seconds for part in parts), reasoning, usage)


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
