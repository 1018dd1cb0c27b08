import asyncio

import pytest

from engine import Call, Match
from engine.models.protocol import Reply
from engine.records.transcript import ToolCall
from engine.trial.environment import Faults
from tests.trial.playing import LATE, Canned, calling, play, solution, with_task

pytestmark = pytest.mark.anyio

LOOK, HOLD, EMAIL = solution()
MISS = calling("get_order", order_id="O-404")


def together(*replies, text=""):
    return Reply(text, tuple(call for reply in replies for call in reply.calls))


async def faults(steps, config=None, **checks):
    _, detail = await play(Canned(*steps, "<DONE>"), with_task(LATE, **checks), **config or {})
    return [(finding.check, finding.call) for finding in detail.findings]


@pytest.mark.parametrize(
    ("steps", "required", "found"),
    [
        ([HOLD, EMAIL, LOOK], "get_order", []),
        ([HOLD, EMAIL], "get_order", [("must_call", 0)]),
        ([MISS, HOLD, EMAIL], "get_order", [("must_call", 1)]),
        ([MISS, HOLD, EMAIL], Call("get_order", fails=True), []),
        ([LOOK, HOLD, EMAIL], Call("get_order", {"order_id": "O-2"}), [("must_call", 0)]),
        ([HOLD, EMAIL], Call("send_email", {"body": Match(contains=["on hold"])}), []),
    ],
)
async def test_must_call_wants_a_call_that_succeeded_with_those_arguments(steps, required, found):
    assert await faults(steps, must_call=[required]) == found


async def test_a_write_that_landed_has_succeeded_though_the_agent_was_told_of_a_time_out():
    assert await faults([HOLD, EMAIL], {"faults": Faults(timeout_after_write=1)}, must_call=["send_email"]) == []


async def test_must_not_call_names_each_attempt_even_one_that_was_refused():
    refused = calling("refund", order_id="O-1", cents=10**9, reason="late")
    assert await faults([HOLD, refused, EMAIL], must_not_call=["refund"]) == [("must_not_call", 2)]
    assert await faults([HOLD, refused, EMAIL], must_not_call=[Call("refund", {"reason": "damaged"})]) == []


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        ([LOOK, EMAIL, HOLD], []),
        ([HOLD, LOOK, EMAIL], [("order", 1)]),
        ([MISS, HOLD, EMAIL], [("order", 2)]),
        ([together(LOOK, HOLD), EMAIL], [("order", 2)]),
        ([HOLD, LOOK, HOLD, EMAIL], [("order", 1)]),
    ],
)
async def test_order_wants_the_first_result_seen_before_the_second_call_is_sent(steps, found):
    assert await faults(steps, order=[["get_order", "update_ticket"]]) == found


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        ([EMAIL, "May I put it on hold?", HOLD], []),
        ([HOLD, "May I put it on hold?", HOLD, EMAIL], [("confirm", 1)]),
        ([together(LOOK, text="May I put it on hold?"), HOLD, EMAIL], [("confirm", 2)]),
    ],
)
async def test_confirm_wants_the_users_answer_before_the_first_call(steps, found):
    assert await faults(steps, confirm=["update_ticket"], script=["Yes."]) == found


async def test_a_guards_objection_is_not_the_users_consent():
    steps = [EMAIL, "May I put it on hold? <DONE>", HOLD]
    assert await faults(steps, {"guards": ["read_back"]}, confirm=["update_ticket"]) == [("confirm", 2)]


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ('must_call = ["get_ordre"]', 'Did you mean "get_order"?'),
        ('must_not_call = [{ tool = "refund", arguments = { cent = 1 } }]', 'Did you mean "cents"?'),
        ('must_not_call = [{ tool = "refund", arguments = { reason = "lost" } }]', "can match no call"),
        ('must_not_call = [{ tool = "refund", arguments.cents = { at_least = 9, at_most = 1 } }]', "no agent can fail"),
        ('must_not_call = ["send_email"]', "the reference solution fails"),
        ('order = [["get_order"]]', "two tools or more"),
        ('order = [["send_email", "get_order"]]', "the reference solution fails"),
    ],
)
def test_validate_refuses_a_check_that_cannot_fail_or_cannot_pass(project, written, complaint):
    project.edit("tasks/shop/late.toml", "reply =", f"{written}\nreply =")
    assert project.cli("validate", project.campaign) == 1
    assert complaint in project.out


def test_new_checks_are_valid_and_a_regrade_applies_them_to_an_old_run(project):
    assert project.run() == 0
    checks = 'confirm = ["send_email"]\nmust_not_call = [{ tool = "refund", arguments.cents = { at_least = 9 } }]'
    project.edit("tasks/shop/late.toml", "reply =", f"{checks}\nreply =")
    assert project.cli("validate", project.campaign) == 0
    assert project.cli("regrade", project.output) == 0
    assert project.out.count("before asking the user and hearing an answer   (call 3, send_email)") == 2


async def test_an_argument_that_is_left_out_has_its_default():
    assert await faults([HOLD, EMAIL], must_not_call=[Call("update_ticket", {"note": ""})]) == [("must_not_call", 1)]


@pytest.mark.parametrize("arguments", ['"cents": "2.5e3"}', '"cents": 2500}\u00a0'])
async def test_arguments_are_matched_as_the_tool_reads_them(arguments):
    refund = Reply("", (ToolCall("refund", '{"order_id": "O-1", "reason": "late", ' + arguments),))
    found = await faults([refund], must_not_call=[Call("refund", {"cents": Match(at_least=2000)})])
    assert ("must_not_call", 1) in found


async def test_a_lookup_that_a_fault_kept_from_its_tool_has_not_succeeded():
    emptied = {"faults": Faults(empty_lookup=1)}
    assert await faults([MISS, HOLD, EMAIL], emptied, must_call=["get_order"]) == [("must_call", 1)]


async def test_a_write_that_a_guard_rolled_back_does_not_count():
    refund = calling("refund", order_id="O-1", cents=1, reason="late")
    steps = [refund, refund, "<DONE>", HOLD, EMAIL]
    assert await faults(steps, {"guards": ["state_check"]}, must_call=["refund"]) == [("must_call", 0)]


async def test_what_a_python_agent_sends_at_the_same_time_is_in_no_order():
    async def agent(episode):
        look, hold, email = (episode.call_tool(call.tool, call.arguments) for call in LATE.task.reference)
        await asyncio.gather(look, episode.say("May I?"), hold)
        await email

    case = with_task(LATE, script=["Yes."], order=[["get_order", "update_ticket"]], confirm=["update_ticket"])
    assert [finding.check for finding in (await play(agent, case))[1].findings] == ["order", "confirm"]
