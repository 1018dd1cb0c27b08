"""What the tests of real models share: a meter, a prompt, and ways to reach a server."""

import asyncio
import contextlib
import json
import socket
from pathlib import Path

import anyio
import httpx
import pytest

from benchmarks.provider import Answer, Call, Provider
from engine.models.providers import Providers
from engine.models.resolved import resolve
from engine.models.settings import Endpoint, ModelSettings
from engine.records.transcript import Message, Prompt, ToolSpec

APIS = ("openai-chat", "openai-responses", "anthropic-messages")
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
PROMPT = Prompt(("Be brief.", "The policy. " * 400), (ToolSpec("look_up", "Find an order.", SCHEMA),))
HELLO = [Message("user", "Hello")]

every_wire = pytest.mark.parametrize(("api", "stream"), [(api, stream) for api in APIS for stream in (False, True)])
every_api = pytest.mark.parametrize("api", APIS)


class Meter:
    replies = None

    def __init__(self, under_way=False):
        self.under_way = under_way
        self.spends, self.raw, self.served, self.abandoned = [], [], [], []

    def charge(self, spend, raw=None, served="", abandoned=False, seconds=0.0):
        self.under_way = True
        self.spends.append(spend)
        self.raw.append(raw)
        self.served.append(served)
        self.abandoned.append(abandoned)


def route(url="http://127.0.0.1:1/v1", *, model="m", params=None, price=None, name="e", **endpoint):
    settings = ModelSettings(endpoint=name, model=model, params=params or {}, price=price)
    return resolve(settings, {name: Endpoint(base_url=url, **endpoint)}, Path(), "models[0]")


def greet(request):
    return Answer("Hi")


def look_up_twice(request):
    if request.step < 2:
        return Answer(f"Step {request.step}", [Call("look_up", {"id": request.step}), Call("look_up", {"id": 9})])
    return Answer("Results: " + ",".join(turn.text for turn in request.messages if turn.role == "tool"))


async def converse(model, meter=None):
    """Answer each call with its own arguments until the model stops calling, and give every reply."""
    chat = model.start(PROMPT, meter or Meter())
    replies = [await chat.reply(HELLO)]
    while calls := replies[-1].calls:
        replies.append(await chat.reply([Message("tool", call.arguments) for call in calls]))
    return replies


async def ask(model, meter=None, text="Hello"):
    return await model.start(PROMPT, meter or Meter()).reply([Message("user", text)])


async def ask_once(url, meter=None, **settings):
    async with Providers() as providers:
        return await ask(providers.model(route(url, **settings)), meter)


async def outcomes(*calls):
    """Run calls together, and give each one's result or exception."""
    with anyio.fail_after(60):
        return await asyncio.gather(*calls, return_exceptions=True)


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.002)


@contextlib.asynccontextmanager
async def served(script=greet, faults=None, **settings):
    """The fake provider, a model at it, and the Providers that gave it out."""
    async with Provider(script, **(faults or {})).serving() as provider, Providers() as providers:
        yield provider, providers.model(route(provider.url, **settings)), providers


@contextlib.contextmanager
def closed_port():
    """A loopback port that is ours, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def completion(message=None, finish="stop", **fields):
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    choice = {"message": {"role": "assistant", **(message or {"content": "Hi"})}, "finish_reason": finish}
    return {"model": "m", "choices": [choice], "usage": usage, **fields}


def http(body, status=200, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\ncontent-length: {len(body)}\r\n{headers}\r\n".encode() + body


def sse(*events):
    return http("".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events).encode())


class Canned:
    """A server that sends the given bytes, one item for each request and the last for ever.

    An item may also be an async function of the stream's writer.
    """

    def __init__(self, *replies, host="127.0.0.1"):
        self.host = host
        self.replies = list(replies)
        self.heads, self.bodies, self.writers = [], [], []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, self.host, 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = str(httpx.URL(scheme="http", host=self.host, port=self.port, path="/v1"))
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self.writers:
            writer.close()
        await anyio.sleep(0.002)

    async def _serve(self, reader, writer):
        self.writers.append(writer)
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
            while not writer.is_closing():
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                length = head.partition("content-length: ")[2].partition("\r")[0]
                self.heads.append(head)
                self.bodies.append(json.loads(await reader.readexactly(int(length))) if length else None)
                reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
                if callable(reply):
                    await reply(writer)
                else:
                    writer.write(reply)
