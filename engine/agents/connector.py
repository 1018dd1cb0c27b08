"""One stable address, for a hosted agent that can be given only one.

`statecheck_begin` gives the status `begun` with the briefing and a `statecheck_trial`. A late call with an old one is
refused. So is another `statecheck_begin`, from the agent's first call until the conversation ends. Waiting for the
agent to begin is not its working time. The tools that are listed are those of the latest trial's backend.
"""

import dataclasses
import secrets
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio
from msgspec.structs import replace

from engine.agents.over_mcp import McpAgent
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.errors import ModelStopped
from engine.mcp.access import bind, read_token, url_of
from engine.mcp.episode import REPORT_USAGE, SAY, RemoteEpisode, as_json, open_remote
from engine.models.providers import Providers
from engine.records.transcript import DONE, ToolSpec
from engine.sandbox.protocol import ToolResult
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation

POLL_SECONDS = 20.0
TICKET = "statecheck_trial"
BEGIN = ToolSpec(
    "statecheck_begin",
    f"Begin the next trial. Gives its instructions, the user's request, and the {TICKET} that every other tool needs. "
    'If the status is "waiting", call this again. If it is "finished", stop.',
    {"type": "object", "properties": {}},
)


@dataclass
class _Offer:
    remote: RemoteEpisode
    ticket: str = field(default_factory=lambda: secrets.token_hex(6))  # short, because a model has to copy it
    begun: anyio.Event = field(default_factory=anyio.Event)
    left: anyio.Event = field(default_factory=anyio.Event)


class ConnectorAgent(McpAgent):
    key = "connector"

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        assert settings.connector
        self._connector = settings.connector
        self.limits = dataclasses.replace(self.limits, concurrency=1)

    def check(self, cases: Collection[Case]) -> None:
        super().check(cases)
        read_token(self._connector.token_env, self.context.where)

    @asynccontextmanager
    async def started(self, providers: Providers, cases: Collection[Case]) -> AsyncIterator[None]:
        from engine.mcp.listener import guarded, listening
        from engine.mcp.router import MCP_PATH, open_router

        token = read_token(self._connector.token_env, self.context.where)
        tools = tuple(next(iter(cases)).agent_tools.values())
        with bind(*self.address, self.context.where) as listener:
            self._toolset = _ConnectorTools(url_of(listener) + MCP_PATH, tools, self._connector.wait_seconds)
            async with open_router() as router, listening(guarded(router, token), listener):
                router.mount(self._toolset)
                try:
                    yield
                finally:
                    self._toolset.finish()

    async def work(self, conversation: Conversation) -> None:
        async with open_remote(conversation, self.price) as remote:
            await self._toolset.offer(remote)


class _ConnectorTools:
    """Every call names its trial, so that a late one can't land in the next."""

    def __init__(self, url: str, tools: Sequence[ToolSpec], wait_seconds: float) -> None:
        self._url, self._wait_seconds = url, wait_seconds
        self._tools: Sequence[ToolSpec] = (*tools, SAY, REPORT_USAGE)  # of the latest trial
        self._offer: _Offer | None = None
        self._news = anyio.Event()
        self._finished = False

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return (BEGIN, *map(_ticketed, self._tools))

    async def offer(self, remote: RemoteEpisode) -> None:
        """Returns when the agent has finished this trial and asks for the next."""
        self._offer = offer = _Offer(remote)
        self._tools = remote.tools
        self._news.set()
        try:
            with remote.conversation.clock.paused(), anyio.move_on_after(self._wait_seconds):
                await offer.begun.wait()
            if not offer.begun.is_set():
                raise ModelStopped(f"no agent called {BEGIN.name} at {self._url} in {self._wait_seconds:g} s.")
            await offer.left.wait()  # meanwhile it may report its usage
        finally:
            self._offer = None

    def finish(self) -> None:
        self._finished = True
        self._news.set()

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name == BEGIN.name:
            return await self._begin()
        if not (offer := self._offer) or arguments.get(TICKET) != offer.ticket:
            return ToolResult.failure(f"{TICKET} names no trial under way. Give the one from {BEGIN.name}.")
        return await offer.remote.call(name, {key: value for key, value in arguments.items() if key != TICKET})

    async def _begin(self) -> ToolResult:
        with anyio.move_on_after(POLL_SECONDS):
            while not self._finished:
                if (offer := self._offer) and offer.remote.episode.over:
                    offer.left.set()
                elif offer and offer.remote.used:
                    return ToolResult.failure(f"A trial is under way. End it first, by saying {DONE}.")
                elif offer:  # perhaps for the second time, if the first answer was lost
                    offer.begun.set()
                    return ToolResult(as_json({"status": "begun", TICKET: offer.ticket, **offer.remote.briefing}))
                if self._news.is_set():
                    self._news = anyio.Event()
                await self._news.wait()
        return ToolResult(as_json({"status": "finished" if self._finished else "waiting"}))


def _ticketed(tool: ToolSpec) -> ToolSpec:
    schema = tool.parameters
    properties = {TICKET: {"type": "string", "description": f"From {BEGIN.name}."}, **schema.get("properties", {})}
    return replace(
        tool, parameters=schema | {"properties": properties, "required": [TICKET, *schema.get("required", ())]}
    )
