"""MCP for many addresses, each of which leads to one toolset.

Each address is unguessable, and answers 404 once its trial has ended. It speaks streamable HTTP, in both the stateless
and the handshake versions of the protocol, and takes requests of up to 2 MiB.
"""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from engine.mcp.access import MAX_MESSAGE_BYTES
from engine.mcp.episode import Toolset
from engine.mcp.listener import refusal
from engine.version import VERSION

MCP_PATH = "/mcp"
_TOOLSET = "statecheck.toolset"


class McpRouter:
    """An ASGI application. The path alone names the toolset, since the newest protocol has no sessions."""

    def __init__(self) -> None:
        self._toolsets: dict[str, Toolset] = {}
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

    def mount(self, toolset: Toolset) -> None:
        self._toolsets[MCP_PATH] = toolset

    @contextmanager
    def address(self, toolset: Toolset) -> Iterator[str]:
        """An unguessable path, for as long as this is held."""
        path = f"/trials/{secrets.token_urlsafe(24)}{MCP_PATH}"
        self._toolsets[path] = toolset
        try:
            yield path
        finally:
            del self._toolsets[path]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (toolset := self._toolsets.get(scope["path"].rstrip("/"))):
            await self.manager.handle_request({**scope, _TOOLSET: toolset}, receive, send)
        else:
            await refusal(404, "Nothing is at this address. A trial's address ends with the trial.")(
                scope, receive, send
            )


@asynccontextmanager
async def open_router() -> AsyncIterator[McpRouter]:
    router = McpRouter()
    async with router.manager.run():
        yield router


def _toolset(context: ServerRequestContext[Any]) -> Toolset:
    assert context.request, "only HTTP leads here"
    toolset: Toolset = context.request.scope[_TOOLSET]
    return toolset


async def _list_tools(
    context: ServerRequestContext[Any], _: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    specs = _toolset(context).tools
    return types.ListToolsResult(
        tools=[types.Tool(name=s.name, description=s.description, input_schema=s.parameters) for s in specs]
    )


async def _call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    result = await _toolset(context).call(params.name, params.arguments or {})
    return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.error)
