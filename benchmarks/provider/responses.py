"""OpenAI Responses, without stored state."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from time import time
from typing import Annotated, Any, Literal

import msgspec

from benchmarks.provider.completion import signature
from benchmarks.provider.exchange import Call, Completion, Request, Tools, Turn, require
from benchmarks.provider.openai import error as error
from benchmarks.provider.openai import limit_headers as limit_headers
from benchmarks.provider.wire import NO_TOOLS, Json, Strict, checked_tools, event, fragments


class _Tool(Strict):
    type: Literal["function"]
    name: str
    parameters: Json | None
    strict: bool | None  # a real server would silently make every property required; here, leaving it out is an error
    description: str | None = None


class _Part(Strict):
    type: Literal["input_text", "output_text", "refusal", "summary_text"]
    text: str = ""
    refusal: str = ""
    annotations: Sequence[Json] = ()
    logprobs: list[Json] | None = None


class _Item(Strict):
    """One struct for every kind of item, since a message may leave its `type` out."""

    type: Literal["message", "reasoning", "function_call", "function_call_output"] = "message"
    id: str = ""
    status: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[_Part] | None = None
    phase: Literal["commentary", "final_answer"] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: str | None = None
    output: str | list[_Part] | None = None


class _Body(Strict):
    model: str
    input: str | list[_Item]
    instructions: str | None = None
    tools: msgspec.Raw = NO_TOOLS
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    stream: bool = False
    store: bool | None = None
    include: list[str] | None = None
    max_output_tokens: Annotated[int, msgspec.Meta(ge=16)] | None = None
    temperature: float | None = None
    top_p: float | None = None
    reasoning: Json | None = None
    text: Json | None = None
    truncation: Literal["auto", "disabled"] | None = None
    prompt_cache_key: str | None = None
    service_tier: str | None = None
    metadata: Json | None = None
    user: str = ""


_decode = msgspec.json.Decoder(_Body).decode
_FAILURE = {"code": "server_error", "message": "The model failed to generate a response."}


def read(body: bytes, headers: Mapping[str, str]) -> Request:
    sent = _decode(body)
    items = [_Item(role="user", content=sent.input)] if isinstance(sent.input, str) else sent.input
    system = [sent.instructions] if sent.instructions else []
    turns: list[Turn] = []
    for item in items:
        if item.type == "function_call_output":
            turns.append(Turn("tool", _text(item.output, "input_text"), answers=item.call_id))
        elif item.type != "message" or item.role == "assistant":
            if not turns or turns[-1].role != "assistant":
                turns.append(Turn("assistant"))
            _add_output(turns[-1], item)
        elif item.role == "user":
            turns.append(Turn("user", _text(item.content, "input_text")))
        else:
            require(item.role, "A message needs a 'role'.")
            system.append(_text(item.content, "input_text"))
    azure = "api-key" in headers
    instructions_come_last = sent.model.startswith(("gpt-6.2", "gpt-6.3"))
    return Request(
        model=sent.model,
        system="\n\n".join(system),
        tools=_tools(bytes(sent.tools)),
        messages=turns,
        stream=sent.stream,
        max_tokens=sent.max_output_tokens or 0,
        uncached_characters=len(sent.instructions or "") if instructions_come_last else 0,
        reasoning_withheld=azure and sent.store is False and "reasoning.encrypted_content" not in (sent.include or ()),
        reasoning_comes_last=azure,
        service_tier="flex" if sent.service_tier == "flex" else "default",
    )


def _add_output(turn: Turn, item: _Item) -> None:
    if item.type == "reasoning":
        require(not turn.text and not turn.calls, "A reasoning item must come before the items it led to.")
        turn.thought = _text(item.summary, "summary_text")
        require(item.encrypted_content, f"Item {item.id!r} not found. Items are not kept when 'store' is false.")
        require(item.encrypted_content == signature(turn.thought), "The encrypted content could not be verified.")
    elif item.type == "function_call":
        require(item.call_id and item.arguments is not None, "A function call needs 'call_id' and 'arguments'.")
        turn.calls = [*turn.calls, Call(item.name, item.arguments, item.call_id)]
    else:
        turn.text += _text(item.content, "output_text", "refusal")


def _text(content: str | Sequence[_Part] | None, *kinds: str) -> str:
    require(content is not None, "An item lacks its content.")
    if isinstance(content, str):
        return content
    require(all(part.type in kinds for part in content or ()), "A content part's type does not fit its item.")
    return "".join(part.text + part.refusal for part in content or ())


@lru_cache(maxsize=64)
def _tools(raw: bytes) -> Tools:
    return checked_tools(raw, [(tool.name, tool.parameters) for tool in msgspec.json.decode(raw, type=list[_Tool])])


def reply(done: Completion) -> Json:
    usage = done.usage
    if done.answer.stop == "malformed_call":
        return _response(done, "failed", error={"code": "tool_use_failed", "message": "Failed to call a function."})
    cut_off = done.answer.stop == "length"
    return _response(
        done,
        "incomplete" if cut_off else "completed",
        incomplete_details={"reason": "max_output_tokens"} if cut_off else None,
        output=list(_output(done)),
        usage={
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        },
    )


def _response(done: Completion, status: str, **fields: Any) -> Json:
    fixed = {"object": "response", "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": []}
    named = {"id": f"resp_{done.id}", "created_at": int(time()), "model": done.model, "status": status}
    return {**fixed, **named, "service_tier": done.service_tier, "error": None, "usage": None, **fields}


def _output(done: Completion) -> Iterator[Json]:
    answer = done.answer
    if done.thought:
        summary = [{"type": "summary_text", "text": done.thought}]
        sealed = None if done.reasoning_withheld else signature(done.thought)
        yield {"type": "reasoning", "id": f"rs_{done.id}", "summary": summary, "encrypted_content": sealed}
    if answer.text:
        part: Json = {"type": "output_text", "text": answer.text, "annotations": []}
        yield {
            "type": "message",
            "id": f"msg_{done.id}",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary" if answer.calls else "final_answer",
            "content": [{"type": "refusal", "refusal": answer.text} if answer.stop == "refusal" else part],
        }
    for call in answer.calls:
        ids = {"id": f"fc_{call.id}", "call_id": call.id}
        yield {"type": "function_call", **ids, "name": call.tool, "arguments": call.text, "status": "completed"}


def events(done: Completion, request: Request) -> Iterator[bytes]:
    whole = reply(done)
    steps: list[tuple[str, Json]] = [("created", {"response": _response(done, "in_progress")})]
    for index, item in enumerate(whole["output"]):
        if item["type"] == "reasoning" and request.reasoning_comes_last:
            item = item | {"encrypted_content": None}
        steps += [(kind, {"output_index": index, **fields}) for kind, fields in _item_steps(item)]
    steps.append((whole["status"], {"response": whole}))
    for number, (kind, fields) in enumerate(steps):
        yield event({"type": f"response.{kind}", "sequence_number": number, **fields})


def _item_steps(item: Json) -> Iterator[tuple[str, Json]]:
    where = {"item_id": item["id"]}
    if item["type"] == "reasoning":
        yield "output_item.added", {"item": {**item, "encrypted_content": (item["encrypted_content"] or "")[:8]}}
    elif item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "arguments": "", "status": "in_progress"}}
        for delta in fragments(item["arguments"]):
            yield "function_call_arguments.delta", {**where, "delta": delta}
        yield "function_call_arguments.done", {**where, "arguments": item["arguments"]}
    else:
        (part,) = item["content"]
        key, extra = ("text", {"logprobs": ()}) if "text" in part else ("refusal", {})
        where["content_index"] = 0
        yield "output_item.added", {"item": {**item, "content": [], "status": "in_progress"}}
        yield "content_part.added", {**where, "part": {**part, key: ""}}
        for delta in fragments(part[key]):
            yield f"{part['type']}.delta", {**where, **extra, "delta": delta}
        yield f"{part['type']}.done", {**where, **extra, key: part[key]}
        yield "content_part.done", {**where, "part": part}
    yield "output_item.done", {"item": item}


def failed_reply(done: Completion) -> Json:
    return _response(done, "failed", error=_FAILURE)


def failed_event(done: Completion) -> bytes:
    return event({"type": "response.failed", "sequence_number": 1000, "response": failed_reply(done)})
