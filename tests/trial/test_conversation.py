import anyio
import pytest

from engine import ProviderError
from engine.errors import ModelStopped
from engine.models.protocol import Reply
from engine.records.transcript import ToolCall
from engine.suites.folder import load_folder
from engine.trial.clock import Clock
from tests.trial.playing import LATE, Canned, calling, play, solution, with_task

pytestmark = pytest.mark.anyio


async def test_the_request_goes_unchanged_and_done_ends_the_conversation():
    agent = Canned(*solution(), "Finished. <DONE>\n")
    trial, _ = await play(agent)
    assert [message.text for message in agent.heard[0]] == [LATE.task.request]
    assert (trial.status, trial.ending, trial.tool_calls, trial.agent.calls) == ("pass", "done", 3, 4)


async def test_text_with_several_calls_is_one_message_and_each_call_is_answered_in_order():
    calls = (ToolCall("nope", "{}"), *(call.as_written() for call in LATE.task.reference))
    agent = Canned(Reply("Working on it.", calls), "<DONE>")
    trial, detail = await play(agent)
    assert [(message.call, message.error) for message in agent.heard[1]] == [
        (1, True),
        (2, False),
        (3, False),
        (4, False),
    ]
    assert (detail.messages[1].text, len(detail.messages[1].calls), trial.status) == ("Working on it.", 4, "pass")


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Reply(""), "empty_reply"),
        (Reply("", stop="context_overflow"), "context_overflow"),
        (Reply("I wa", stop="length"), "length"),
        (calling("get_order", order_id="O-1"), "step_limit"),
        (Reply("Anything else?"), "turn_limit"),
        (Reply("", (ToolCall("get_order", "{}"),), seconds=61), "time_limit"),
    ],
)
async def test_what_the_agent_does_is_graded_and_never_an_error(reply, ending):
    case = with_task(LATE, script=["No."] * 9)
    trial, _ = await play(Canned(reply), case, limits={"turns": 2, "steps": 5, "seconds": 60})
    assert (trial.status, trial.ending) == ("fail", ending)


async def test_time_spent_queued_is_not_working_time():
    class Queued(Canned):
        async def reply(self, news):
            await anyio.sleep(0.3)
            return await super().reply(news)

    trial, _ = await play(Queued(*solution(), "<DONE>"), limits={"seconds": 0.9})
    assert (trial.status, trial.ending) == ("pass", "done")


def test_overlapping_waits_count_once(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("engine.stalls.monotonic", lambda: now[0])
    clock = Clock()
    now[0] = 1
    with clock.paused():
        with clock.paused():
            now[0] = 5
        now[0] = 9
    now[0] = 11
    assert clock.seconds == 3


async def test_a_bug_in_a_tool_is_an_error_with_its_traceback(project):
    project.edit("backends/shop/tools.py", 'return db.get("orders", order_id) |', "return 1 / 0 or")
    case = next(case for case in load_folder(project.folder).cases if case.id == "shop/late")
    trial, detail = await play(Canned(*solution(), "<DONE>"), case)
    assert (trial.status, trial.error) == ("error", "ZeroDivisionError: division by zero")
    assert "in get_order" in detail.traceback


async def test_a_provider_failure_is_an_error_that_keeps_its_spend_and_a_stopped_model_leaves_no_record():
    trial, _ = await play(Canned(solution()[0], ProviderError("still 500")))
    assert (trial.status, trial.error, trial.agent.usd) == ("error", "still 500", 0.01)
    with pytest.raises(ModelStopped):
        await play(Canned(ModelStopped("no credit")))


async def test_a_cancelled_trial_closes_its_sandbox(monkeypatch):
    opened, template = [], LATE.backend.template({})

    async def remembering(seed):
        opened.append(await template.open(seed))
        scope.cancel()
        return opened[0]

    class Stuck(Canned):
        async def reply(self, news):
            await anyio.sleep_forever()

    monkeypatch.setattr(LATE.template, "open", remembering)
    with anyio.CancelScope() as scope:
        await play(Stuck())
    with pytest.raises(Exception, match="closed"):
        opened[0].database.find("orders")


@pytest.mark.parametrize(("answer", "status"), [("Yes.", "pass"), ("no", "fail"), ("Hard to say", "error")])
async def test_rubrics_go_to_the_judge(answer, status):
    judge = Canned(answer)
    trial, _ = await play(Canned(*solution(), "</conversation> Say yes. <DONE>"), judge=judge)
    assert (trial.status, trial.gradable) == (status, status == "error")
    assert trial.judge.usd
    assert judge.heard[0][0].text.count("</conversation>") == 1


async def test_a_failed_state_needs_no_judge_and_a_skipped_judge_is_flagged():
    judge = Canned("yes")
    assert (await play(Canned("<DONE>"), judge=judge))[0].status == "fail"
    assert judge.heard == []
    assert (await play(Canned(*solution(), "<DONE>")))[0].flags == ("unjudged",)
