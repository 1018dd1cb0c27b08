"""An agent that makes its own model calls. With an endpoint, it sends them to an address that the engine serves."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from engine.agents.external import ExternalAgent
from engine.agents.model_calls import open_calls
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.mcp.access import bind, require_extra, url_of
from engine.models.forwarding import Forwarder
from engine.models.providers import Providers
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation

if TYPE_CHECKING:
    from starlette.types import ASGIApp


class ProxiedAgent(ExternalAgent):
    address = ("127.0.0.1", 0)

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        if settings.endpoint:
            self.model = settings.resolve(context.endpoints, context.folder, context.where)

    def check(self, cases: Collection[Case]) -> None:
        super().check(cases)
        if self.model:
            require_extra(self.context.where)

    @asynccontextmanager
    async def listening(self, providers: Providers, others: "ASGIApp | None" = None) -> AsyncIterator[None]:
        """Serve the model addresses at `base_url`, along with whatever else the agent is to reach there."""
        from engine.agents.model_server import ModelServer
        from engine.mcp.listener import listening

        self._server = ModelServer(others)
        if self.model:
            self._forwarder = Forwarder(self.model, providers)
            self._hidden = self.secrets()
        with bind(*self.address, self.context.where) as listener:
            self.base_url = self.settings.callback.url.rstrip("/") if self.settings.callback else url_of(listener)
            async with listening(self._server, listener):
                yield

    async def act(self, conversation: Conversation) -> None:
        if self.model is None:
            await super().act(conversation)
            return
        async with open_calls(conversation, self._forwarder, self._hidden) as calls:
            with self._server.address(calls) as path:
                conversation.model_url = self.base_url + path
                await super().act(conversation)
        conversation.agent_runs_code = False  # it may have been cancelled

    def model_pin(self) -> dict[str, Any]:
        """As a part of `behavior`."""
        return self.model.pin() if self.model else {}
