"""What the agents that are reached over MCP share. The MCP library is loaded only when one is started."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from engine.agents.protocol import AgentContext, AgentLimits
from engine.agents.proxied import ProxiedAgent
from engine.agents.settings import AgentSettings
from engine.errors import InputError, ProviderError
from engine.mcp.access import bind, require_extra
from engine.mcp.episode import RemoteEpisode, check_tool_names, open_remote
from engine.models.providers import Providers
from engine.models.transport.network import web_url
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation

MESSAGE_CHARS = 64_000
CRASH_CHARS = 4_000


class McpAgent(ProxiedAgent):
    key: str  # that names this kind in a campaign
    default_concurrency: int | None = None

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        fixed = settings.connector or settings.callback
        self.address = (fixed.host, fixed.port) if fixed else ("127.0.0.1", 0)
        self.limits = AgentLimits(
            concurrency=settings.concurrency or self.default_concurrency,
            open_files=6 if self.model else 4,
            one_worker="a fixed port" if fixed else "",
            local=True,
        )
        self._code = self.version or self.code_pin()

    def code_pin(self) -> dict[str, str]:
        raise InputError(
            f"{self.context.where}: its code is not in a file that it names, so it can't be pinned. "
            'Add version = "…", and change that whenever the agent changes.'
        )

    def behavior(self) -> dict[str, Any]:
        return {self.key: self._code, **self.model_pin()}

    def check(self, cases: Collection[Case]) -> None:
        super().check(cases)
        check_tool_names(cases)
        require_extra(self.context.where)
        if callback := self.settings.callback:
            web_url(callback.url, f"{self.context.where}: callback.url")
        bind(*self.address, self.context.where).close()


class LaunchedAgent(McpAgent):
    """It is set to work once for each trial, and given that trial's own address."""

    @abstractmethod
    async def launch(self, remote: RemoteEpisode, url: str) -> str | None:
        """Returns when the agent has finished, with its last message."""

    @asynccontextmanager
    async def started(self, providers: Providers, cases: Collection[Case]) -> AsyncIterator[None]:
        from engine.mcp.router import open_router

        async with open_router() as self._router, self.listening(providers, self._router):
            yield

    async def work(self, conversation: Conversation) -> str | None:
        async with open_remote(conversation, self.price) as remote:
            with self._router.address(remote) as path:
                try:
                    return await self.launch(remote, self.base_url + path)
                except ProviderError:
                    if not remote.episode.over:  # an outage after the last word spoils nothing
                        raise
        return None
