"""OpenAI chat completions. Reasoning travels in `reasoning_content`, as on the compatible servers that show it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from time import time
from typing import Any, Literal

import msgspec

from benchmarks.provider.exchange import CacheMark, Call, Completion, Problem, Request, Tools, Turn, require
from benchmarks.provider.openai import error as error
from benchmarks.provider.openai import limit_headers as limit_headers
from benchmarks.provider.wire import (
    CLAUDE_PARAMETER,
    NO_TOOLS,
    Json,
    Strict,
    check_parameter_names,
    checked_tools,
    event,
    fragments,
    what_is_cached,
)


class _Signature(Strict):
    name: str
    description: str = ""
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(Strict):
    type: Literal["function"]
    function: _Signature


class _Function(Strict):
    name: str
    arguments: str


class _Call(Strict):
    id: str
    type: Literal["function"]
    function: _Function
    name: str = ""  # not in the reference, but tau2-bench's runner sends it to OpenAI


class _Part(Strict):
    type: Literal["text"]
    text: str
    cache_control: CacheMark | None = None


class _Message(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    name: str = ""
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str = ""


class _StreamOptions(Strict):
    include_usage: bool = False


class _Body(Strict):
    model: str
    messages: list[_Message]
    tools: msgspec.Raw = NO_TOOLS
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    stream: bool = False
    stream_options: _StreamOptions | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    n: Literal[1] | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    response_format: Json | None = None
    prompt_cache_key: str | None = None
    service_tier: str | None = None
    store: bool | None = None
    metadata: Json | None = None
    user: str = ""
    # OpenRouter's own
    provider: Json | None = None
    reasoning: Json | None = None
    cache_control: CacheMark | None = None
    # DeepSeek's own
    thinking: Json | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(body: bytes, headers: Mapping[str, str]) -> Request:
    sent = _decode(body)
    tools = _tools(bytes(sent.tools))
    require(sent.stream or not sent.stream_options, "'stream_options' is only allowed when 'stream' is true.")
    require(tools.names or sent.tools is NO_TOOLS, "'tools' must not be an empty array.")
    require(tools.names or sent.tool_choice is None, "'tool_choice' is only allowed with 'tools'.")
    require(tools.names or sent.parallel_tool_calls is None, "'parallel_tool_calls' is only allowed with 'tools'.")
    _check_vendor_rules(sent, tools)
    system, turns = [], []
    for message in sent.messages:
        require(message.content is not None or message.tool_calls, "A message needs 'content' or 'tool_calls'.")
        require(message.tool_calls != [], "'tool_calls' must not be an empty array.")
        content = message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        if message.role == "system" or message.role == "developer":
            system.append(text)
        else:
            calls = [Call(call.function.name, call.function.arguments, call.id) for call in message.tool_calls or ()]
            turns.append(Turn(message.role, text, calls, message.tool_call_id, message.reasoning_content or ""))
    return Request(
        model=sent.model,
        system="\n\n".join(system),
        tools=tools,
        messages=turns,
        stream=sent.stream,
        stream_usage=bool(sent.stream_options and sent.stream_options.include_usage),
        max_tokens=sent.max_completion_tokens or sent.max_tokens or 0,
        caches=what_is_cached(*_marks(sent)) if sent.model.startswith("anthropic/") else "everything",
    )


def _check_vendor_rules(sent: _Body, tools: Tools) -> None:
    """The model's name tells its vendor, and a name such as "anthropic/claude-opus-5" is one at OpenRouter."""
    if sent.model.startswith(("gpt-", "gemini-", "deepseek-")):
        require(sent.provider is None and sent.reasoning is None, "Unknown parameter: 'provider' or 'reasoning'.")
        require(_marks(sent) == ([], []), "Unknown parameter: 'cache_control'.")
    require(sent.thinking is None or sent.model.startswith("deepseek"), "Unknown parameter: 'thinking'.")
    if "claude" in sent.model:
        check_parameter_names(tools, CLAUDE_PARAMETER)
    elif "gemini" in sent.model:
        check_parameter_names(tools, "[A-Za-z_][A-Za-z0-9_]{0,63}")
        require(not tools.has_examples, 'Unknown name "examples" in a function declaration.')


def _marks(sent: _Body) -> tuple[list[CacheMark], list[CacheMark]]:
    """The cache marks on the system prompt, and those that follow it."""
    early: list[CacheMark] = []
    late: list[CacheMark] = []
    for message in sent.messages:
        if isinstance(message.content, list):
            marks = early if message.role == "system" else late
            marks.extend(part.cache_control for part in message.content if part.cache_control)
    if sent.cache_control:
        late.append(sent.cache_control)
    return early, late


@lru_cache(maxsize=64)
def _tools(raw: bytes) -> Tools:
    tools = msgspec.json.decode(raw, type=list[_Tool])
    return checked_tools(raw, [(tool.function.name, tool.function.parameters) for tool in tools])


def reply(done: Completion) -> Json:
    message: Json = {"role": "assistant", "content": None if done.answer.calls else "", "refusal": None}
    if done.answer.text:
        message[_text_key(done)] = done.answer.text
    if done.thought:
        message["reasoning_content"] = done.thought
    if done.answer.calls:
        message["tool_calls"] = [_call(call, call.text) for call in done.answer.calls]
    choice = {"index": 0, "message": message, **_finish(done)}
    return _envelope(done, "chat.completion", choices=[choice], usage=_usage(done))


def events(done: Completion, request: Request) -> Iterator[bytes]:
    def chunk(finish: Json | None = None, /, **delta: Any) -> bytes:
        choice = {"index": 0, "delta": delta, **(finish or {"finish_reason": None})}
        return event(_envelope(done, "chat.completion.chunk", choices=[choice]))

    yield b": processing\n\n"
    yield chunk(role="assistant")
    for key, text in (("reasoning_content", done.thought), (_text_key(done), done.answer.text)):
        yield from (chunk(**{key: part}) for part in fragments(text))
    for index, call in enumerate(done.answer.calls):
        yield chunk(tool_calls=[{"index": index, **_call(call, "")}])
        for part in fragments(call.text):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": part}}])
    yield chunk(_finish(done))
    if request.stream_usage:
        yield event(_envelope(done, "chat.completion.chunk", choices=[], usage=_usage(done)))
    yield b"data: [DONE]\n\n"


def failed_reply(done: Completion) -> Json:
    return error(Problem("server"))[1]


def failed_event(done: Completion) -> bytes:
    return event(failed_reply(done))


def _envelope(done: Completion, kind: str, **fields: Any) -> Json:
    return {"id": f"chatcmpl-{done.id}", "object": kind, "created": int(time()), "model": done.model, **fields}


def _call(call: Call, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments}}


def _text_key(done: Completion) -> str:
    return "refusal" if done.answer.stop == "refusal" else "content"


def _finish(done: Completion) -> Json:
    if done.answer.stop == "malformed_call":
        if "/" in done.model:
            return {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}
        return {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}
    if done.answer.stop == "length":
        return {"finish_reason": "length"}
    return {"finish_reason": "tool_calls" if done.answer.calls else "stop"}


def _usage(done: Completion) -> Json:
    usage = done.usage
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
