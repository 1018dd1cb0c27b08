"""OpenAI's Responses API, used statelessly.

The system prompt is the first message, in the role `developer` for OpenAI's models and `system` for others. Azure is
asked for encrypted reasoning, unless `params` sets `include` or the model's name holds "gpt-4".
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from engine.models.dialects.dialect import Answer, Dialect, answered_id
from engine.models.dialects.openai_usage import openai_spend
from engine.models.dialects.reasoning_text import reasoning_in
from engine.models.dialects.wire import Json, decode, echoed_call
from engine.models.failures import is_malformed_call
from engine.models.protocol import Reply, Stop
from engine.models.vendors import FINISH_REASONS
from engine.records.spend import Spend
from engine.records.transcript import Message, ToolCall, ToolSpec, earlier_call_id

_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[Json] | None = None
    incomplete_details: Json | None = None
    usage: Json | None = None
    model: str | None = None
    service_tier: str | None = None
    error: Any = None


_RESPONSE = msgspec.json.Decoder(_Response)


class OpenAIResponses(Dialect):
    defaults: ClassVar[Json] = {"store": False}
    _cap: int | None = None

    def opening(self, fields: Json, stream: bool) -> bytes:
        self._cap = fields.get("max_output_tokens")
        return super().opening(fields, stream)

    def path(self, base: str) -> str:
        return f"{base}/responses"

    def with_vendor_fields(self, fields: Json) -> Json:
        if self.rules.ask_for_reasoning and not fields.get("store"):
            return {"include": [_ENCRYPTED_REASONING]} | fields
        return fields

    def preamble(self, system: str, tools: Sequence[ToolSpec]) -> Json:
        fields: Json = {}
        if tools:
            # Unless told otherwise the server makes a schema strict, and so every argument required.
            fields["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,
                }
                for tool in tools
            ]
        # Sent as `instructions`, the system prompt would be billed uncached by some models.
        role = "developer" if self.rules.developer_role else "system"
        return fields | {"input": [{"type": "message", "role": role, "content": system}] if system else []}

    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        ids = iter(call_ids)
        entries: list[Json] = []
        for message in news:
            if message.role == "tool":
                call_id = answered_id(message, ids)
                entries.append({"type": "function_call_output", "call_id": call_id, "output": message.text})
            elif message.text or not message.calls:
                role = "assistant" if message.role == "assistant" else "user"
                entries.append({"type": "message", "role": role, "content": message.text})
            for call in message.calls:
                item = {"type": "function_call", "call_id": earlier_call_id(call.number)}
                entries.append(item | echoed_call(call.name, call.arguments))
        return entries

    def answer(self, body: bytes) -> Answer:
        return _answer(decode(_RESPONSE, body), self._cap)

    def streamed(self, stream: Iterable[Json]) -> Answer:
        items: list[Json] = []
        so_far: Json = {}
        begun, error = False, None
        for event in stream:
            kind = event.get("type")
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind in _LAST_EVENTS:
                response = msgspec.convert(event["response"], _Response)
                response.output = _whole_output(items, response.output or []) if items else response.output
                response.error = error or response.error
                return _answer(response, self._cap)
            elif kind == "error" or event.get("error"):
                error = error or event.get("error") or event  # a last event with the usage may still follow
                continue
            so_far = event.get("response") or so_far
            begun = True
        response = msgspec.convert(so_far, _Response)
        response.error = error or "the stream ended early"
        answer = _answer(response, self._cap)
        answer.cut = begun and answer.reply is None
        return answer

    def spend(self, usage: Json) -> Spend:
        return openai_spend(usage)


def _whole_output(streamed: list[Json], final: list[Json]) -> list[Json]:
    """The items as they were streamed, with gaps filled from the final response.

    Some Azure deployments give encrypted reasoning only there, and some servers stream only some of the items.
    """
    if len(final) < len(streamed):
        return streamed
    by_id = {item["id"]: item for item in streamed if item.get("id")}
    return [item | {key: value for key, value in by_id.get(item.get("id"), {}).items() if value} for item in final]


def _answer(response: _Response, cap: int | None) -> Answer:
    answer = Answer(response.usage, response.model or "", tier=response.service_tier or "")
    reason = (response.incomplete_details or {}).get("reason") or response.status
    stop = FINISH_REASONS.get(reason or "")
    if stop == "complete" and cap and (response.usage or {}).get("output_tokens") == cap:
        stop = "length"  # llama.cpp says "completed" even when it stops in the middle of a call
    if response.error and is_malformed_call(response.error):
        answer.reply = Reply("", reasoning=reasoning_in(response.output or []))
    elif response.error:
        answer.error = response.error
    elif stop is None or response.output is None:
        answer.error = f"the reply finished with {reason!r} and no usable output"
    else:
        _take(answer, response.output, stop)
    return answer


def _take(answer: Answer, items: list[Json], stop: Stop) -> None:
    texts, reasoning = [], reasoning_in(items)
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
    answer.reply = Reply("\n\n".join(filter(None, texts)), calls, stop, reasoning=reasoning)
