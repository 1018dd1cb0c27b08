"""An agent as a command. It reads its trial from standard input, and works over MCP."""

import asyncio
import json
import sys

from mcp import Client
from model import converse


async def work(client, trial, **always):
    """`always` goes into every call, and is kept from the model."""

    async def call_tool(name, arguments):
        result = await client.call_tool(name, json.loads(arguments) | always)
        return result.content[0].text

    async def say(message):
        return json.loads(await call_tool("statecheck_say", json.dumps({"message": message})))["reply"]

    def without_always(schema):
        properties = {name: shape for name, shape in schema.get("properties", {}).items() if name not in always}
        return schema | {
            "properties": properties,
            "required": [n for n in schema.get("required", ()) if n in properties],
        }

    listed = [tool for tool in (await client.list_tools()).tools if not tool.name.startswith("statecheck_")]
    tools = [(tool.name, tool.description, without_always(tool.input_schema)) for tool in listed]
    await converse(trial["instructions"], trial.get("history", []), trial["request"], tools, call_tool, say)


async def take(trial):
    async with Client(trial["mcp_url"]) as client:
        await work(client, trial)


if __name__ == "__main__":
    asyncio.run(take(json.load(sys.stdin)))
