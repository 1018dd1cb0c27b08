"""An agent that is an async Python function of an episode."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any

from engine.agents.agent_loop import AgentLoop
from engine.agents.protocol import AgentContext
from engine.agents.proxied import ProxiedAgent
from engine.agents.settings import AgentSettings
from engine.agents.stoppable import stoppable
from engine.errors import InputError
from engine.models.providers import Providers
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation
from engine.trial.episode import AgentFunction, Episode
from engine.usercode import file_named, function_digest, function_file, load_function


class FunctionAgent(ProxiedAgent):
    def __init__(self, settings: AgentSettings, context: AgentContext, function: AgentFunction | None = None) -> None:
        """Without a `function`, it loads the one that the settings name."""
        super().__init__(settings, context)
        self.limits = replace(self.limits, open_files=4)
        if function is None:
            function = load_function(settings.agent or "", context.folder, f"{context.where}: agent")
        else:
            self.limits = replace(self.limits, one_worker="an agent given as an object", local=True)
        if not (iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)):
            raise InputError(f"{context.where}: an agent must be an `async def` function that takes the episode.")
        self._function = function
        self._code = self.version or {"code": function_digest(function, context.where)}
        if not self.version:
            self.code_files = [
                file_named(settings.agent, context.folder) if settings.agent else function_file(function)
            ]

    @asynccontextmanager
    async def started(self, providers: Providers, cases: Collection[Case]) -> AsyncIterator[None]:
        if self.model is None:
            yield
            return
        self._loop = AgentLoop()
        async with self._loop.running(), self.listening(providers):
            yield

    async def act(self, conversation: Conversation) -> None:
        async with self._loop.trial(conversation) if self.model else nullcontext():
            await super().act(conversation)
        if conversation.case.history and not conversation.history_read:
            conversation.flags.add("history_unread")

    async def work(self, conversation: Conversation) -> str | None:
        if self.model:
            return await self._loop.run(self._call, self.price)
        return await stoppable(self._call(Episode(conversation, self.price)))

    async def _call(self, episode: Episode) -> str | None:
        return await self._function(episode)

    def behavior(self) -> dict[str, Any]:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        return {"agent": name, **self._code, **self.model_pin()}
