"""Agents on the official SDKs. A test copies this file into its project."""

import asyncio
import contextlib
import json
import os
import ssl
import sys
import time

import anthropic
import httpx
import openai
import openai.resources.chat  # or else the first trial would spend its time on this

NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the real ones takes longer than a trial


def client(episode, kind=openai.AsyncOpenAI, http=openai.DefaultAsyncHttpxClient, **options):
    return kind(base_url=episode.model_url, api_key="unused", http_client=http(verify=NO_CERTIFICATES), **options)


def hello(episode):
    return {"model": "its-own-choice", "messages": [{"role": "user", "content": episode.request}]}


async def solve(episode, ask):
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in episode.tools]
    request = hello(episode) | {"tools": [{"type": "function", "function": each} for each in functions]}
    while True:
        message = (await ask(**request)).choices[0].message
        if not message.tool_calls:
            return message.content
        request["messages"].append(message)
        for call in message.tool_calls:
            result = await episode.call_tool(call.function.name, call.function.arguments)
            request["messages"].append({"role": "tool", "tool_call_id": call.id, "content": result.text})


async def plain(episode):
    async with client(episode, max_retries=0) as sdk:
        return await solve(episode, sdk.chat.completions.create)


async def synchronous(episode):
    async def ask(**request):
        return sdk.chat.completions.create(**request)

    with client(episode, openai.OpenAI, openai.DefaultHttpxClient, max_retries=0, timeout=30) as sdk:
        return await solve(episode, ask)


async def swallowing(episode):
    with contextlib.suppress(Exception):
        return await plain(episode)
    return "Sorry, something went wrong."


async def impatient(episode):
    retries = int(os.environ["SDK_RETRIES"])
    async with client(episode, max_retries=retries, timeout=0.3) as sdk:
        try:
            return await solve(episode, sdk.chat.completions.create)
        except openai.APITimeoutError:
            await episode.say("Sorry, that took too long. <DONE>")


async def every_api(episode):
    """Says what it heard by each API, plain and streamed."""
    request, heard = hello(episode), []
    async with client(episode) as sdk:
        heard.append((await sdk.chat.completions.create(**request)).choices[0].message.content)
        stream = await sdk.chat.completions.create(**request, stream=True)
        heard.append("".join([chunk.choices[0].delta.content or "" async for chunk in stream]))
        heard.append((await sdk.responses.create(model="m", input=request["messages"], store=False)).output_text)
        async with sdk.responses.stream(model="m", input=request["messages"], store=False) as stream:
            heard.append((await stream.get_final_response()).output_text)
    async with client(episode, anthropic.AsyncAnthropic, anthropic.DefaultAsyncHttpxClient) as sdk:
        heard.append((await sdk.messages.create(**request, max_tokens=99)).content[-1].text)
        async with sdk.messages.stream(**request, max_tokens=99) as stream:
            heard.append(await stream.get_final_text())
    return json.dumps(heard)


async def posting(episode):
    """Sends each [path, body] in REQUESTS, and says how each was answered."""
    answers = []
    async with httpx.AsyncClient(verify=NO_CERTIFICATES) as http:
        for path, body in json.loads(os.environ["REQUESTS"]):
            response = await http.post(episode.model_url + path, content=body)
            answers.append([response.status_code, response.text])
    return json.dumps(answers)


async def endless(episode):
    async with client(episode) as sdk:
        while True:
            await sdk.chat.completions.create(**hello(episode))


async def overlapping_then_once_more(episode):
    """The first call is slow, and two quick ones are made while it lasts."""

    async def ask(text, after=0.0):
        await asyncio.sleep(after)
        await sdk.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])

    async with client(episode) as sdk:
        await asyncio.gather(ask("slow"), ask("one", 0.3), ask("two", 0.3))
        await ask("last")


async def streaming_with_a_read_timeout(episode):
    async with client(episode, max_retries=0, timeout=0.5) as sdk:
        try:
            stream = await sdk.chat.completions.create(**hello(episode), stream=True)
            return json.dumps("".join([chunk.choices[0].delta.content or "" async for chunk in stream]))
        except openai.APIError as error:
            return json.dumps(error.message)


async def without_a_call(episode):
    return "Done."


def first(trouble):
    """An agent whose first trial gets into trouble."""
    trials = []

    async def agent(episode):
        trials.append(None)
        return await (trouble if len(trials) == 1 else plain)(episode)

    return agent


def block():
    while True:
        time.sleep(float(os.environ["BLOCK_SECONDS"]))


@first
async def blocks(episode):
    block()


@first
async def blocks_after_its_last_word(episode):
    await episode.say("Goodbye. <DONE>")
    block()


@first
async def swallows_cancellation(episode):
    while True:
        with contextlib.suppress(BaseException):
            await asyncio.sleep(60)


@first
async def exits_in_a_task(episode):
    async def tool():
        sys.exit(1)

    await asyncio.gather(tool())
