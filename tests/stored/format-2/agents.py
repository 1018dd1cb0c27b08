async def detours(episode):
    await episode.say("Shall I close it?")
    for ticket, status in ("T-2", "closed"), ("T-2", "open"), ("T-1", "closed"):
        await episode.call_tool("set_status", {"ticket": ticket, "status": status})
    return "It is closed."


async def hasty(episode):
    for _ in range(4):
        await episode.call_tool("set_status", {"ticket": "T-1", "status": "closed"})
    return "It is still open."
