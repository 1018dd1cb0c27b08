import pytest

from engine import Call
from tests.trial.playing import LATE, Canned, play, solution, with_task

pytestmark = pytest.mark.anyio


async def test_a_confirmation_with_the_stop_marker_is_delivered_and_acted_on():
    agent = Canned("Shall I?", *solution(), "It is on hold.")
    trial, _ = await play(agent, user=Canned("Yes, please. <STOP>"))
    assert agent.heard[1][0].text == "Yes, please."
    assert (trial.status, trial.ending, trial.user.calls) == ("pass", "user_done", 1)


async def test_an_empty_reply_is_retried_with_another_prompt_and_then_is_the_simulators_fault():
    user = Canned("", "<think>hmm</think>", " ")
    trial, _ = await play(Canned("Shall I?"), user=user)
    assert len({news[0].text for news in user.heard}) == 3
    assert (trial.status, trial.flags) == ("error", ("user_empty_reply",))


async def test_reasoning_and_quoted_markers_neither_cross_nor_end_the_trial():
    agent = Canned(
        '<think>plan: <DONE></think>I will write "<DONE>" later. Shall I?', "And now?", *solution(), "<DONE>"
    )
    user = Canned('<think>secret <STOP></think>I was told to write "<STOP>". Not yet.', "Go on.")
    trial, _ = await play(agent, user=user)
    assert agent.heard[1][0].text == 'I was told to write "". Not yet.'
    assert not any(word in user.heard[0][0].text for word in ("plan", "DONE"))
    assert (trial.status, trial.turns) == ("pass", 3)


async def test_the_user_model_sees_its_own_facts_and_what_was_said_and_nothing_else():
    user = Canned("<STOP>")
    await play(Canned(*solution(), "Anything else?"), user=user)
    seen = " ".join((*user.prompt.system, user.heard[0][0].text))
    assert LATE.task.facts in seen
    assert "Anything else?" in seen
    assert not any(private in seen for private in ("paid_cents", "T-1", "update_ticket", "hold", "Refund a damaged"))


@pytest.mark.parametrize(
    ("question", "answer", "flags"),
    [
        ("Which order?", "It is ORD-1001. <STOP>", ()),
        ("Which order?", "ORD-1001, or ORD-7777. <STOP>", ("user_invented_id",)),
        ("Is it ORD-1002?", "Yes.", ("user_accepted_wrong_detail",)),
        ("Is it ORD-1002?", "No, ORD-1001.", ()),
        ("Anything else?", "No. <STOP>", ("user_forgot_request",)),
    ],
)
async def test_a_users_own_mistakes_are_flagged_apart(question, answer, flags):
    case = with_task(
        LATE,
        facts="You also want ORD-1001 checked.",
        reference=[Call("get_order", {"order_id": "ORD-1001"})],
        rubrics=[],
    )
    trial, _ = await play(Canned(question, "<DONE>"), case, user=Canned(answer))
    assert trial.flags == flags


async def test_a_scripted_user_says_its_lines_and_leaves():
    trial, detail = await play(Canned("Go on?"), with_task(LATE, script=["One.", "Two."]))
    assert [message.text for message in detail.messages if message.role == "user"][1:] == ["One.", "Two."]
    assert trial.ending == "user_done"


@pytest.mark.parametrize(
    ("said", "nudges", "status", "flagged"),
    [
        (["Which order is it?"], 0, "fail", True),
        (["Please confirm your address."], 1, "pass", False),
        (["Let me know which order it is.", "どの注文でしょうか。"], 2, "pass", False),
        (["Which order?", "Are you sure?"], 2, "pass", False),
        (["Which order?", "Are you sure?"], 1, "fail", True),
        (["I can't help with that."], 2, "fail", False),
    ],
)
async def test_a_scripted_user_answers_only_questions_and_only_so_many(said, nudges, status, flagged):
    trial, _ = await play(Canned(*said, *solution(), "<DONE>"), nudges=nudges)
    assert (trial.status, "unanswered_question" in trial.flags) == (status, flagged)
