"""Tools from an MCP server that speaks over its standard input and output."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import Client, ConnectionClosedError, MCPError, RequestTimeoutError, StdioServerParameters, stdio_client, types

from engine.records.transcript import ToolSpec
from engine.records.values import clean
from engine.sandbox.external.process import ServerProcess, server_process
from engine.sandbox.external.settings import ServerSettings
from engine.sandbox.protocol import ToolResult
from engine.sandbox.tool import result_of, without_references


@dataclass
class McpServer:
    settings: ServerSettings
    folder: Path

    @asynccontextmanager
    async def start(self, database_url: str) -> AsyncIterator["McpConnection"]:
        async with server_process(self.settings, database_url) as process, AsyncExitStack() as stack:
            program, *words = process.command
            launch = StdioServerParameters(command=program, args=words, env=process.environment, cwd=self.folder)
            with process.log, process.log.makefile("w") as errlog:
                streams = await stack.enter_async_context(stdio_client(launch, errlog))
            stack.push_async_callback(process.end)
            # A result that breaks its own schema is still what an agent would read.
            client = Client(
                nullcontext(streams), read_timeout_seconds=self.settings.timeout, validate_tool_results=False
            )
            try:
                await stack.enter_async_context(client)
            except* MCPError as group:
                raise await process.failure("did not start as an MCP server") from group
            yield McpConnection(self.settings, process, client)


@dataclass
class McpConnection:
    settings: ServerSettings
    process: ServerProcess
    client: Client

    @property
    def is_alive(self) -> bool:
        return not self.process.has_ended

    async def tools(self) -> dict[str, ToolSpec]:
        try:
            page = await self.client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await self.client.list_tools(cursor=page.next_cursor)
                tools += page.tools
        except MCPError as error:
            raise await self.process.failure(f"did not list its tools ({error.message})") from None
        return {tool.name: _spec(tool) for tool in tools}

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
    schema = dict(tool.input_schema)
    definitions = schema.pop("$defs", {}) | schema.pop("definitions", {})
    reads = bool(tool.annotations and tool.annotations.read_only_hint)
    parameters = {"type": "object", "properties": {}} | without_references(schema, definitions)
    return ToolSpec(tool.name, tool.description or tool.title or tool.name, parameters, writes=not reads)


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return str(block.uri) if isinstance(block, types.ResourceLink) else f"[{block.type} left out]"
