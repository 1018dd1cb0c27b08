"""The entries that are reached over MCP, as agents. The MCP library is loaded only when one is put on stage."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

from engine.campaign.campaign import Campaign
from engine.campaign.settings import Callback, Connector, EntrySettings
from engine.errors import InputError, ModelStopped, ProviderError
from engine.models.transport.network import web_url
from engine.serve.access import bind, read_token, require_extra, url_of
from engine.serve.command import Command
from engine.serve.connector import ConnectorDesk
from engine.serve.line import RESERVED_PREFIX, Line, open_line
from engine.serve.scrub import environment_secrets
from engine.serve.webhook import Webhook
from engine.suites.suite import Case
from engine.trial.episode import Agent, Episode

Launch = Callable[[Line, str], Awaitable[str | None]]
"""Sets an agent to work at a trial's address, and gives its last message."""


def check(campaign: Campaign) -> None:
    """Raise InputError if an entry can't work. Starts nothing."""
    check_tool_names(campaign.cases.values())
    with ExitStack() as ports:
        for entry in (entry.settings for entry in campaign.entries.values() if entry.over_mcp):
            where = _where(campaign, entry)
            require_extra(where)
            if entry.connector:
                read_token(entry.connector.token_env, where)
            else:
                _launch(campaign, entry)
            if address := entry.connector or entry.callback:
                ports.enter_context(bind(address.host, address.port, where))


def check_tool_names(cases: Iterable[Case]) -> None:
    for backend in {case.backend for case in cases}:
        if taken := [name for name in backend.tools if name.startswith(RESERVED_PREFIX)]:
            raise InputError(
                f'The backend "{backend.name}" has a tool "{taken[0]}", but over MCP the names that start with '
                f'"{RESERVED_PREFIX}" are reserved. Rename it.'
            )


@asynccontextmanager
async def mcp_agents(campaign: Campaign) -> AsyncIterator[dict[str, Agent]]:
    """By entry name. One that can't work stops at its first trial, and holds up no other."""
    async with AsyncExitStack() as stack:
        agents: dict[str, Agent] = {}
        for entry in (entry.settings for entry in campaign.entries.values() if entry.over_mcp):
            where = _where(campaign, entry)
            try:
                require_extra(where)
                agents[entry.name] = await stack.enter_async_context(
                    _connected(campaign, entry.connector, where)
                    if entry.connector
                    else _launched(_launch(campaign, entry), entry.callback, where)
                )
            except InputError as error:
                agents[entry.name] = _stopped(str(error))
        yield agents


@asynccontextmanager
async def _launched(launch: Launch, callback: Callback | None, where: str) -> AsyncIterator[Agent]:
    from engine.serve.listener import listening
    from engine.serve.switchboard import open_switchboard

    async def agent(episode: Episode) -> str | None:
        async with open_line(episode) as line:
            with board.address(line) as path:
                try:
                    return await launch(line, base + path)
                except ProviderError:
                    if not episode.over:  # an outage after the last word spoils nothing
                        raise
        return None

    with bind(callback.host, callback.port, where) if callback else bind("127.0.0.1", 0, where) as listener:
        base = callback.url.rstrip("/") if callback else url_of(listener)
        async with open_switchboard() as board, listening(board, listener):
            yield agent


@asynccontextmanager
async def _connected(campaign: Campaign, connector: Connector, where: str) -> AsyncIterator[Agent]:
    from engine.serve.listener import guarded, listening
    from engine.serve.switchboard import FRONT, open_switchboard

    token = read_token(connector.token_env, where)
    tools = tuple(next(iter(campaign.cases.values())).backend.tools.values())
    with bind(connector.host, connector.port, where) as listener:
        desk = ConnectorDesk(url_of(listener) + FRONT, tools, connector.wait_seconds)
        async with open_switchboard() as board, listening(guarded(board, token), listener):
            board.seat_at_front(desk)
            try:
                yield desk.agent
            finally:
                desk.finish()


def _launch(campaign: Campaign, entry: EntrySettings) -> Launch:
    where, settings = _where(campaign, entry), campaign.settings
    tokens = {e.connector.token_env if e.connector else e.webhook_token_env or "" for e in settings.models}
    secrets = environment_secrets([*tokens, *(endpoint.api_key_env or "" for endpoint in settings.endpoints.values())])
    if entry.callback:
        web_url(entry.callback.url, f"{where}: callback.url")
    if entry.webhook is not None:
        return Webhook(entry.webhook, entry.webhook_token_env, where, secrets)
    return Command(entry.command or (), campaign.path.parent, where, secrets, withheld=tokens)


def _stopped(reason: str) -> Agent:
    async def agent(episode: Episode) -> None:
        raise ModelStopped(reason)

    return agent


def _where(campaign: Campaign, entry: EntrySettings) -> str:
    return f'{campaign.path}: "{entry.name}"'
