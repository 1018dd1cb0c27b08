"""An agent that is an async Python function of an episode."""

from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any

from engine.agents.external import ExternalAgent
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.agents.stoppable import stoppable
from engine.errors import InputError
from engine.trial.conversation import Conversation
from engine.trial.episode import AgentFunction, Episode
from engine.usercode import function_digest, load_function


class FunctionAgent(ExternalAgent):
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

    async def work(self, conversation: Conversation) -> str | None:
        return await stoppable(self._call(Episode(conversation, self.price)))

    async def _call(self, episode: Episode) -> str | None:
        return await self._function(episode)

    def behavior(self) -> dict[str, Any]:
        return {"agent": getattr(self._function, "__name__", type(self._function).__name__), **self._code}
