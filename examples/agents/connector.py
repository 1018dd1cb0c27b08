"""A hosted agent that is given one MCP address and a token: python connector.py URL"""

import asyncio
import json
import os
import sys

import httpx2
from command import work
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url):
    http = httpx2.AsyncClient(headers={"authorization": f"Bearer {os.environ['CONNECTOR_TOKEN']}"}, timeout=600)
    async with http, Client(streamable_http_client(url, http_client=http)) as client:
        while True:
            trial = json.loads((await client.call_tool("statecheck_begin", {})).content[0].text)
            if trial["status"] == "finished":
                return
            if trial["status"] == "begun":
                await work(client, trial, statecheck_trial=trial["statecheck_trial"])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
