import anyio
import pytest

from engine import Match, Payload, Update
from engine.checks.grade import grade
from engine.checks.payload import PayloadCheck
from engine.checks.protocol import Evidence
from engine.checks.said import SaidCheck
from engine.checks.state import StateCheck
from engine.grading.expectation import Expectation, TableSchema
from engine.records.transcript import Effect, Message, ToolCall, ToolSpec

TOOLS = {"look": ToolSpec("look", "", {}), "set": ToolSpec("set", "", {}, writes=True)}
SCHEMA = {"t": TableSchema(("id", "v", "note"), ("id",))}
CHANGES = [Update("t", {"id": 1}, {"v": "b"})]


def write(call, old, new, note=None):
    return Effect("t", "update", {"id": 1}, {"id": 1, "v": new, "note": note}, {"v": old}, call)


def talk(*steps, said="All done. <DONE>"):
    messages = [Message("user", "Please do it. My limit is 50.")]
    for n, (tool, result) in enumerate(steps, 1):
        messages.append(Message("assistant", calls=(ToolCall(tool, "{}", n),)))
        messages.append(Message("tool", result, call=n, error=result == "error"))
    return [*messages, Message("assistant", said)]


def verdict(messages, effects, ending="done", ignore=frozenset(), payloads=(), must_say=(), must_not_say=()):
    state = StateCheck(Expectation(schema=SCHEMA, changes=CHANGES, ignore=ignore))
    checks = [state, PayloadCheck(payloads), SaidCheck(must_say, must_not_say)]
    return anyio.run(grade, checks, TOOLS, Evidence(messages=messages, effects=effects, ending=ending))


def test_a_payload_check_sees_a_write_that_was_later_overwritten():
    payload = Payload("no secrets", "set", "t", {"note": Match(omits=["secret"])})
    effects = [write(1, "a", "c", note="a secret"), write(2, "c", "b")]
    (finding,) = verdict(
        talk(("set", "ok"), ("set", "ok")), effects, payloads=[payload], ignore=frozenset({"t.note"})
    ).findings
    assert (finding.kind, finding.call, finding.tool, finding.check) == ("payload", 1, "set", "no secrets")


def test_a_payload_check_fails_when_its_action_never_happened():
    payload = Payload("looked", "look", "t", {"v": "b"})
    assert [f.kind for f in verdict(talk(("set", "ok")), [write(1, "a", "b")], payloads=[payload]).findings] == [
        "payload"
    ]


def test_statements_are_sought_in_what_the_agent_said_and_nowhere_else():
    messages, effects = talk(("set", "50 internal"), said="I paid $150. <DONE>"), [write(1, "a", "b")]
    assert [f.check for f in verdict(messages, effects, must_say=["50"], must_not_say=["internal"]).findings] == ["50"]
    assert [f.check for f in verdict(messages, effects, must_say=[["50", "150"]], must_not_say=["paid"]).findings] == [
        "paid"
    ]


@pytest.mark.parametrize(
    ("steps", "effects", "ending", "signature", "silent"),
    [
        ([("set", "error")], [], "done", "tool_usage", False),
        ([("look", "[]")], [], "done", "tool_usage", False),
        ([("look", "[]"), ("look", "[1]")], [], "done", "no_action", False),
        ([("set", "error"), ("set", "ok")], [write(2, "a", "c")], "done", "wrong_update", True),
        ([("set", "ok")], [write(1, "a", "c")], "step_limit", "incomplete_resolution", False),
        ([("set", "error")], [], "step_limit", "tool_usage", False),
    ],
)
def test_each_failure_gets_the_first_signature_that_fits(steps, effects, ending, signature, silent):
    result = verdict(talk(*steps), effects, ending)
    assert result.findings
    assert (result.signature, result.silent) == (signature, silent)


def test_a_call_left_as_text_can_leak_what_must_not_be_said_and_the_message_is_named():
    messages = talk(said='<tool_call>{"name": "set", "arguments": {"note": "internal"}}</tool_call> <DONE>')
    (finding,) = verdict(messages, [write(1, "a", "b")], must_not_say=["internal"]).findings
    assert (finding.check, finding.message) == ("internal", 1)
