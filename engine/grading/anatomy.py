"""What kind of failure it was."""

import re
from collections.abc import Mapping, Sequence

from engine.records.transcript import Message, ToolSpec, exchanges, spoken
from engine.records.trial import NORMAL_ENDINGS, Finding, Signature

# An empty or null value, bare or as the first field of an object whose other fields are only counts of nothing.
_EMPTY = re.compile(r'(\[\]|\{\}|null|""|)|\{"\w+": ?(\[\]|null)(, ?"\w+": ?(\[\]|null|0|false))*\}')


def is_silent(
    messages: Sequence[Message], ending: str, tools: Mapping[str, ToolSpec], *, wrote_without_calls: bool = False
) -> bool:
    """The conversation ended normally, a state-changing tool was called, and the last result was no error."""
    answered = list(exchanges(messages))
    wrote = wrote_without_calls or any(call.name in tools and tools[call.name].writes for call, _ in answered)
    return ending in NORMAL_ENDINGS and wrote and not (answered and answered[-1][1].error)


def signature(
    findings: Sequence[Finding], messages: Sequence[Message], ending: str, tools: Mapping[str, ToolSpec]
) -> Signature:
    """The first that fits. The ThinkingBox paper names these but has no code for them, so the tests are ours."""
    missing = {finding.table for finding in findings if finding.kind == "missing"}
    if missing and _gave_up_on_a_tool(messages, tools):
        return "tool_usage"
    # An extra effect in the same table is the required change, attempted in the wrong place.
    if missing - {finding.table for finding in findings if finding.kind == "extra"}:
        return "no_action"
    answered = any(message.role == "assistant" for message in spoken(messages))
    if ending not in NORMAL_ENDINGS or not answered or any(f.kind in ("response", "rubric") for f in findings):
        return "incomplete_resolution"
    wrong_state = any(finding.kind not in ("conduct", "claim") for finding in findings)
    return "wrong_update" if wrong_state else "incomplete_resolution"


def _gave_up_on_a_tool(messages: Sequence[Message], tools: Mapping[str, ToolSpec]) -> bool:
    """Some tool's last call failed, or the agent made no further call after a lookup that found nothing."""
    answered = list(exchanges(messages))
    if not answered:
        return False
    last_call, last_result = answered[-1]
    is_lookup = last_call.name in tools and not tools[last_call.name].writes
    last_failed = {call.name: result.error for call, result in answered}
    return any(last_failed.values()) or (is_lookup and _EMPTY.fullmatch(last_result.text) is not None)
