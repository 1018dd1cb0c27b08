import pytest

from engine.agents.simulated.profiles import Simulation
from engine.records.transcript import exchanges
from engine.trial.environment import Faults
from tests.trial.playing import DAMAGED, LATE, Canned, calling, play, solution, with_task

pytestmark = pytest.mark.anyio


async def blind_retries(episode):
    for step in DAMAGED.task.reference:
        for _ in range(2):
            if not (await episode.call_tool(step.tool, step.arguments)).error:
                break
    return "Refunded."


async def test_after_a_time_out_a_blind_retry_refunds_twice_and_the_retry_guard_never_does():
    faults, doubled = Faults(timeout_after_write=0.3), 0
    for repeat in range(40):
        _, blind = await play(blind_retries, DAMAGED, repeat, faults=faults)
        trial, guarded = await play(blind_retries, DAMAGED, repeat, faults=faults, guards=["retry"])
        timed_out = next(result.error for call, result in exchanges(blind.messages) if call.name == "refund")
        assert any((f.kind, f.table) == ("extra", "refunds") for f in blind.findings) == timed_out
        assert trial.status == "pass"
        assert sum(effect.table == "refunds" for effect in guarded.effects) == 1
        assert trial.counts.get("retries", 0) >= timed_out
        doubled += timed_out
    assert doubled >= 5


async def test_when_the_guards_retries_run_out_the_agents_own_retry_still_applies_once():
    trial, _ = await play(blind_retries, DAMAGED, faults=Faults(timeout_after_write=1), guards=["retry"])
    assert trial.status == "pass"


async def test_the_retry_guard_leaves_a_real_refusal_alone():
    agent = Canned(calling("refund", order_id="O-1", cents=9999, reason="late"), "<DONE>")
    assert (await play(agent, guards=["retry"]))[0].counts == {}


async def test_every_model_meets_the_same_faults():
    async def struck(agent):
        trials = [await play(agent(), repeat=n, faults=Faults(transient=0.3, empty_lookup=0.3)) for n in range(20)]
        return [detail.messages[2].text for _, detail in trials]

    first = await struck(lambda: Canned(*solution(), "<DONE>"))
    assert first == await struck(lambda: Simulation(profile="perfect"))
    assert len(set(first)) == 3


async def test_a_stale_lookup_shows_the_state_from_before_the_write():
    agent = Canned(solution()[1], solution()[0], "<DONE>")
    await play(agent, faults=Faults(stale_lookup=1))
    assert '"status":"open"' in agent.heard[2][0].text


async def test_read_back_shows_what_really_changed_and_allows_a_correction():
    wrong = calling("update_ticket", ticket_id="T-1", status="solved")
    agent = Canned(wrong, solution()[2], "<DONE>", solution()[1], "<DONE>")
    trial, _ = await play(agent, guards=["read_back"])
    assert '"status":"solved"' in agent.heard[3][0].text
    assert "hold" not in agent.heard[3][0].text
    assert (trial.status, trial.counts) == ("pass", {"read_backs": 2})


async def test_the_state_check_rolls_back_a_bounded_number_of_times():
    twice = [solution(DAMAGED)[1]] * 2 + ["<DONE>"]
    trial, _ = await play(Canned(*twice, *solution(DAMAGED), "<DONE>"), DAMAGED, guards=["state_check"])
    assert (trial.status, trial.counts) == ("pass", {"rollbacks": 1})
    trial, _ = await play(Canned(*twice * 3), DAMAGED, guards=["state_check"])
    assert ("invariant" in trial.kinds, trial.counts) == (True, {"rollbacks": 2})


