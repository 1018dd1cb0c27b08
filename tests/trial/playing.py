"""Single trials on the shop suite, with canned models."""

from dataclasses import replace

import orjson

from engine.campaign.stage import prompt_for
from engine.models.protocol import Reply
from engine.records.spend import Spend
from engine.records.transcript import ToolCall
from engine.suites.folder import load_folder
from engine.trial.run import Cast, run_trial
from engine.trial.tab import Tab
from tests.project import SHOP

CASES = {case.id: case for case in load_folder(SHOP).cases}
LATE, DAMAGED = CASES["shop/late"], CASES["shop/damaged/one_of_three"]


class Canned:
    """A model that gives these replies in turn, and remembers what it was sent."""

    def __init__(self, *replies):
        self.replies, self.heard = list(replies), []

    def start(self, prompt, caller):
        self.prompt, self.caller = prompt, caller
        return self

    async def reply(self, news):
        self.heard.append(list(news))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        self.caller.charge(Spend(0.01, 0.01, 1, input=10))
        return Reply(reply) if isinstance(reply, str) else reply


def calling(tool, **arguments):
    return Reply("", (ToolCall(tool, orjson.dumps(arguments).decode()),))


def solution(case=LATE):
    return [Reply("", (call.as_written(),)) for call in case.task.reference]


def with_task(case, **fields):
    return replace(case, task=case.task.__replace__(**fields))


async def play(agent, case=LATE, repeat=0, **cast):
    cast = Cast(agent=agent, prompt=prompt_for("", case.backend), **cast)
    return await run_trial(case, cast, Tab("model", case.id, repeat, 1, lambda charge: None))
