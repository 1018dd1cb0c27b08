"""A campaign's tasks, offered to clients over OpenEnv and MCP."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio.to_thread
from msgspec.structs import replace
from starlette.responses import JSONResponse
from starlette.routing import Route, Router, WebSocketRoute
from starlette.types import ASGIApp

from engine.config.campaign import Campaign, Selection
from engine.config.manifest import manifest_for
from engine.mcp.episode import check_tool_names
from engine.mcp.listener import guarded, listening, refusal
from engine.mcp.router import MCP_PATH, McpRouter, open_router
from engine.records.log import Log
from engine.records.manifest import SERVED_NOTE
from engine.running.preflight import check_access, check_references
from engine.running.store import open_run
from engine.serve.control import ControlTools
from engine.serve.episodes import CLIENT, EpisodeServer, Session
from engine.serve.openenv import OpenEnv
from engine.serve.recorder import RunRecorder
from engine.serve.wire import schemas


@asynccontextmanager
async def serving(
    campaign: Campaign, output: Path, listener: socket.socket, token: str | None, idle_seconds: float
) -> AsyncIterator[None]:
    """Serves until it is left. The campaign's own models take no part."""
    selection = Selection(campaign=campaign, agents={}, config=campaign.config, cases=campaign.cases)
    check_access(selection)
    check_tool_names(campaign.cases.values())
    await check_references(selection, campaign.cases.values())
    selection = Selection(campaign=campaign, agents={CLIENT: Session()}, config=campaign.config, cases=campaign.cases)
    manifest = await anyio.to_thread.run_sync(manifest_for, selection, output)
    manifest = replace(manifest, served=True, notes=[*manifest.notes, SERVED_NOTE])
    async with open_run(output, manifest, selection) as (run, _):
        with Log(output) as log:
            server = EpisodeServer(selection, RunRecorder(run, log))
            server.queue.budget.read_journal(run)
            async with (
                open_router() as router,
                server.started(),
                listening(_routes(server, router, token, idle_seconds), listener),
            ):
                try:
                    yield
                finally:
                    server.stop()  # before the connections close, which would look like clients leaving


def _routes(server: EpisodeServer, router: McpRouter, token: str | None, idle_seconds: float) -> ASGIApp:
    router.mount(ControlTools(server, router, idle_seconds))
    private = [
        WebSocketRoute("/ws", OpenEnv(server, idle_seconds).connect),
        Route(MCP_PATH, router),
        Route("/tasks", JSONResponse(list(server.cases)), methods=["GET"]),
        Route("/schema", JSONResponse(schemas()), methods=["GET"]),
    ]
    public = [
        Route("/health", JSONResponse({"status": "healthy"}), methods=["GET"]),
        Route(f"/trials/{{secret}}{MCP_PATH}", router),  # the path is its own token
    ]
    unknown = refusal(404, "Episodes are at /ws for OpenEnv, and at /mcp for MCP. See also /tasks and /schema.")
    return Router(public, default=guarded(Router(private, default=unknown), token))
