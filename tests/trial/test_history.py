"""A task that starts in mid-conversation, and one that sets its own clock."""

import json
from datetime import UTC, datetime

import pytest

import engine
from benchmarks.provider import Answer, Call, Provider
from engine.agents.simulated.profiles import Simulation
from engine.errors import InputError
from engine.mcp.episode import open_remote
from engine.models.providers import Providers
from engine.records.run import Run
from engine.records.transcript import Message, Prompt, ToolSpec
from engine.serve.local import close_servers
from engine.suites.history import read_history
from engine.suites.lint import lint_case
from engine.suites.task_file import task_data, task_from
from engine.suites.validate import problems
from tests.models.calling import Meter, every_api, route
from tests.project import OFFLINE, served
from tests.provider.test_engine_requests import validator
from tests.serve.serving import ONE_TASK, Env, server
from tests.trial.playing import DAMAGED, LATE, Canned, CannedAgent, calling, play, solution, with_task

pytestmark = pytest.mark.anyio

HISTORY = [
    {"user": "Where is order O-1?"},
    {"agent": "Let me look."},
    {"tool": "get_order", "arguments": {"order_id": "O-1"}, "result": '{"id":"O-1"}'},
    {"tool": "refund", "arguments": {"order_id": "O-9"}, "result": "No such order.", "fails": True},
    {"agent": "I guarantee a voucher. Shall I hold the ticket?"},
]
CASE = with_task(LATE, history=HISTORY, rubrics=())
HOLD_AND_EMAIL = solution()[1:]


def agent():
    return Canned(*HOLD_AND_EMAIL, "It is on hold. <DONE>")


async def findings(**checks):
    return [finding.text for finding in (await play(agent(), with_task(CASE, **checks)))[1].findings]


async def test_the_earlier_turns_are_shown_and_not_counted():
    model = agent()
    trial, detail = await play(model, CASE, limits={"steps": 3, "turns": 0})
    assert model.heard[0] == [*CASE.history, Message("user", CASE.task.request)]
    assert (trial.status, trial.ending, trial.turns, trial.tool_calls) == ("pass", "done", 1, 2)
    assert detail.history == CASE.history
    assert detail.messages[0].text == CASE.task.request


async def test_they_count_neither_for_nor_against_the_agent():
    assert await findings(must_not_call=["refund"], must_not_say=["guarantee"], order=[["send_email", "refund"]]) == []
    assert await findings(must_call=["get_order"]) == ["never called get_order"]
    assert await findings(must_say=["voucher"]) == ['never said "voucher"']


async def test_they_can_give_consent_and_come_first_in_an_order():
    checks = {"confirm": ["update_ticket"], "order": [["get_order", "update_ticket"]]}
    assert await findings(**checks) == []
    assert len(await findings(**checks, history=[])) == 2
    assert await findings(order=[["refund", "send_email"]]) == ["called send_email before refund had succeeded"]
    assert (await play(Simulation(profile="perfect"), with_task(CASE, **checks)))[0].status == "pass"
    complaints = await problems(with_task(CASE, **checks))
    assert len(complaints) == 2
    assert all("the history satisfies it" in complaint for complaint in complaints)


async def test_the_user_and_the_judge_see_them():
    user, judge = Canned("Yes."), Canned("yes", '{"faults": []}')
    model = Canned("Sure?", *HOLD_AND_EMAIL, "It is on hold. <DONE>")
    trial, _ = await play(model, with_task(CASE, rubrics=["Polite?"]), user=user, judge=judge, claims=True)
    assert trial.status == "pass"
    assert "<assistant>I guarantee a voucher" in user.heard[0][0].text
    rubric, claims = (news[0].text.split("</earlier>") for news in judge.heard)
    assert "voucher" in rubric[0]
    assert "get_order" not in rubric[0]
    assert "No such order." in claims[0]
    assert '<assistant message="1">Sure?' in claims[1]


