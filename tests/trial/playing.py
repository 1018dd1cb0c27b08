"""Single trials on the shop suite, with canned models."""

from dataclasses import replace

import orjson

from engine.agents.function import FunctionAgent
from engine.agents.model import converse
from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import AgentSettings
from engine.agents.simulated.agent import SimulatedAgent
from engine.agents.simulated.profiles import Simulation
from engine.models.protocol import Reply
from engine.records.spend import Spend
from engine.records.transcript import ToolCall
from engine.running.runner import Runner
from engine.suites.folder import load_folder
from engine.trial.config import TrialConfig
from tests.project import SHOP

CASES = {case.id: case for case in load_folder(SHOP).cases}
LATE, DAMAGED = CASES["shop/late"], CASES["shop/damaged/one_of_three"]


class Canned:
    """A model that gives these replies in turn, and remembers what it was sent."""

    def __init__(self, *replies):
        self.replies, self.heard = list(replies), []

    def pin(self):
        return {}

    def start(self, prompt, meter):
        self.prompt, self.meter = prompt, meter
        return self

    async def reply(self, news):
        self.heard.append(list(news))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        self.meter.charge(Spend(0.01, 0.01, 1, input=10))
        return Reply(reply) if isinstance(reply, str) else reply


def calling(tool, **arguments):
    return Reply("", (ToolCall(tool, orjson.dumps(arguments).decode()),))


def solution(case=LATE):
    return [Reply("", (call.as_written(),)) for call in case.task.reference]


def with_task(case, **fields):
    return replace(case, task=case.task.__replace__(**fields))


class Providers:
    """Gives each role the canned model that stands in the config."""

    def model(self, canned):
        return canned


class CannedAgent(Agent):
    def __init__(self, settings, context, model):
        super().__init__(settings, context)
        self.canned = model

    async def act(self, conversation):
        await converse(conversation, self.canned.start(conversation.prompt, conversation.meter.role("agent")))

    def behavior(self):
        return {}


async def play(agent, case=LATE, repeat=0, guards=(), user=None, judge=None, approver=None, **config):
    """The agent is a canned model, a Simulation or a function."""
    settings, context = AgentSettings(name="model", guards=list(guards)), AgentContext("test")
    if isinstance(agent, Simulation):
        settings.simulated = agent
        agent = SimulatedAgent(settings, context)
    else:
        agent = (CannedAgent if isinstance(agent, Canned) else FunctionAgent)(settings, context, agent)
    models = {role: model for role, model in [("user", user), ("judge", judge), ("approver", approver)] if model}
    return await Runner(TrialConfig(models=models, **config), Providers(), lambda charge: None).run(agent, case, repeat)
