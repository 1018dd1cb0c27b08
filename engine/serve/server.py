"""A campaign's tasks, offered to clients over OpenEnv and MCP."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio.to_thread
from starlette.responses import JSONResponse
from starlette.routing import Route, Router, WebSocketRoute
from starlette.types import ASGIApp

from engine.campaign.campaign import Campaign
from engine.campaign.entry import Entry
from engine.campaign.preflight import check_access, check_references
from engine.campaign.settings import EntrySettings
from engine.records.lock import locked
from engine.records.log import Log
from engine.serve.agents import check_tool_names
from engine.serve.ledger import CLIENT, Ledger, pin_run
from engine.serve.listener import guarded, listening, refusal
from engine.serve.lobby import Lobby
from engine.serve.openenv import OpenEnv
from engine.serve.switchboard import FRONT, Switchboard, open_switchboard
from engine.serve.venue import Venue, open_venue
from engine.serve.wire import schemas


@asynccontextmanager
async def serving(
    campaign: Campaign, output: Path, listener: socket.socket, token: str | None, idle_seconds: float
) -> AsyncIterator[None]:
    """Serves until it is left. The campaign's own models take no part."""
    check_access(replace(campaign, entries={}))
    campaign = replace(campaign, entries={CLIENT: Entry(settings=EntrySettings(name=CLIENT), behaviour={})})
    check_tool_names(campaign.cases.values())
    await check_references(campaign, campaign.cases.values())
    with locked(output):
        run = await anyio.to_thread.run_sync(pin_run, campaign, output)
        with Log(output) as log:
            async with (
                open_switchboard() as board,
                open_venue(campaign, Ledger(run, log)) as venue,
                listening(_routes(venue, board, token, idle_seconds), listener),
            ):
                try:
                    yield
                finally:
                    venue.stop()  # before the connections close, which would look like clients leaving


def _routes(venue: Venue, board: Switchboard, token: str | None, idle_seconds: float) -> ASGIApp:
    board.seat_at_front(Lobby(venue, board, idle_seconds))
    private = [
        WebSocketRoute("/ws", OpenEnv(venue, idle_seconds).connect),
        Route(FRONT, board),
        Route("/tasks", JSONResponse(list(venue.campaign.cases)), methods=["GET"]),
        Route("/schema", JSONResponse(schemas()), methods=["GET"]),
    ]
    public = [
        Route("/health", JSONResponse({"status": "healthy"}), methods=["GET"]),
        Route(f"/trials/{{secret}}{FRONT}", board),  # the path is its own token
    ]
    unknown = refusal(404, "Episodes are at /ws for OpenEnv, and at /mcp for MCP. See also /tasks and /schema.")
    return Router(public, default=guarded(Router(private, default=unknown), token))