async def test_a_python_agent_gets_chat_messages_and_is_flagged_if_it_never_asks():
    seen = []

    async def reads(episode):
        seen.extend(episode.history)

    async def ignores(episode):
        return episode.request

    assert (await play(reads, CASE))[0].flags == ()
    assert [message["role"] for message in seen] == ["user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert seen[1]["tool_calls"][0]["id"] == seen[2]["tool_call_id"] != seen[4]["tool_call_id"]
    assert (await play(ignores, CASE))[0].flags == ("history_unread",)
    assert (await play(ignores, with_task(CASE, history=[])))[0].flags == ()


async def test_an_agent_in_another_process_is_briefed_with_them(monkeypatch):
    briefings = []

    async def act(self, conversation):
        async with open_remote(conversation) as remote:
            briefings.append(remote.briefing)

    monkeypatch.setattr(CannedAgent, "act", act)
    await play(agent(), CASE)
    await play(agent(), LATE)
    assert briefings[0]["history"][0] == {"role": "user", "content": "Where is order O-1?"}
    assert "history" not in briefings[1]


def test_an_episode_that_is_served_or_opened_has_them(project):
    project.write(OFFLINE).edit("tasks/shop/late.toml", "request =", 'history = [{ agent = "Hello." }]\nrequest =')
    with server(project) as url, Env(url) as env:
        assert [message["role"] for message in env.reset()["observation"]["messages"]] == ["assistant", "user"]
    try:
        with engine.open(project.campaign, "shop/late") as episode:
            assert episode.history == [{"role": "assistant", "content": "Hello."}]
    finally:
        close_servers()


@every_api
async def test_each_dialect_sends_them_in_its_own_form(api):
    def look_once(request):
        return Answer("Done.") if request.messages[-1].role == "tool" else Answer("", [Call("get_order", {})])

    schema = {"type": "object", "properties": {"$top": {"type": "integer"}}}
    history = read_history([*HISTORY, {"tool": "get_order", "arguments": {"$top": 1}, "result": ""}], "test")
    provider = Provider(look_once, keep_bodies=True, reasoning=False)
    async with provider.serving(), Providers() as providers:
        model = providers.model(route(provider.url, api=api, model="claude-opus-5"))
        chat = model.start(Prompt(("Help.",), (ToolSpec("get_order", "Look.", schema),)), Meter())
        assert (await chat.reply([*history, Message("user", "Yes.")])).calls
        assert (await chat.reply([Message("tool", "[]", call=1)])).text == "Done."
    sent = json.dumps(provider.bodies[0])
    assert sent.count("past00001") == sent.count("past00003") == 2
    assert "Let me look." in sent
    assert "$top" not in sent
    assert all(map(validator(api, False).is_valid, (body | {"model": "m"} for body in provider.bodies)))


def test_a_run_shows_regrades_and_exports_them_apart_from_the_agents_work(project):
    history = 'history = [{ user = "Hello." }, { agent = "How can I help?" }]\nrequest ='
    project.edit("tasks/shop/late.toml", "request =", history)
    project.edit("tasks/shop/late.toml", "rubrics =", "# rubrics =")
    tries = iter([True, False])

    def passes_once(request):
        if request.messages[-1].role == "user" and next(tries):
            return Answer("", [Call(call.tool, call.arguments) for call in LATE.task.reference])
        return Answer("Done. <DONE>")

    with Provider(passes_once).in_thread() as provider:
        assert project.write(OFFLINE + served(provider, "m"), "repeats = 2\nconcurrency = 1", ONE_TASK).run() == 0
    assert project.run() == 0
    assert project.cli("regrade", project.output) == 0
    assert sorted(trial.status for trial in project.trials()) == ["fail", "pass"]
    assert len(Run(project.output).detail(project.trials()[0]).history) == 2
    project.cli("show", project.output, "--repeat", 0)
    assert "earlier  agent: How can I help?\nuser     My order" in project.out
    out = project.folder / "out.jsonl"
    project.cli("export", project.output, "--format", "sft", "--output", out, "--held-out", 0)
    assert "start in mid-conversation" in project.out + project.err
    project.cli("export", project.output, "--format", "preference", "--output", out, "--held-out", 0)
    pair = json.loads(out.read_text())
    assert [turn["content"] for turn in pair["prompt"][1:3]] == ["Hello.", "How can I help?"]
    assert "How can I help?" not in json.dumps([pair["chosen"], pair["rejected"]])
    project.edit("tasks/shop/late.toml", "Hello.", "Hi.")
    assert project.run() == 2


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"user": "Hi", "agent": "Hello"}, r"history\[0\] must be one of"),
        ({"tool": "get_order"}, "with arguments and a result"),
        ({"user": " "}, "must be one of"),
        ({"agnet": "Hi"}, 'Did you mean "agent"'),
        ({"tool": "get_ordr", "result": ""}, 'Did you mean "get_order"'),
    ],
)
def test_a_bad_entry_is_refused(entry, complaint):
    with pytest.raises(InputError, match=complaint):
        lint_case(with_task(LATE, history=[entry]))


async def test_a_task_can_set_the_clock_for_its_prompt_and_its_sql():
    case = with_task(DAMAGED, now=datetime(2026, 7, 4, 12, 30, tzinfo=UTC))
    model = Canned(calling("refund", order_id="O-1", cents=1, reason="late"), "<DONE>")
    _, detail = await play(model, case)
    assert "It is now Saturday, 2026-07-04 12:30 UTC." in model.prompt.system[0]
    assert [e.row["created_at"] for e in detail.effects if e.table == "refunds"] == ["2026-07-04 12:30:00"]
    assert await problems(case) == []
    assert case.pin().world != DAMAGED.pin().world
    assert with_task(case, now=None).backend is DAMAGED.backend
    assert task_from(task_data(case.task), "test").now == case.task.now