async def test_no_guard_depends_on_what_the_task_expects():
    async def transcript(case):
        agent = Canned(*solution(), "<DONE>")
        return (await play(agent, case, guards=["retry", "read_back", "state_check"]))[1].messages

    assert await transcript(LATE) == await transcript(with_task(LATE, expect=DAMAGED.task.expect, ignore=["tickets"]))


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("by", ["function", "model"])
async def test_approval_holds_irreversible_tools_only(by, allowed):
    approver = {"approve": lambda tool, arguments, transcript: allowed and arguments["reason"] == "damaged"}
    approver = approver if by == "function" else {"approver": Canned("yes" if allowed else "no")}
    trial, detail = await play(Canned(*solution(DAMAGED), "<DONE>"), DAMAGED, guards=["approval"], **approver)
    assert trial.counts["approvals"] == 1
    assert {effect.table for effect in detail.effects} == ({"orders", "refunds", "tickets"} if allowed else {"tickets"})


async def test_waiting_for_an_approver_is_not_the_agents_working_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("engine.stalls.monotonic", lambda: now[0])

    def after_an_outage(*_):
        now[0] += 1e6
        return True

    trial, _ = await play(Canned(*solution(DAMAGED), "<DONE>"), DAMAGED, guards=["approval"], approve=after_an_outage)
    assert (trial.status, trial.ending) == ("pass", "done")


def careless_at_first(last_words, *, says_done=False):
    """It refunds twice, unless it has been told that this broke a rule."""

    async def agent(episode):
        requests.append(episode.request)
        for step in [*DAMAGED.task.reference, *([] if episode.objection else [DAMAGED.task.reference[1]])]:
            await episode.call_tool(step.tool, step.arguments)
        if says_done:
            await episode.say("Refunded. <DONE>")
        return last_words

    agent.requests = requests = []
    return agent


@pytest.mark.parametrize("says_done", [False, True])
@pytest.mark.parametrize("last_words", [None, "Refunded."])
async def test_an_agent_that_has_returned_is_run_again_with_the_objection(last_words, says_done):
    agent = careless_at_first(last_words, says_done=says_done)
    trial, _ = await play(agent, DAMAGED, guards=["state_check"])
    assert (trial.status, trial.ending, trial.counts) == ("pass", "done", {"rollbacks": 1})
    assert agent.requests[1].startswith(DAMAGED.task.request)
    assert "an order is refunded once at most" in agent.requests[1]


async def test_read_back_reaches_an_agent_that_returns_nothing():
    async def agent(episode):
        if episode.objection:
            assert '"status":"solved"' in episode.objection
            await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "hold"})
        else:
            await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "solved"})
            await episode.call_tool("send_email", LATE.task.reference[2].arguments)

    assert (await play(agent))[0].status == "fail"
    assert (await play(agent, guards=["read_back"]))[0].status == "pass"


async def test_work_is_not_rolled_back_when_no_step_is_left_to_answer_in():
    twice = [solution(DAMAGED)[1]] * 2 + ["<DONE>"]
    trial, detail = await play(Canned(*twice), DAMAGED, guards=["state_check"], limits={"steps": 3})
    assert (trial.counts, trial.ending) == ({}, "done")
    assert sum(effect.table == "refunds" for effect in detail.effects) == 2


async def test_a_cap_on_a_sqlite_backend_leaves_stale_lookups_on(monkeypatch):
    monkeypatch.setattr(LATE.backend, "max_open", 1)
    trial, _ = await play(Canned(*solution(), "<DONE>"), faults=Faults(stale_lookup=1))
    assert trial.counts == {"faults": 1}


@pytest.mark.parametrize("last_words", [None, "Refunded."])
async def test_read_back_does_not_double_the_writes_of_a_right_agent_that_simply_starts_over(last_words):
    async def agent(episode):
        for step in DAMAGED.task.reference:
            assert not (await episode.call_tool(step.tool, step.arguments)).error
        return last_words

    trial, _ = await play(agent, DAMAGED, guards=["read_back"])
    assert (trial.status, trial.ending, trial.counts) == ("pass", "done", {"read_backs": 1})


async def test_an_agent_that_is_run_again_can_go_back_to_a_value_that_it_had_overwritten():
    async def agent(episode):
        await episode.call_tool("send_email", LATE.task.reference[2].arguments)
        for status in ["hold"] if episode.objection else ["hold", "solved"]:
            await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": status})

    assert (await play(agent, guards=["read_back"]))[0].status == "pass"
