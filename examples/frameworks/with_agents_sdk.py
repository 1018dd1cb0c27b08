from agents import OpenAIProvider, RunConfig, Runner
from app.sdk_agent import support
from openai import AsyncOpenAI


async def agent(episode):
    async with AsyncOpenAI(base_url=episode.model_url, api_key="unused") as client:
        config = RunConfig(model_provider=OpenAIProvider(openai_client=client), tracing_disabled=True)
        result = await Runner.run(support, episode.request, context=episode.database_url, run_config=config)
    return result.final_output
