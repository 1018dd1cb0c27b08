"""One episode from `statecheck serve`: python openenv_client.py URL TASK_ID

Install `openenv` in an environment of its own, because it needs an older `mcp` than statecheck does.
"""

import asyncio
import json
import sys

from model import converse
from openenv import GenericEnvClient


async def main(url, task_id):
    async with GenericEnvClient(base_url=url) as env:
        result = await env.reset(task_id=task_id)

        async def step(**action):
            nonlocal result
            result = result if result.done else await env.step(action)
            return result.observation

        async def call_tool(name, arguments):
            return (await step(type="call_tool", tool_name=name, arguments=json.loads(arguments))).get(
                "tool_result", ""
            )

        async def say(content):
            seen = await step(type="submit_message", content=content)
            return None if result.done else seen["user_message"]

        start = result.observation
        tools = [(tool["name"], tool["description"], tool["input_schema"]) for tool in start["tools"]]
        await converse(start["system_instructions"], start["messages"][:-1], start["task"], tools, call_tool, say)
    print(result.observation["reward_type"], result.reward)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
