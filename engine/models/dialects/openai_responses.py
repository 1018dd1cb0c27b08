"""OpenAI's Responses API, used statelessly."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from engine.models.dialects.dialect import Answer, Dialect
from engine.models.dialects.wire import (
    NO_DETAILS,
    Count,
    Details,
    Json,
    decode,
    echoed_call,
    inclusive_spend,
)
from engine.models.protocol import Reply, Stop
from engine.records.spend import Spend
from engine.records.transcript import Message, Prompt, ToolCall

_STOPS: dict[tuple[str | None, str | None], Stop] = {
    ("completed", None): "complete",
    ("incomplete", "max_output_tokens"): "length",
    ("incomplete", "max_messages"): "length",
    ("incomplete", "reasoning_deadline_exceeded"): "length",
    ("incomplete", "content_filter"): "content_filter",
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[Json] | None = None
    incomplete_details: Json | None = None
    usage: Json | None = None
    model: str | None = None
    error: Any = None


class _Usage(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count
    total_tokens: Count | None = None
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None


_RESPONSE = msgspec.json.Decoder(_Response)


class OpenAIResponses(Dialect):
    defaults: ClassVar[Json] = {"store": False}

    def path(self, base: str) -> str:
        return f"{base}/responses"

    def preamble(self, system: str, prompt: Prompt) -> Json:
        fields: Json = {"instructions": system} if system else {}
        if prompt.tools:
            # Unless told otherwise the server makes a schema strict, and so every argument required.
            fields["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,
                }
                for tool in prompt.tools
            ]
        return fields | {"input": []}

    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        ids = iter(call_ids)
        return [
            {"type": "function_call_output", "call_id": next(ids), "output": entry.text}
            if entry.role == "tool"
            else {
                "type": "message",
                "role": "assistant" if entry.role == "assistant" else "user",
                "content": entry.text,
            }
            for entry in news
        ]

    def answer(self, body: bytes) -> Answer:
        return _answer(decode(_RESPONSE, body))

    def streamed(self, stream: Iterable[Json]) -> Answer:
        items, begun = [], False
        for event in stream:
            kind = event.get("type")
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in _LAST_EVENTS:
                response = msgspec.convert(event["response"], _Response)
                response.output = items or response.output
                return _answer(response)
            elif kind == "error" or event.get("error"):
                return Answer(error=event.get("error") or event, cut=begun)
            begun = True
        return Answer(error="the stream ended early", cut=begun)

    def spend(self, usage: Json) -> Spend:
        counts = msgspec.convert(usage, _Usage, strict=False)
        prompt, cache = counts.input_tokens, counts.input_tokens_details or NO_DETAILS
        output = max(counts.output_tokens, (counts.total_tokens or 0) - prompt)
        reasoning = (counts.output_tokens_details or NO_DETAILS).reasoning_tokens or output - counts.output_tokens
        return inclusive_spend(prompt, cache.cached_tokens or 0, cache.cache_write_tokens or 0, output, reasoning)


def _answer(response: _Response) -> Answer:
    answer = Answer(response.usage, response.model or "")
    reason = (response.incomplete_details or {}).get("reason") or None
    stop = _STOPS.get((response.status, reason))
    if response.error:
        answer.error = response.error
    elif stop is None or response.output is None:
        answer.error = f"the reply finished with {reason or response.status!r} and no usable output"
    else:
        _take(answer, response.output, stop)
    return answer


def _take(answer: Answer, items: list[Json], stop: Stop) -> None:
    texts = []
    for item in items:
        if item["type"] == "message":
            texts.append("".join([part.get("text") or part.get("refusal") or "" for part in item["content"]]))
            if any(part["type"] == "refusal" for part in item["content"]):
                stop = "refusal"
    if stop != "complete":
        items = [item for item in items if item["type"] != "function_call"]
    wire_calls = [item for item in items if item["type"] == "function_call"]
    calls = tuple([ToolCall(item["name"], item.get("arguments") or "{}") for item in wire_calls])
    for item, call in zip(wire_calls, calls, strict=True):
        item.update(echoed_call(call.name, call.arguments))
    # The server refuses a reasoning item that nothing follows.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    answer.call_ids = [item["call_id"] for item in wire_calls]
    answer.echo = items
    answer.reply = Reply("\n\n".join(filter(None, texts)), calls, stop)
