"""Anthropic Messages."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Literal

import msgspec

from benchmarks.provider.completion import signature
from benchmarks.provider.exchange import CacheMark, Call, Completion, Problem, Refusal, Request, Tools, Turn, require
from benchmarks.provider.quota import Quota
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

_OLD_VERSION, _NEW_VERSION = "2023-06-01", "2026-10-21"
_STOP_REASONS = {"length": "max_tokens", "refusal": "refusal", "malformed_call": "schema_enforcement_failed"}

_ERRORS: dict[Refusal, tuple[int, str, str]] = {
    "invalid": (400, "invalid_request_error", "Invalid request."),
    "overflow": (400, "invalid_request_error", "prompt is too long:"),
    "filtered": (400, "invalid_request_error", "Output blocked by content filtering policy"),
    "daily_quota": (400, "invalid_request_error", "You have reached your specified API usage limits."),
    "no_capacity": (429, "rate_limit_error", "There is no capacity for this request."),
    "bad_key": (401, "authentication_error", "invalid x-api-key"),
    "no_credit": (402, "billing_error", "Your credit balance is too low."),
    "unknown_model": (404, "not_found_error", "model:"),
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "server": (500, "api_error", "Internal server error"),
    "outage": (529, "overloaded_error", "Overloaded"),
}


class _Tool(Strict):
    name: str
    input_schema: Json
    description: str = ""
    cache_control: CacheMark | None = None


class _Text(Strict, tag="text"):
    text: str
    citations: list[Json] | None = None
    cache_control: CacheMark | None = None


class _Thinking(Strict, tag="thinking"):
    thinking: str
    signature: str


class _Use(Strict, tag="tool_use"):
    id: str
    name: str
    input: Json
    cache_control: CacheMark | None = None


class _Result(Strict, tag="tool_result"):
    tool_use_id: str
    content: str | list[_Text] = ""
    is_error: bool = False
    cache_control: CacheMark | None = None


_Block = _Text | _Thinking | _Use | _Result


class _Message(Strict):
    role: Literal["user", "assistant"]
    content: str | list[_Block]


class _Body(Strict):
    model: str
    max_tokens: Annotated[int, msgspec.Meta(ge=1)]
    messages: list[_Message]
    system: str | list[_Text] = ""
    tools: msgspec.Raw = NO_TOOLS
    tool_choice: Json | None = None
    stream: bool = False
    cache_control: CacheMark | None = None
    thinking: Json | None = None
    output_config: Json | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    stop_sequences: list[str] | None = None
    service_tier: str = "auto"
    metadata: Json | None = None


_decode = msgspec.json.Decoder(_Body).decode


def read(body: bytes, headers: Mapping[str, str]) -> Request:
    sent = _decode(body)
    _check_parameters(sent, headers.get("anthropic-version"))
    tools = _tools(bytes(sent.tools))
    turns = [turn for message in sent.messages for turn in _turns(message)]
    require(not turns or turns[-1].role != "assistant", "The conversation must end with a user message.")
    check_parameter_names(tools, CLAUDE_PARAMETER)
    late = [mark for message in sent.messages for mark in _marks(message.content)]
    if sent.cache_control:
        late.append(sent.cache_control)
    return Request(
        model=sent.model,
        system=_text(sent.system),
        tools=tools,
        messages=turns,
        stream=sent.stream,
        max_tokens=sent.max_tokens,
        caches=what_is_cached([*tools.cache_marks, *_marks(sent.system)], late),
    )


def _check_parameters(sent: _Body, version: str | None) -> None:
    require(version in (_OLD_VERSION, _NEW_VERSION), "anthropic-version: a known version is required.")
    most = 64_000 if "-4-5" in sent.model else 128_000
    require(sent.max_tokens <= most, f"max_tokens: {sent.max_tokens} > {most}, which is the most for this model.")
    sampling = (sent.temperature, sent.top_p, sent.top_k) != (None, None, None)
    require(version == _OLD_VERSION or not sampling, "temperature, top_p and top_k are not supported in this version.")
    if sent.thinking and sent.thinking.get("type") == "enabled":
        budget = sent.thinking.get("budget_tokens", 0)
        require(1024 <= budget < sent.max_tokens, "budget_tokens must be at least 1024, and below max_tokens.")


def _turns(message: _Message) -> Iterator[Turn]:
    """Text ahead of a result comes out ahead of it, and so leaves its call unanswered."""
    require(message.content, "Messages must have non-empty content.")
    blocks: Sequence[_Block] = [_Text(message.content)] if isinstance(message.content, str) else message.content
    if message.role == "assistant":
        yield _assistant_turn(blocks)
        return
    for block in blocks:
        if isinstance(block, _Result):
            require(block.content or not block.is_error, "content cannot be empty if is_error is true.")
            yield Turn("tool", _text(block.content), answers=block.tool_use_id)
        elif isinstance(block, _Text):
            yield Turn("user", _text([block]))
        else:
            raise Problem("invalid", "thinking and tool_use blocks can only be in assistant messages.")


def _assistant_turn(blocks: Sequence[_Block]) -> Turn:
    turn = Turn("assistant")
    for block in blocks:
        if isinstance(block, _Thinking):
            require(block is blocks[0], "A thinking block must come first.")
            require(block.signature == signature(block.thinking), "Invalid signature in thinking block.")
            turn.thought = block.thinking
        elif isinstance(block, _Use):
            turn.calls = [*turn.calls, Call(block.name, msgspec.json.encode(block.input).decode(), block.id)]
        elif isinstance(block, _Text):
            turn.text += _text([block])
        else:
            raise Problem("invalid", "tool_result blocks can only be in user messages.")
    return turn


def _text(content: str | list[_Text]) -> str:
    if isinstance(content, str):
        return content
    require(all(block.text.strip() for block in content), "Text content blocks must contain non-whitespace text.")
    return "\n\n".join(block.text for block in content)


def _marks(content: str | Sequence[_Block]) -> list[CacheMark]:
    if isinstance(content, str):
        return []
    return [block.cache_control for block in content if not isinstance(block, _Thinking) and block.cache_control]


@lru_cache(maxsize=64)
def _tools(raw: bytes) -> Tools:
    tools = msgspec.json.decode(raw, type=list[_Tool])
    require(all(tool.input_schema.get("type") == "object" for tool in tools), "input_schema.type must be 'object'.")
    marks = [tool.cache_control for tool in tools if tool.cache_control]
    return checked_tools(raw, [(tool.name, tool.input_schema) for tool in tools], marks)


def reply(done: Completion) -> Json:
    usage, answer = done.usage, done.answer
    complete = "tool_use" if answer.calls else "end_turn"
    return {
        "id": f"msg_{done.id}",
        "type": "message",
        "role": "assistant",
        "model": done.model,
        "content": list(_content(done)),
        "stop_reason": _STOP_REASONS.get(answer.stop, complete),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        },
    }


def _content(done: Completion) -> Iterator[Json]:
    if done.thought:
        yield {"type": "thinking", "thinking": done.thought, "signature": signature(done.thought)}
    if done.answer.text:
        yield {"type": "text", "text": done.answer.text}
    for call in done.answer.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.tool, "input": _input(call)}


def _input(call: Call) -> Json:
    """This dialect can carry nothing but an object."""
    try:
        return msgspec.json.decode(call.text, type=Json)
    except msgspec.DecodeError:
        return {}


def events(done: Completion, request: Request) -> Iterator[bytes]:
    whole = reply(done)
    so_far = {**whole["usage"], "output_tokens": 1, "output_tokens_details": None}
    yield event({"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": so_far}})
    yield event({"type": "ping"})
    for index, block in enumerate(whole["content"]):
        blank, deltas = _block_steps(block)
        yield event({"type": "content_block_start", "index": index, "content_block": {**block, **blank}})
        yield from (event({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas)
        yield event({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield event({"type": "message_delta", "delta": ending, "usage": whole["usage"]})
    yield event({"type": "message_stop"})


def _block_steps(block: Json) -> tuple[Json, list[Json]]:
    """The fields that start blank, and the deltas that fill them."""
    kind = block["type"]
    if kind == "tool_use":
        parts = fragments(msgspec.json.encode(block["input"]).decode()) if block["input"] else []
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in ("", *parts)]
    deltas = [{"type": f"{kind}_delta", kind: part} for part in fragments(block[kind])]
    if kind == "text":
        return {"text": ""}, deltas
    return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]


def error(problem: Problem) -> tuple[int, Json]:
    status, kind, message = _ERRORS[problem.kind]
    detail = {"type": kind, "message": f"{message} {problem.detail}".strip()}
    return status, {"type": "error", "error": detail, "request_id": "req_fake"}


def failed_reply(done: Completion) -> Json:
    return error(Problem("outage"))[1]


def failed_event(done: Completion) -> bytes:
    return event(failed_reply(done))


def limit_headers(quota: Quota) -> dict[str, str]:
    headers = {}
    for unit, bucket in quota.buckets.items():
        reset = datetime.now(UTC) + timedelta(seconds=bucket.full_in)
        headers[f"anthropic-ratelimit-{unit}-limit"] = str(bucket.per_minute)
        headers[f"anthropic-ratelimit-{unit}-remaining"] = str(bucket.remaining)
        headers[f"anthropic-ratelimit-{unit}-reset"] = reset.strftime("%Y-%m-%dT%H:%M:%SZ")
    return headers
