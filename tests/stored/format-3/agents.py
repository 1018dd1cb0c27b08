import httpx


async def closes(episode):
    async with httpx.AsyncClient() as client:
        body = {"model": "any", "messages": [{"role": "user", "content": episode.request}]}
        await client.post(f"{episode.model_url}/chat/completions", json=body)
    await episode.call_tool("close_all", {})
    return "They are closed."


async def declines(episode):
    return "No."
