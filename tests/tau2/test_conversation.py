"""Upstream's rules of conversation. They need no checkout, so they are tried on a task of the small shop."""

from dataclasses import dataclass, replace

import pytest

from engine.models.protocol import Reply
from engine.records.transcript import Message, Prompt
from engine.suites.protocol import Limits, Suite
from engine.suites.tau2.user import SimulatedUser
from tests.trial.playing import LATE, Canned, calling, play, solution

pytestmark = pytest.mark.anyio


@dataclass(eq=False)
class Rules(Suite):
    def user(self, case, model, meter, nudges):
        return SimulatedUser(model.start(Prompt(("You are a customer.",)), meter), ["###STOP###"])


CASE = replace(LATE, suite=Rules(greeting="Hello?", limits=Limits(turns=1000, steps=1000)))
LOOK_UP = solution()[0]


async def test_the_user_answers_a_greeting_and_its_stop_leaves_the_agent_no_turn():
    agent, user = Canned("Which order?"), Canned("It is late.", "Never mind. ###STOP### Bye")
    trial, detail = await play(agent, CASE, user=user)
    assert trial.ending == "user_done"
    assert agent.heard == [[Message("assistant", "Hello?"), Message("user", "It is late.")]]
    assert user.heard == [[Message("user", "Hello?")], [Message("user", "Which order?")]]
    assert [m.text for m in detail.messages] == ["Hello?", "It is late.", "Which order?", "Never mind. ###STOP### Bye"]


async def test_a_user_that_stops_at_once_ends_it_before_the_agent_is_asked():
    agent = Canned("Hello.")
    trial, _ = await play(agent, CASE, user=Canned("###STOP###"))
    assert trial.ending == "user_done"
    assert agent.heard == []


async def test_neither_side_sees_the_others_calls_or_the_words_beside_them():
    with_words = Reply("Let me look. ###STOP###", LOOK_UP.calls)
    agent, user = Canned(with_words, "It is on its way."), Canned(with_words, "It is late.", "###STOP###")
    await play(agent, CASE, user=user)
    assert [[message.role for message in news] for news in user.heard] == [["user"], ["tool"], ["user"]]
    assert user.heard[2][0].text == "It is on its way."
    assert [message.text for message in agent.heard[0]] == ["Hello?", "It is late."]


@pytest.mark.parametrize(
    ("agent", "user", "replies"),
    [
        (["And?"], ["Go on."], (100, 100)),
        ([LOOK_UP], ["Go on."], (100, 1)),
        (["And?"], ["Go on.", LOOK_UP], (1, 100)),
        (["And?"], [LOOK_UP], (0, 100)),
    ],
)
async def test_two_hundred_steps_count_both_sides_and_each_batch_of_results(agent, user, replies):
    agent, user = Canned(*agent), Canned(*user)
    trial, _ = await play(agent, CASE, user=user)
    assert trial.ending == "step_limit"
    assert (len(agent.heard), len(user.heard)) == replies


async def test_ten_errors_count_both_sides():
    agent = Canned(calling("nothing"))
    trial, _ = await play(agent, CASE, user=Canned(*[calling("nothing")] * 4, "Help."))
    assert trial.ending == "error_limit"
    assert len(agent.heard) == 6


async def test_the_users_reasoning_is_not_heard_and_ends_nothing():
    agent = Canned("Which order?")
    await play(agent, CASE, user=Canned("<think>It is too soon for ###STOP###.</think>It is late.", "###STOP###"))
    assert agent.heard == [[Message("assistant", "Hello?"), Message("user", "It is late.")]]


@pytest.mark.parametrize("reply", ["", " \n", "<think>Hm.</think>"])
async def test_an_empty_reply_from_the_user_is_an_error_and_not_the_agents_failure(reply):
    trial, _ = await play(Canned("And?"), CASE, user=Canned("Help.", reply))
    assert trial.status == "error"
    assert "plays the user" in trial.error
