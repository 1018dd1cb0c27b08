"""OpenAI's chat completions, and the many servers that imitate them."""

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
    append_text,
    as_object,
    decode,
    echoed_call,
    encode,
    inclusive_spend,
)
from engine.models.protocol import Reply, Stop
from engine.records.spend import Spend
from engine.records.transcript import Message, Prompt, ToolCall

_STOPS: dict[str, Stop] = {
    "stop": "complete",
    "eos": "complete",
    "tool_calls": "complete",
    "function_call": "complete",
    "length": "length",
    "content_filter": "content_filter",
    "function_call_filter": "complete",  # Gemini withholds a malformed call, which leaves an empty reply
    "sensitive": "content_filter",
    "model_length": "context_overflow",
    "model_context_window_exceeded": "context_overflow",
}
_NOT_ECHOED = ("annotations", "tool_calls")
_SENT_WHOLE = ("role", "id", "type", "name", "format", "data")  # some servers repeat these in every chunk


class _Choice(Struct, gc=False):
    message: Json | None = None
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    model: str | None = None
    provider: Any = None
    error: Any = None


class _Usage(Struct, gc=False):
    prompt_tokens: Count
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_cache_hit_tokens: Count | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None


_COMPLETION = msgspec.json.Decoder(_Completion)


class OpenAIChat(Dialect):
    streaming: ClassVar[Json] = {"stream": True, "stream_options": {"include_usage": True}}

    def path(self, base: str) -> str:
        return f"{base}/chat/completions"

    def preamble(self, system: str, prompt: Prompt) -> Json:
        tools = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in prompt.tools
        ]
        messages = [{"role": "system", "content": system}] if system else []
        return {"tools": tools, "messages": messages} if tools else {"messages": messages}

    def entries(self, news: Sequence[Message], call_ids: Sequence[str]) -> list[Json]:
        ids = iter(call_ids)
        return [
            {"role": "tool", "tool_call_id": next(ids), "content": message.text}
            if message.role == "tool"
            else {"role": "assistant" if message.role == "assistant" else "user", "content": message.text}
            for message in news
        ]

    def answer(self, body: bytes) -> Answer:
        return _answer(decode(_COMPLETION, body))

    def streamed(self, stream: Iterable[Json]) -> Answer:
        whole, choice = _Completion(), _Choice()
        message: Json = {}
        for chunk in stream:
            whole.usage = chunk.get("usage") or whole.usage
            whole.model = chunk.get("model") or whole.model
            whole.provider = chunk.get("provider") or whole.provider
            whole.error = chunk.get("error") or whole.error
            for part in chunk.get("choices") or ():
                _extend(message, part.get("delta") or {})
                choice.finish_reason = part.get("finish_reason") or choice.finish_reason
                choice.error = part.get("error") or choice.error
        choice.message, whole.choices = message, [choice]
        answer = _answer(whole)
        if choice.finish_reason is None:
            answer.error = whole.error or choice.error or "the stream ended early"
            answer.cut = bool(message)
        return answer

    def spend(self, usage: Json) -> Spend:
        counts = msgspec.convert(usage, _Usage, strict=False)
        prompt, completion = counts.prompt_tokens, counts.completion_tokens or 0
        cache = counts.prompt_tokens_details or NO_DETAILS
        # xAI and Gemini count reasoning in the total alone.
        output = max(completion, (counts.total_tokens or 0) - prompt)
        reasoning = (counts.completion_tokens_details or NO_DETAILS).reasoning_tokens or output - completion
        cached = cache.cached_tokens or counts.prompt_cache_hit_tokens or 0
        return inclusive_spend(prompt, cached, cache.cache_write_tokens or 0, output, reasoning)


def _answer(completion: _Completion) -> Answer:
    model, provider = completion.model or "", completion.provider
    answer = Answer(completion.usage, f"{model} via {provider}" if provider and isinstance(provider, str) else model)
    choice = completion.choices[0] if completion.choices else _Choice()
    reason = (choice.finish_reason or "").partition(":")[0]  # Gemini adds its own, as in "content_filter: SAFETY"
    stop = _STOPS.get(reason)
    if error := completion.error or choice.error:
        answer.error = error
    elif stop is None:
        answer.error = f"the reply finished with {choice.finish_reason!r}" if choice.message else "the reply is empty"
    elif choice.message is None and stop == "complete" and reason != "function_call_filter":
        answer.error = "the reply has no message"
    else:
        _take(answer, choice.message or {}, stop)
    return answer


def _take(answer: Answer, message: Json, stop: Stop) -> None:
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join([part["text"] for part in content if part.get("type") == "text"])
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
    answer.reply = Reply(content, tuple(calls), stop)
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


def _extend(whole: Json, delta: Json) -> None:
    """Add a chunk's fragment to the message so far."""
    for key, value in delta.items():
        if isinstance(value, str) and key not in _SENT_WHOLE:
            append_text(whole, key, value)
        elif isinstance(value, list):
            whole[key] = whole.get(key) or []
            for item in value:
                _extend_list(whole[key], item)
        elif isinstance(value, dict) and whole.get(key):
            _extend(whole[key], value)
        elif value is not None and not whole.get(key):
            whole[key] = value


def _extend_list(items: list[Any], item: Any) -> None:
    """Fragments join by index, though some servers give everything the same index or none."""
    if isinstance(item, dict) and ("index" in item or "function" in item):
        held = next((held for held in reversed(items) if held.get("index") == item.get("index")), None)
        if held and not _is_another(held, item):
            _extend(held, item)
            return
    items.append(item)


def _is_another(held: Json, item: Json) -> bool:
    """Calls that lack ids are told apart by their arguments, and encrypted reasoning by its data."""
    if any(item.get(key) and held.get(key) and item[key] != held[key] for key in ("id", "type", "data")):
        return True
    function = item.get("function")
    if not function or item.get("id") or not (function.get("name") and function.get("arguments")):
        return False
    return as_object(held.get("function", {}).get("arguments") or "") is not None
