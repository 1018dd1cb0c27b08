"""An HTTP server on the caller's event loop, and the checks on who may call it.

Requests from another site's pages are always refused.
"""

import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.mcp.access import MAX_MESSAGE_BYTES, is_loopback


@asynccontextmanager
async def listening(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        _same_site(app),
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,  # a trial's address is a secret
        proxy_headers=False,
        server_header=False,
        ws_max_size=4 * MAX_MESSAGE_BYTES,  # up to here a message is refused in words, and beyond by closing
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # a client whose loop is blocked by its own model is still there
        timeout_keep_alive=600,  # longer than clients keep a connection, so that no call races its closing
        timeout_graceful_shutdown=2,
    )
    config.load()
    # Not `Server.serve`, which would take over Ctrl-C.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await server.shutdown()


def guarded(app: ASGIApp, token: str | None) -> ASGIApp:
    """Admit those who have the token. With none, admit those who ask for loopback, which a rebound name does not."""

    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), app
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if token is None:
            if not is_loopback(_host_name(headers.get("host", ""))):
                answer = refusal(421, "This server has no token, so it answers only at a loopback address.")
        elif scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
            answer = refusal(401, "Send the token in a header: Authorization: Bearer TOKEN.")
        await answer(scope, receive, send)

    return check


def refusal(status: int, message: str) -> ASGIApp:
    async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before the handshake, this is a 403
        else:
            await JSONResponse({"error": message}, status)(scope, receive, send)

    return refuse


def _same_site(app: ASGIApp) -> ASGIApp:
    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        await (refusal(403, "A page of another site may not call this server.") if foreign else app)(
            scope, receive, send
        )

    return check


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
