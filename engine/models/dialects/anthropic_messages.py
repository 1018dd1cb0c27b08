"""Anthropic's Messages API.

Prompt-cache marks go after the system prompt and at the end of an agent's conversation. `params.cache_control` replaces
the mark, or turns marks on for another vendor's model, and `false` turns them off.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from engine.models.dialects.dialect import Answer, Dialect, answered_id
from engine.models.dialects.reasoning_text import reasoning_in
from engine.models.dialects.wire import (
    Count,
    Json,
    append_text,
    as_object,
    decode,
    echoed_name,
    encode,
)
from engine.models.protocol import Reply, Stop
from engine.models.vendors import FINISH_REASONS, MALFORMED_CALL_REASONS
from engine.records.spend import Spend
from engine.records.transcript import Message, ToolCall, ToolSpec, earlier_call_id

_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_BLANK = "(empty)"  # the server refuses blank text


class _Cap(IntEnum):
    """The API requires an output cap. This one is pinned as its number, yet can be told from one that a user set."""

    UNSET = 16384


class _Message(Struct, gc=False):
    content: list[Json] | None = None
    stop_reason: str | None = None
    usage: Json | None = None
    model: str | None = None
    error: Any = None


class _Details(Struct, gc=False):
    thinking_tokens: Count | None = None


class _Usage(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens_details: _Details | None = None


_MESSAGE = msgspec.json.Decoder(_Message)


class AnthropicMessages(Dialect):
    defaults: ClassVar[Json] = {"max_tokens": _Cap.UNSET}
    headers: ClassVar[dict[str, str]] = {"anthropic-version": "2026-10-21"}

    def path(self, base: str) -> str:
        return f"{base.removesuffix('/v1')}/v1/messages"

    def with_vendor_fields(self, fields: Json) -> Json:
        """Other APIs let a model write all that it can, and thinking counts against the cap."""
        if fields.get("max_tokens") is _Cap.UNSET and self.rules.most_output_tokens:
            return fields | {"max_tokens": self.rules.most_output_tokens}
        return fields

    def preamble(self, system: str, tools: Sequence[ToolSpec]) -> Json:
        """A cache mark ends what all trials share."""
        mark = {"cache_control": self.cache_mark} if self.cache_mark else {}
        fields: Json = {}
        if tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters} for tool in tools
            ]
        if system.strip():
            fields["system"] = [{"type": "text", "text": system, **mark}]
        elif tools:
            fields["tools"][-1] |= mark
        return fields | {"messages": []}

    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        ids = iter(call_ids)
        entries: list[Json] = []
        for message in news:
            role = "assistant" if message.role == "assistant" else "user"
            if not entries or entries[-1]["role"] != role:
                entries.append({"role": role, "content": []})
            entries[-1]["content"] += _blocks(message, ids)
        return entries

    def answer(self, body: bytes) -> Answer:
        return _answer(decode(_MESSAGE, body))

    def streamed(self, stream: Iterable[Json]) -> Answer:
        message = _Message()
        blocks: dict[int, Json] = {}
        for event in stream:
            kind = event.get("type")
            if kind == "content_block_delta":
                if key := _DELTAS.get(event["delta"]["type"]):
                    append_text(blocks[event["index"]], key, event["delta"][key])
            elif kind == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif kind == "message_start":
                message = msgspec.convert(event["message"], _Message)
            elif kind == "message_delta":
                message.stop_reason = event["delta"].get("stop_reason") or message.stop_reason
                totals = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
                message.usage = (message.usage or {}) | totals
            elif kind == "error" or event.get("error"):
                message.error = event.get("error") or event
        if message.stop_reason is None:
            message.error = message.error or "the stream ended early"
            answer = _answer(message)
            answer.cut = bool(message.usage or blocks)
            return answer
        message.content = [blocks[index] for index in sorted(blocks)]
        return _answer(message)

    def spend(self, usage: Json) -> Spend:
        counts = msgspec.convert(usage, _Usage, strict=False)
        read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
        details = counts.output_tokens_details
        thinking = min(details.thinking_tokens or 0, counts.output_tokens) if details else 0
        return Spend(None, None, 1, counts.input_tokens, read, written, counts.output_tokens - thinking, thinking)


def _blocks(message: Message, call_ids: Iterator[str]) -> Iterator[Json]:
    if message.role == "tool":
        block = {"type": "tool_result", "tool_use_id": answered_id(message, call_ids), "content": message.text}
        yield block | {"is_error": True, "content": message.text or _BLANK} if message.error else block
    elif message.text or not message.calls:
        yield {"type": "text", "text": message.text if message.text.strip() else _BLANK}
    for call in message.calls:
        name, arguments = echoed_name(call.name), as_object(call.arguments) or {}
        yield {"type": "tool_use", "id": earlier_call_id(call.number), "name": name, "input": arguments}


def _answer(message: _Message) -> Answer:
    tier = (message.usage or {}).get("service_tier") or ""
    answer = Answer(message.usage, message.model or "", tier=tier)
    stop = FINISH_REASONS.get(message.stop_reason or "")
    if message.error:
        answer.error = message.error
    elif message.stop_reason in MALFORMED_CALL_REASONS:
        answer.reply = Reply("", reasoning=reasoning_in(message.content or []))
    elif stop is None or message.content is None:
        answer.error = f"the reply finished with {message.stop_reason!r} and no usable content"
    else:
        answer.paused = message.stop_reason == "pause_turn"
        _take(answer, message.content, stop)
    return answer


def _take(answer: Answer, content: list[Json], stop: Stop) -> None:
    blocks, texts, calls, ids = [], [], [], []
    for block in content:
        if block["type"] == "text":
            texts.append(block["text"])
            if not block["text"].strip():
                continue  # the server would not take it back
        elif block["type"] == "tool_use":
            if stop != "complete":
                continue
            calls.append(_take_call(block))
            ids.append(block["id"])
        elif "partial_json" in block:  # a call to one of the server's own tools
            block["input"] = as_object(block.pop("partial_json")) or {}
        blocks.append(block)
    text = "".join(texts)
    answer.reply = Reply(text, tuple(calls), stop, reasoning=reasoning_in(content))
    answer.call_ids = ids
    if text.strip() or calls or (blocks and answer.paused):
        answer.echo = ({"role": "assistant", "content": blocks},)


def _take_call(block: Json) -> ToolCall:
    """Read a call, and make it fit to be echoed."""
    call = ToolCall(block["name"], block.pop("partial_json", "") or encode(block.get("input") or {}).decode())
    block["name"], block["input"] = echoed_name(call.name), as_object(call.arguments) or {}
    return call
