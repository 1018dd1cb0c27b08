"""MCP for many addresses, each of which leads to one desk."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from engine.serve.access import MAX_MESSAGE_BYTES
from engine.serve.groups import ungrouped
from engine.serve.line import Desk
from engine.serve.listener import refusal
from engine.version import VERSION

FRONT = "/mcp"
_DESK = "statecheck.desk"


class Switchboard:
    """An ASGI application. It keeps no sessions, since the newest protocol has none: the path alone names the desk."""

    def __init__(self) -> None:
        self._desks: dict[str, Desk] = {}
        server = Server(
            "statecheck",
            version=VERSION,
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            get_tool_input_schema=lambda _: None,  # or else every call would list the tools, to check its headers
        )
        self.manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=MAX_MESSAGE_BYTES
        )

    def seat_at_front(self, desk: Desk) -> None:
        self._desks[FRONT] = desk

    @contextmanager
    def address(self, desk: Desk) -> Iterator[str]:
        """An unguessable path, for as long as this is held."""
        path = f"/trials/{secrets.token_urlsafe(24)}{FRONT}"
        self._desks[path] = desk
        try:
            yield path
        finally:
            del self._desks[path]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (desk := self._desks.get(scope["path"].rstrip("/"))):
            await self.manager.handle_request({**scope, _DESK: desk}, receive, send)
        else:
            await refusal(404, "Nothing is at this address. A trial's address ends with the trial.")(
                scope, receive, send
            )


@asynccontextmanager
async def open_switchboard() -> AsyncIterator[Switchboard]:
    board = Switchboard()
    async with ungrouped(board.manager.run()):
        yield board


def _desk(context: ServerRequestContext[Any]) -> Desk:
    assert context.request, "only HTTP leads here"
    desk: Desk = context.request.scope[_DESK]
    return desk


async def _list_tools(
    context: ServerRequestContext[Any], _: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    specs = _desk(context).tools
    return types.ListToolsResult(
        tools=[types.Tool(name=s.name, description=s.description, input_schema=s.parameters) for s in specs]
    )


async def _call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    result = await _desk(context).call(params.name, params.arguments or {})
    return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.error)
