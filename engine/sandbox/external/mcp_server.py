"""Tools from an MCP server that speaks over its standard input and output."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import Client, ConnectionClosedError, MCPError, RequestTimeoutError, StdioServerParameters, stdio_client, types

from engine.errors import InputError, sole_error
from engine.records.transcript import ToolSpec
from engine.records.values import clean
from engine.sandbox.external.process import ServerProcess, server_process
from engine.sandbox.external.settings import ServerSettings
from engine.sandbox.protocol import ToolResult
from engine.sandbox.references import without_references
from engine.sandbox.tool import result_of
from engine.terminal import warn


def _warn_of_stray_output(record: logging.LogRecord) -> bool:
    """In place of the traceback that the SDK logs for each such line."""
    if not record.getMessage().startswith("Failed to parse"):
        return True
    warn("Warning: an MCP server prints other text among its messages. It should log to standard error.")
    return False


logging.getLogger("mcp.client.stdio").addFilter(_warn_of_stray_output)


class _HandshakeRefused(Exception):
    """The server speaks only the versions of MCP that have none."""


@dataclass
class McpServer:
    settings: ServerSettings
    folder: Path
    has_handshake: bool = True  # tried first, because servers on older SDKs die of any other opening

    @asynccontextmanager
    async def start(self, database_url: str) -> AsyncIterator["McpConnection"]:
        async with AsyncExitStack() as stack:
            try:
                connection = await stack.enter_async_context(self._connected(database_url))
            except* _HandshakeRefused:
                self.has_handshake = False
                connection = await stack.enter_async_context(self._connected(database_url))
            yield connection

    @asynccontextmanager
    async def _connected(self, database_url: str) -> AsyncIterator["McpConnection"]:
        async with server_process(self.settings, database_url) as process, AsyncExitStack() as stack:
            program, *words = process.command
            launch = StdioServerParameters(command=program, args=words, env=process.environment, cwd=self.folder)
            with process.log, process.log.makefile("w") as errlog:
                streams = await stack.enter_async_context(stdio_client(launch, errlog))
            stack.push_async_callback(process.end)
            client = Client(
                nullcontext(streams),
                mode="legacy" if self.has_handshake else "auto",
                read_timeout_seconds=self.settings.timeout,
                validate_tool_results=False,  # a result that breaks its own schema is still what an agent would read
            )
            try:
                await stack.enter_async_context(client)
            except Exception as caught:
                error = sole_error(caught)
                is_silent = isinstance(error, ConnectionClosedError | RequestTimeoutError)
                if self.has_handshake and isinstance(error, MCPError) and not is_silent:
                    raise _HandshakeRefused from None
                raise await process.failure(f"did not start as an MCP server ({error})") from None
            yield McpConnection(self.settings, process, client)


@dataclass
class McpConnection:
    settings: ServerSettings
    process: ServerProcess
    client: Client

    @property
    def is_alive(self) -> bool:
        return not self.process.has_ended

    async def tools(self) -> dict[str, ToolSpec | None]:
        try:
            page = await self.client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await self.client.list_tools(cursor=page.next_cursor)
                tools += page.tools
        except (MCPError, ValueError) as error:
            raise await self.process.failure(f"did not list its tools ({error})") from None
        return {tool.name: _spec(tool) if self.settings.offers(tool.name) else None for tool in tools}

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            result = await self.client.call_tool(name, arguments, self.settings.timeout)
        except ConnectionClosedError:
            raise await self.process.failure(f"died during {name}") from None
        except RequestTimeoutError:
            raise await self.process.failure(f"did not answer {name} in {self.settings.timeout:g} seconds") from None
        except MCPError as refusal:
            return ToolResult.failure(self.process.redacted(refusal.message))
        text = self.process.redacted(clean("\n".join(map(_text, result.content))))
        if result.is_error:
            return ToolResult.failure(text)
        return ToolResult(text or self.process.redacted(result_of(result.structured_content).text))

    def end_trial(self) -> None:
        """A session holds nothing on this side."""


def _spec(tool: types.Tool) -> ToolSpec:
    schema = {key: value for key, value in tool.input_schema.items() if key not in ("$defs", "definitions")}
    try:
        parameters = {"type": "object", "properties": {}} | without_references(schema, tool.input_schema)
    except ValueError as error:
        raise InputError(f'"{tool.name}" can\'t be described to an agent: {error}. Add it to exclude.') from None
    parameters["properties"] = parameters["properties"] or {}
    reads = bool(tool.annotations and tool.annotations.read_only_hint)
    return ToolSpec(tool.name, tool.description or tool.title or tool.name, parameters, writes=not reads)


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return str(block.uri) if isinstance(block, types.ResourceLink) else f"[{block.type} left out]"
