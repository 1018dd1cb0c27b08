"""The output of ThinkingBox's `tb infer`: a trial on each line.

A task is named by its `uid`, and is for evaluation only. Its domain is `metadata.scenario`. Its findings are the first
20 differences, or else the failed assertion. ThinkingBox compares rows by position, so one extra row can show as many
wrong values, and the differences are not counted as defects. Cost is unknown.
"""

import re
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct, field, json

from engine.files.documents import convert
from engine.records.importers.harness import (
    Harness,
    ImportedTrial,
    Repeat,
    Seconds,
    Tokens,
    TranscriptBuilder,
    unmetered,
)
from engine.records.manifest import TaskPin
from engine.records.spend import Spend
from engine.records.transcript import Message
from engine.records.trial import Finding, FindingKind
from engine.records.values import digest

_NAME = "thinkingbox"
_FINDINGS = 20
_ENDINGS = {
    "done": "done",
    "user_done": "user_done",
    "end_turn_tool": "end_tool",
    "user_limit": "turn_limit",
    "no_user_llm": "turn_limit",
    "agent_limit": "step_limit",
    "agent_error": "empty_reply",
}
_GROUP = re.compile(r".*:test_(?:case_)?(\w+)_\d+")
_DIFFERENCE = re.compile(r"^\d+\. Path: (.+)\n +Type: (.+)(?:\n +Result: +(.*)\n +Golden: +(.*))?", re.MULTILINE)
_KINDS: dict[str, FindingKind] = {
    "missing in result (present in golden)": "missing",
    "present in result (missing in golden)": "extra",
}


class _MessageMetadata(Struct):
    tag: str | None = None
    is_dummy: bool = False


class _Text(Struct, tag_field="T", tag="Text"):
    role: str
    content: str
    metadata: _MessageMetadata = field(default_factory=_MessageMetadata)


class _ToolCall(Struct, tag_field="T", tag="ToolCall"):
    name: str
    arguments: Any
    id: str = ""


class _ParallelCalls(Struct, tag_field="T", tag="ParallelToolCall"):
    tool_calls: list[_ToolCall]


class _Response(Struct, tag_field="T", tag="ToolResponse"):
    content: str
    id: str = ""


class _TokenDetails(Struct):
    cached_tokens: Tokens = 0
    reasoning_tokens: Tokens = 0


class _Usage(Struct):
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    input_tokens_details: _TokenDetails = field(default_factory=_TokenDetails)
    output_tokens_details: _TokenDetails = field(default_factory=_TokenDetails)


class _Result(Struct):
    result: bool
    is_system_error: bool = False
    tb: str = ""


class _Error(Struct):
    message: str = ""
    tb: str = ""


class _Metadata(Struct):
    scenario: str = _NAME
    repetition: Repeat | None = None
    time_agent: Seconds = 0.0
    time_tool: Seconds = 0.0
    error: _Error = field(default_factory=_Error)


class _Row(Struct):
    uid: Annotated[str, Meta(min_length=1)]
    messages: list[_Text | _ToolCall | _ParallelCalls | _Response]
    test_result: _Result | None = None
    usage: list[_Usage] | None = None
    metadata: _Metadata = field(default_factory=_Metadata)
    is_system_error: bool = False
    finish_reason: str = ""


def family_of(task_id: str, domain: str) -> str:
    """Tasks whose names differ only in their last number are one family."""
    group = _GROUP.fullmatch(task_id)
    return f"{domain}/{group[1]}" if group else task_id


def _read(document: Any, where: str) -> ImportedTrial:
    row = convert(document, _Row, where)
    metadata, result, messages = row.metadata, row.test_result, _messages(row)
    trial = ImportedTrial(
        task=row.uid,
        pin=_pin(row, messages),
        repeat=metadata.repetition,
        status="pass",
        ending=_ENDINGS.get(row.finish_reason, "unknown"),
        messages=messages,
        seconds=metadata.time_agent + metadata.time_tool or None,  # an error leaves both timers at zero
        agent=_spend(row.usage or []),
        judge=unmetered(),
    )
    if row.is_system_error or result is None:
        trial.status, trial.traceback = "error", metadata.error.tb
        trial.error = metadata.error.message or "It has no test result."
    elif result.is_system_error:
        trial.status, trial.traceback = "error", result.tb
        trial.error = "Its test crashed: " + result.tb.strip().rpartition("\n")[2]
    elif not result.result:
        trial.status, trial.findings, trial.traceback = "fail", _findings(result.tb), result.tb
    return trial


def _pin(row: _Row, messages: list[Message]) -> TaskPin:
    request = next((message.text for message in messages if message.role == "user"), None)
    return TaskPin(
        domain=row.metadata.scenario,
        family=family_of(row.uid, row.metadata.scenario),
        world="" if request is None else digest(request),
        evaluation_only=True,
    )


def _messages(row: _Row) -> list[Message]:
    transcript = TranscriptBuilder()
    for message in row.messages:
        if isinstance(message, _Response):
            transcript.result(message.id, message.content, error=message.content.startswith(('{"error":', "Error")))
        elif isinstance(message, _ToolCall | _ParallelCalls):
            calls = message.tool_calls if isinstance(message, _ParallelCalls) else [message]
            transcript.agent("", [(call.id, call.name, json.encode(call.arguments).decode()) for call in calls])
        elif message.metadata.tag == "think" or message.metadata.is_dummy:
            continue
        elif message.role == "user":
            transcript.user(message.content)
        elif message.role == "assistant":
            transcript.agent(message.content, [])
    return transcript.messages


def _spend(usages: list[_Usage]) -> Spend:
    spend = Spend(None, None, calls=len(usages)) if usages else unmetered()
    for usage in usages:
        cached = usage.input_tokens_details.cached_tokens
        reasoning = min(usage.output_tokens_details.reasoning_tokens, usage.output_tokens)
        # OpenAI's input count includes the cached tokens and Anthropic's doesn't. Only their sizes tell which this is.
        spend.input += usage.input_tokens - cached if cached <= usage.input_tokens else usage.input_tokens
        spend.cached_input += cached
        spend.output += usage.output_tokens - reasoning
        spend.reasoning += reasoning
        if not (usage.input_tokens or usage.output_tokens):
            spend.unmetered += 1
    return spend


def _findings(traceback: str) -> list[Finding]:
    if differences := [_difference(*found.groups()) for found in islice(_DIFFERENCE.finditer(traceback), _FINDINGS)]:
        return differences
    assertion = traceback.rpartition("AssertionError")[2].lstrip(": ").strip().partition("\n")[0]
    return [Finding("rubric" if assertion.startswith("Rubric") else "invariant", assertion or "its test failed")]


def _difference(path: str, how: str, result: str | None, golden: str | None) -> Finding:
    """Only a mismatch of values gives both values: the others give types or lengths in their place."""
    text = f"is {result}, must be {golden}" if how == "value mismatch" and result else how
    return Finding(_KINDS.get(how, "wrong"), text, table=path)


THINKINGBOX = Harness(_NAME, frozenset({"uid", "messages"}), _read)
