"""A new kind of agent: it makes the calls that its options list, from something that it starts once."""

from contextlib import asynccontextmanager

from engine.agents.protocol import Agent
from engine.suites.task import Call


class Listed(Agent):
    @asynccontextmanager
    async def started(self, providers, cases):
        self.calls = [Call(**call).as_written() for call in self.settings.options["calls"]]
        yield

    async def act(self, conversation):
        await conversation.step("", self.calls)
        await conversation.step("All done. <DONE>")

    def behavior(self):
        return {"calls": self.settings.options["calls"]}
