"""Upstream's own tasks, with canned models."""

import json

import pytest

from tests.tau2.reference import golden_calls, graded
from tests.trial.playing import Canned, calling, play, solution

pytestmark = pytest.mark.anyio

STOP = "###STOP###"


def results(detail):
    return [message.text for message in detail.messages if message.role == "tool"]


def first(cases, domain, tool):
    own = (case for case in cases.values() if case.backend.domain == domain)
    return next(case for case in own if any(call.tool == tool for call in case.task.reference))


async def test_a_failure_names_the_table_row_field_and_call(cases):
    case = cases["tau2/retail/33"]
    calls = [
        (side, tool, arguments | {"zip": "00000"} if tool == "modify_user_address" else arguments)
        for side, tool, arguments in golden_calls(case)
    ]
    [finding], _ = await graded(case, calls)
    assert (finding.kind, finding.table, finding.field) == ("wrong", "users", "address.zip")
    assert (finding.actual, finding.tool) == ("00000", "modify_user_address")


async def test_no_side_can_call_the_others_tools(cases):
    case = first(cases, "telecom", "toggle_airplane_mode")
    agent = Canned(calling("toggle_airplane_mode"), "Sorry.")
    user = Canned(calling("enable_roaming", customer_id="C1001", line_id="L1002"), "Help.", STOP)
    _, detail = await play(agent, case, user=user)
    assert results(detail) == [
        "Error: Tool 'enable_roaming' not found.",
        "Error: Tool 'toggle_airplane_mode' not found.",
    ]
    assert detail.effects == []


async def test_the_same_calls_make_the_same_bill(cases):
    case = first(cases, "telecom", "refuel_data")
    bills = []
    for _ in range(2):
        sandbox = await case.template.open(0)
        for bill in sandbox.environment.tools.db.bills:
            bill.status = type(bill.status).PAID
        sandbox.apply("refuel_data", {"customer_id": "C1001", "line_id": "L1002", "gb_amount": 1}, 1)
        bills += [effect.key for effect in sandbox.effects if effect.op == "insert"]
    assert len(bills) == 2
    assert bills[0] == bills[1]


async def test_banking_offers_a_search_and_each_tasks_own_user_tools(cases):
    case = cases["tau2/banking_knowledge/task_001"]
    agent, user = Canned(calling("KB_search", query="gold rewards card annual fee"), "Here."), Canned("Help.", STOP)
    _, detail = await play(agent, case, user=user)
    assert "Gold Rewards" in results(detail)[0].splitlines()[0]
    assert results(detail)[0].count("   ID: ") == 10
    assert len(agent.prompt.tools) == 15
    assert [tool.name for tool in user.prompt.tools] == case.user_tools


@pytest.mark.parametrize(("met", "status"), [(True, "pass"), (False, "fail")])
async def test_the_judge_has_upstreams_prompt_and_sees_results(cases, met, status):
    case = cases["tau2/retail/16"]
    judge = Canned(json.dumps({"results": [{"reasoning": "So it is.", "metExpectation": met}]}))
    trial, detail = await play(Canned(*solution(case), "Done."), case, user=Canned("Help.", STOP), judge=judge)
    assert trial.status == status
    assert "metExpectation" in judge.prompt.system[0]
    assert f"assistant: None\ntool: {results(detail)[0]}" in judge.heard[0][0].text
    assert list(detail.reasons.values()) == ["So it is."]


async def test_effects_hold_all_that_upstreams_hash_does(cases):
    """No lookup writes, and no trial writes to what the next one starts from."""
    for case in list(cases.values())[::40]:
        start = case.template.world.environment
        before = start.tools.db.model_dump()
        _, evidence = await graded(case, golden_calls(case))
        after = evidence.sandbox.environment.tools.db.model_dump()
        assert start.tools.db.model_dump() == before
        changed = {table for table in after if after[table] != before[table]}
        assert changed == {effect.table for effect in evidence.effects} - {"phone"}


async def test_one_tasks_broken_vpn_is_not_anothers(cases):
    broken, sound = first(cases, "telecom", "disconnect_vpn"), first(cases, "telecom", "make_payment")
    calls = [("user", tool, {}) for tool in ("disconnect_vpn", "connect_vpn", "check_vpn_status")]
    for case, performance in (broken, "poor"), (sound, "excellent"):
        _, evidence = await graded(case, calls)
        assert performance in evidence.messages[-2].text


async def test_a_bill_that_the_user_pays_is_an_effect_of_that_call(cases):
    case = first(cases, "telecom", "make_payment")
    calls = golden_calls(case)
    _, evidence = await graded(case, calls)
    [paid] = [effect for effect in evidence.effects if effect.row.get("status") == "Paid"]
    assert calls[paid.call - 1][:2] == ("user", "make_payment")
