"""An agent on Pydantic AI: pip install 'pydantic-ai-slim[openai]'"""

import os

from pydantic_ai import Agent, Tool
from pydantic_ai.exceptions import ModelAPIError

from engine import Episode, ProviderError


async def agent(episode: Episode) -> None:
    def as_tool(spec):
        async def call(**arguments):
            return (await episode.call_tool(spec.name, arguments)).text

        return Tool.from_schema(call, spec.name, spec.description, spec.parameters)

    model = f"openai-chat:{os.environ['MODEL']}"
    heard, history = episode.request, []
    async with Agent(model, instructions=episode.instructions, tools=list(map(as_tool, episode.tools))) as support:
        while heard is not None:
            try:
                result = await support.run(heard, message_history=history)
            except ModelAPIError as error:
                raise ProviderError(f"The model call failed: {error}") from error
            usage, history = result.usage, result.all_messages()
            cached = usage.cache_read_tokens
            episode.report_usage(input=usage.input_tokens - cached, cached_input=cached, output=usage.output_tokens)
            heard = await episode.say(result.output)
