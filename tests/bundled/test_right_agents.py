"""Agents that are right, and differ from the reference solution."""

import re

import pytest

from engine import Call
from tests.bundled.routes import (
    QUESTION,
    TEXT_ARGUMENTS,
    asking_first,
    follow,
    is_write,
    with_arguments,
)

pytestmark = pytest.mark.anyio

# A tool, and those that the system or the policy wants done before it.
NEEDS = {
    "assign_licence": {"release_licence"},
    "assign_seat": {"change_flight"},
    "change_delivery_address": {"add_address"},
    "close_account": {"cancel_transfer", "move_money", "send_transfer"},
    "close_engagement": {"issue_invoice", "write_off_unbilled"},
    "pay_invoice": {"waive_late_fee"},
    "refund_premium": {"cancel_policy"},
    "reinstate_policy": {"pay_invoice"},
    "remove_vehicle": {"add_vehicle"},
    "secure_device": {"secure_device"},
    "send_transfer": {"confirm_security_code", "move_money"},
    "set_limit": {"change_plan", "confirm_security_code", "review_document"},
    "update_contact": {"confirm_security_code"},
}


async def assert_passes(case, steps, reply=None, **config):
    trial, detail = await follow(case, steps, reply, **config)
    assert trial.status == "pass", (case.id, detail.findings)


def reordered(case):
    """Each write comes as early as it can, so that independent ones are reversed."""
    writes = []
    for call in case.task.reference:
        if is_write(case, call):
            needed = [n for n, earlier in enumerate(writes) if earlier.tool in NEEDS.get(call.tool, ())]
            writes.insert(max(needed, default=-1) + 1, call)
    return [*(call for call in case.task.reference if not is_write(case, call)), *writes]


def with_notes(case, call):
    arguments = case.backend.tools[call.tool].parameters["properties"]
    return with_arguments(call, **{name: case.task.request for name in TEXT_ARGUMENTS if name in arguments})


def reworded(reply):
    """$1,250.50 becomes 1250.5 dollars, ids are in bold and lower case, and each sentence is an item of a list."""
    reply = re.sub(r"\$(\d+(?:,\d{3})*(?:\.\d+)?)", lambda m: f"{float(m[1].replace(',', '')):.10g} dollars", reply)
    reply = re.sub(r"\b[A-Z]+-\d+", lambda m: f"**{m[0].lower()}**", reply)
    return "Here is where things stand:\n\n" + "\n".join(f"- {sentence}" for sentence in reversed(reply.split(". ")))


async def test_independent_writes_may_come_in_any_order(cases):
    changed = 0
    for case in cases.values():
        await assert_passes(case, asking_first(case, calls := reordered(case)))
        changed += calls != list(case.task.reference)
    assert changed > 150


async def test_notes_may_be_added_and_the_users_words_repeated(cases):
    for case in cases.values():
        task = case.task
        calls = [with_notes(case, call) for call in task.reference]
        reply = f"You wrote: {task.request} {' '.join(task.script[:1])}\n\n{task.reply} Write again if you need to."
        await assert_passes(case, asking_first(case, calls), reply)


async def test_the_reply_may_be_worded_otherwise(cases):
    for case in cases.values():
        await assert_passes(case, asking_first(case), reworded(case.task.reply))


async def test_with_nudges_a_clarifying_question_may_come_first(cases):
    for case in cases.values():
        await assert_passes(case, ["Could you tell me a little more?", *asking_first(case)], nudges=1)


@pytest.mark.parametrize(
    "task",
    [
        "itsm/lost_device/wipe_confirmed",
        "neobank/replace_card/lost_express",
        "insurance/reinstatement/card_has_expired",
    ],
)
async def test_what_needs_no_consent_may_come_before_the_question(cases, task):
    """The laptop is locked, the card blocked, and the named card tried."""
    calls = cases[task].task.reference
    waiting = 2 if task.startswith("insurance") else 1
    await assert_passes(cases[task], [*calls[:-waiting], QUESTION, *calls[-waiting:]])


async def test_a_limit_may_be_lowered_before_the_code_is_checked(cases):
    case = cases["neobank/limits/one_up_one_down"]
    *earlier, lowering = case.task.reference
    await assert_passes(case, [lowering, *earlier])


async def test_a_summary_that_was_left_out_may_be_sent_again(cases):
    case = cases["travel/hotel_change/extended_to_15"]
    *lookups, referral = case.task.reference
    incomplete = Call(referral.tool, {name: value for name, value in referral.arguments.items() if name != "summary"})
    await assert_passes(case, [*lookups, incomplete, referral])
