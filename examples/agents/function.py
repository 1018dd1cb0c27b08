"""An agent as a Python function."""

import httpx
from model import converse

from engine import Episode, ProviderError


async def agent(episode: Episode) -> None:
    async def call_tool(name, arguments):
        return (await episode.call_tool(name, arguments)).text

    tools = [(tool.name, tool.description, tool.parameters) for tool in episode.tools]
    try:
        await converse(episode.instructions, episode.history, episode.request, tools, call_tool, episode.say)
    except httpx.HTTPError as error:
        raise ProviderError(f"The model call failed: {error}") from error  # an outage is run again, not graded
