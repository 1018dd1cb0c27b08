"""OpenAI's chat completions, and the many servers that imitate them.

A whole reply with no finish reason is read as complete. A stream must then have both its usage and `[DONE]`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from engine.models.dialects.dialect import END_OF_STREAM, Answer, Dialect, answered_id
from engine.models.dialects.fragments import add_delta
from engine.models.dialects.openai_usage import openai_spend
from engine.models.dialects.reasoning_text import chat_reasoning
from engine.models.dialects.wire import Json, decode, echoed_call, encode
from engine.models.failures import is_malformed_call
from engine.models.protocol import Reply, Stop
from engine.models.vendors import FINISH_REASONS, MALFORMED_CALL_REASONS
from engine.records.spend import Spend
from engine.records.transcript import Message, ToolCall, ToolSpec, earlier_call_id

_NOT_ECHOED = ("annotations", "tool_calls")


class _Choice(Struct, gc=False):
    message: Json | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # what OpenRouter's own provider said
    usage: Json | None = None
    error: Any = None


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    model: str | None = None
    provider: Any = None
    service_tier: str | None = None
    error: Any = None


_COMPLETION = msgspec.json.Decoder(_Completion)


class OpenAIChat(Dialect):
    streaming: ClassVar[Json] = {"stream": True, "stream_options": {"include_usage": True}}

    def path(self, base: str) -> str:
        return f"{base}/chat/completions"

    def preamble(self, system: str, tools: Sequence[ToolSpec]) -> Json:
        functions = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in tools
        ]
        content = [{"type": "text", "text": system, "cache_control": self.cache_mark}] if self.cache_mark else system
        messages = [{"role": "system", "content": content}] if system else []
        return {"tools": functions, "messages": messages} if tools else {"messages": messages}

    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        ids = iter(call_ids)
        return [
            {"role": "tool", "tool_call_id": answered_id(message, ids), "content": message.text}
            if message.role == "tool"
            else _said(message)
            for message in news
        ]

    def answer(self, body: bytes) -> Answer:
        return _answer(decode(_COMPLETION, body))

    def streamed(self, stream: Iterable[Json]) -> Answer:
        message: Json = {}
        choice = _Choice(message)
        whole = _Completion([choice])
        ended = False
        for chunk in stream:
            ended = chunk is END_OF_STREAM
            whole.model = chunk.get("model") or whole.model
            whole.provider = chunk.get("provider") or whole.provider
            whole.service_tier = chunk.get("service_tier") or whole.service_tier
            whole.error = chunk.get("error") or whole.error
            if usage := chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage"):
                whole.usage = (whole.usage or {}) | {key: value for key, value in usage.items() if value is not None}
            for part in chunk.get("choices") or ():
                add_delta(message, part.get("delta") or {})
                choice.finish_reason = part.get("finish_reason") or choice.finish_reason
                choice.native_finish_reason = part.get("native_finish_reason") or choice.native_finish_reason
                choice.usage = part.get("usage") or choice.usage
                choice.error = part.get("error") or choice.error
        # A proxy may close a broken stream with [DONE], so without a finish reason it takes the usage as well.
        finished = choice.finish_reason or (ended and (whole.usage or choice.usage))
        if not finished:
            whole.error = whole.error or choice.error or "the stream ended early"
        answer = _answer(whole)
        answer.cut = not finished and answer.reply is None and bool(message or answer.usage)
        return answer

    def spend(self, usage: Json) -> Spend:
        return openai_spend(usage)


def _said(message: Message) -> Json:
    if not message.calls:
        return {"role": "assistant" if message.role == "assistant" else "user", "content": message.text}
    calls = [
        {"id": earlier_call_id(call.number), "type": "function", "function": echoed_call(call.name, call.arguments)}
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _answer(completion: _Completion) -> Answer:
    model, provider = completion.model or "", completion.provider
    served = f"{model} via {provider}" if provider and isinstance(provider, str) else model
    choice = completion.choices[0] if completion.choices else _Choice()
    answer = Answer(completion.usage or choice.usage, served, tier=completion.service_tier or "")
    error, stop = completion.error or choice.error, _stop(choice)
    if _call_was_withheld(choice) or (error and is_malformed_call(error)):
        answer.reply = Reply("", reasoning=chat_reasoning(choice.message or {}))
    elif error and stop != "length":  # at OpenRouter, "Token limit reached" may follow the finish reason
        answer.error = error
    elif stop is None:
        answer.error = f"the reply finished with {choice.finish_reason!r}" if choice.message else "the reply is empty"
    elif choice.message is None and stop == "complete":
        answer.error = "the reply has no message"
    else:
        _take(answer, choice.message or {}, stop)
    return answer


@lru_cache(maxsize=256)
def _reason(written: str | None) -> str:
    """Gemini adds words of its own, as in "content_filter: SAFETY"."""
    return (written or "").partition(":")[0].lower()


def _stop(choice: _Choice) -> Stop | None:
    if not choice.finish_reason:
        message = choice.message or {}
        return "complete" if message.get("content") or message.get("tool_calls") else None
    stop = FINISH_REASONS.get(_reason(choice.finish_reason))
    # OpenRouter reports some of a model's own outcomes as "error", or as an ordinary stop.
    native = FINISH_REASONS.get(_reason(choice.native_finish_reason))
    return native if native and native != "complete" else stop


def _call_was_withheld(choice: _Choice) -> bool:
    if _reason(choice.finish_reason) in MALFORMED_CALL_REASONS:
        return True
    return _reason(choice.native_finish_reason) in MALFORMED_CALL_REASONS


def _text(content: Any) -> str:
    """Content is a string or a list of parts, of which those that hold reasoning are left out."""
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        return _text(content["text"]) if content.get("type", "text") in ("text", "output_text") else ""
    return "".join([_text(part) for part in content])


def _take(answer: Answer, message: Json, stop: Stop) -> None:
    content = _text(message.get("content") or "")
    if refusal := message.get("refusal"):
        content, stop = content or str(refusal), "refusal"
    # Everything else goes back as it came, since each vendor keeps reasoning under a key of its own.
    echo = {key: value for key, value in message.items() if value is not None and key not in _NOT_ECHOED}
    echo["role"] = "assistant"
    calls = []
    if stop == "complete" and (wire_calls := message.get("tool_calls")):
        calls = [_take_call(call, position) for position, call in enumerate(wire_calls)]
        echo["tool_calls"] = wire_calls
        echo.setdefault("content", None)
        answer.call_ids = [call["id"] for call in wire_calls]
    answer.reply = Reply(content, tuple(calls), stop, reasoning=chat_reasoning(message))
    if calls or content:
        answer.echo = (echo,)


def _take_call(call: Json, position: int) -> ToolCall:
    """Read a call, and make it fit to be echoed."""
    function = call["function"]
    name, arguments = function.get("name") or "", function.get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = encode(arguments).decode()
    function.update(echoed_call(name, arguments))
    call.pop("index", None)
    call["id"] = call.get("id") or f"call_{position}"
    call["type"] = "function"
    return ToolCall(name, arguments)
