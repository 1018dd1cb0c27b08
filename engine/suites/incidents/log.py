"""Reading a logged conversation: OpenAI's chat messages or Responses items, Anthropic's messages, or a trial's."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from engine.errors import InputError, ToolError
from engine.files.documents import parse_json
from engine.files.text import read_text
from engine.records.markup import without_marker, without_reasoning
from engine.records.transcript import DONE, Message, without_user_calls
from engine.records.values import clean, storable
from engine.sandbox.protocol import parse_arguments
from engine.suites.history import Step

MAX_LOG_BYTES = 50_000_000

_WRAPPERS = ("request", "body", "response", "message", "data", "items")
_UNSEEN = ("reasoning", "thinking", "redacted_thinking", "mcp_list_tools")  # by the user and by the tools


class Log(Struct):
    steps: list[Step]
    notes: list[str] = []  # on what was left out


class _Event(NamedTuple):
    kind: Literal["user", "agent", "call", "result", "other"]
    text: str  # for a call, its arguments; for anything other, its type
    tool: str = ""
    id: str = ""
    fails: bool = False


def read_log(path: Path) -> Log:
    """The file holds messages, or requests with their responses, as one JSON document or as one on each line."""
    events: list[_Event] = []
    last_request: list[_Event] = []
    for where, document in _documents(path):
        for is_whole, found in _parts(document, where):
            if not is_whole:
                events += found
            elif _outline(found[: len(last_request)]) == _outline(last_request):
                events, last_request = list(found), found
            else:
                raise InputError(
                    f"{where}: this request does not go on from the one before it. "
                    "Keep one conversation in the file, or just its last request and response."
                )
    return _log_of(events, str(path))


def trial_log(messages: Sequence[Message], where: str) -> Log:
    """Calls that never reached a tool, or that a guard rolled back, are left out."""
    rollback = max((n for n, message in enumerate(messages) if message.rollback), default=0)
    ran = {message.call for message in messages[rollback:] if message.role == "tool" and not message.skipped}
    events = []
    for message in without_user_calls(messages):
        if message.role in ("user", "assistant"):
            events.append(_Event("user" if message.role == "user" else "agent", message.text))
        elif message.call in ran:
            events.append(_Event("result", message.text, id=str(message.call), fails=message.error))
        events += [_Event("call", c.arguments, c.name, str(c.number)) for c in message.calls if c.number in ran]
    return _log_of(events, where)


def _documents(path: Path) -> list[tuple[str, Any]]:
    text = read_text(path, limit=MAX_LOG_BYTES)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) > 1 and _is_json(lines[0][1]):
        return [(f"{path}, line {number}", parse_json(line, path, number)) for number, line in lines]
    return [(str(path), parse_json(text, path))]


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parts(node: Any, where: str) -> Iterator[tuple[bool, list[_Event]]]:
    """Runs of events, each with whether it is a request that repeats the whole conversation so far."""
    match node:
        case list():
            for n, item in enumerate(node):
                yield from _parts(item, f"{where}[{n}]")
        case {"role": str()}:
            yield False, list(_message(node, where))
        case {"messages": list(messages)}:
            yield True, _events(messages, f"{where}: messages")
            yield from _parts({key: node[key] for key in ("choices", "response") if node.get(key)} or [], where)
        case {"input": str() | list() as sent} if "type" not in node:
            is_whole = not (node.get("previous_response_id") or node.get("conversation"))
            yield is_whole, [_Event("user", sent)] if isinstance(sent, str) else _events(sent, f"{where}: input")
            yield from _parts(node.get("output") or node.get("response") or [], f"{where}: output")
        case {"choices": [{"message": message}, *_]}:
            yield from _parts(message, f"{where}: choices[0].message")
        case {"output": list(items)} if "type" not in node:
            yield False, _events(items, f"{where}: output")
        case dict() if keys := [key for key in _WRAPPERS if isinstance(node.get(key), dict | list)]:
            for key in keys:
                yield from _parts(node[key], f"{where}: {key}")
        case {"type": str()}:
            yield False, list(_block(node, "agent", where))
        case {"error": _}:
            return  # in place of a response
        case _:
            raise InputError(
                f"{where} is not a message, a request or a response of OpenAI's or Anthropic's API. "
                'Give a list of messages, each with a "role" and a "content".'
            )


def _events(items: list[Any], where: str) -> list[_Event]:
    return [event for n, item in enumerate(items) for _, found in _parts(item, f"{where}[{n}]") for event in found]


def _message(message: dict[str, Any], where: str) -> Iterator[_Event]:
    role, content = message["role"].strip().lower(), message.get("content") or message.get("refusal") or []
    if role in ("system", "developer"):
        return
    if role in ("tool", "function"):
        yield _result(message.get("content"), message.get("tool_call_id"), False)
        return
    if role not in ("user", "assistant"):
        raise InputError(f'{where} has the role "{role[:40]}". It must be system, user, assistant or tool.')
    for block in content if isinstance(content, list) else [content]:
        yield from _block(block, "user" if role == "user" else "agent", where)
    calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
    for call in calls if isinstance(calls, list) else [calls]:
        match call:
            case {"function": {"name": str(name)} as function}:
                yield _call(name, function.get("arguments"), call.get("id"))
            case {"name": str(name), "arguments": arguments}:
                yield _call(name, arguments, call.get("id"))
            case _:
                raise InputError(f'{where} has a tool call that lacks a "function" with its "name" and "arguments".')


def _block(block: Any, speaker: Literal["user", "agent"], where: str) -> Iterator[_Event]:
    """A part of a message, or an item of the Responses API."""
    match block:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)} | {"refusal": str(text)}:
            yield _Event(speaker, text)
        case {"type": "tool_use" | "mcp_tool_use", "name": str(name)}:
            yield _call(name, block.get("input"), block.get("id"))
        case {"type": "tool_result" | "mcp_tool_result"}:
            yield _result(block.get("content"), block.get("tool_use_id"), block.get("is_error"))
        case {"type": "function_call", "name": str(name)}:
            yield _call(name, block.get("arguments"), block.get("call_id"))
        case {"type": "function_call_output"}:
            yield _result(block.get("output"), block.get("call_id"), False)
        case {"type": "mcp_call", "name": str(name)}:
            yield _call(name, block.get("arguments"), block.get("id"))
            yield _result(block.get("error") or block.get("output"), block.get("id"), block.get("error"))
        case {"type": str(kind)}:
            if kind not in _UNSEEN:
                yield _Event("other", kind)
        case _:
            raise InputError(f'{where} has content that is neither text nor a part with a "type".')


def _call(name: str, arguments: Any, call_id: Any) -> _Event:
    return _Event("call", _text(arguments), name, str(call_id or ""))


def _result(content: Any, call_id: Any, fails: Any) -> _Event:
    match content:
        case [{"type": "text" | "input_text" | "output_text"}, *_]:
            content = "\n".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    return _Event("result", _text(content), id=str(call_id or ""), fails=bool(fails))


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(storable(value), ensure_ascii=False)


def _outline(events: Sequence[_Event]) -> list[str]:
    """What stays the same from one request to the next. An agent may shorten its old results."""
    return [event.text if event.kind == "user" else event.kind for event in events]


def _log_of(events: Sequence[_Event], where: str) -> Log:
    log = Log([])
    unanswered: list[tuple[str, Step]] = []  # some providers give every call the same id
    for event in events:
        text = clean(event.text)
        if event.kind == "call":
            step = Step(tool=clean(event.tool))
            unanswered.append((event.id, step))
            try:
                step.arguments = parse_arguments(text)
                log.steps.append(step)
            except ToolError as error:
                log.notes.append(f"Left out a call of {step.tool}. {error}")
        elif event.kind == "result":
            places = [n for n, (call_id, _) in enumerate(unanswered) if event.id in (call_id, "")]
            if not places:
                raise InputError(
                    f'{where} has a result for the call "{event.id[:80]}", and no such call before it. '
                    "Give the whole conversation, with its oldest message first."
                )
            _, step = unanswered.pop(places[0])
            step.result, step.fails = text, event.fails
        elif event.kind == "other":
            log.notes.append(f"Left out the log's {text[:40]} content, which a task can't hold.")
        elif event.kind == "agent":
            _add_words(log.steps, "agent", without_marker(without_reasoning(text), DONE))
        else:
            _add_words(log.steps, "user", text)
    if not any(step.user for step in log.steps):
        raise InputError(f"{where} holds no message from a user. Give the requests too, and not only the responses.")
    return log


def _add_words(steps: list[Step], speaker: str, text: str) -> None:
    """Messages in a row from one speaker become one, since a scripted user speaks only when it is spoken to."""
    if not text.strip():
        return
    if not (steps and getattr(steps[-1], speaker)):
        steps.append(Step())
    setattr(steps[-1], speaker, f"{getattr(steps[-1], speaker)}\n\n{text.strip()}".lstrip())
