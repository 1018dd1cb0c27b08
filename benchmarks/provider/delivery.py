"""Putting a completion on the socket, whole or broken."""

import asyncio
import socket
import struct
from time import monotonic

import msgspec
from aiohttp import web
from msgspec.structs import replace

from benchmarks.provider.exchange import Completion, Request
from benchmarks.provider.settings import Fault, Settings
from benchmarks.provider.tokens import padding, token_events
from benchmarks.provider.wire import Dialect, Json


def json_response(body: Json, headers: dict[str, str], status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, headers=headers, content_type="application/json")


async def deliver(
    http: web.BaseRequest,
    dialect: Dialect,
    request: Request,
    done: Completion,
    fault: Fault | None,
    headers: dict[str, str],
    settings: Settings,
) -> web.StreamResponse:
    # Only agents have tools. Padding would spoil what a simulated user or a judge says.
    if settings.reply_tokens and request.tools.names:
        text = padding(request, *settings.reply_tokens) + done.answer.text
        done = replace(done, answer=replace(done.answer, text=text))
    if request.stream:
        return await _stream(http, _events(dialect, request, done, fault, settings), headers, settings)
    whole = json_response(dialect.failed_reply(done) if fault == "error_in_200" else dialect.reply(done), headers)
    return await _cut_short(http, whole) if fault == "cut" else whole


def reset(http: web.BaseRequest) -> web.Response:
    """With no time to linger, closing sends a TCP reset. The response is for aiohttp, which has nowhere to send it."""
    if http.transport:
        linger = struct.pack("ii", 1, 0)
        http.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        http.transport.abort()
    return web.Response()


def _events(
    dialect: Dialect, request: Request, done: Completion, fault: Fault | None, settings: Settings
) -> list[bytes]:
    """A cut stream ends as good HTTP, as when a gateway gives up: only the missing events give it away."""
    events = list(dialect.events(done, request))
    if settings.reply_tokens:
        events = token_events(events)
    if fault:
        del events[len(events) // 2 :]
    if fault == "error_in_200":
        events.append(dialect.failed_event(done))
    return events


async def _stream(
    http: web.BaseRequest, events: list[bytes], headers: dict[str, str], settings: Settings
) -> web.StreamResponse:
    response = web.StreamResponse(headers={**headers, "content-type": "text/event-stream"})
    pause = settings.token_seconds  # a change of the setting leaves the streams under way as they are
    await response.prepare(http)
    if pause and http.transport:
        await _write_paced(http.transport, _chunks(events), pause)
    elif settings.reply_tokens and http.transport:
        http.transport.write(b"".join(_chunks(events)))
    else:
        # Two chunks that part anywhere, even inside a character.
        body = b"".join(events)
        await response.write(body[: len(body) // 2])
        await response.write(body[len(body) // 2 :])
    return response


def _chunks(events: list[bytes]) -> list[bytes]:
    """An HTTP chunk for each event. They bypass aiohttp's writer, which would make the provider the slower side."""
    return [b"%x\r\n%b\r\n" % (len(event), event) for event in events]


async def _write_paced(transport: asyncio.Transport, chunks: list[bytes], pause: float) -> None:
    """All streams move in step, as the sequences of a model's batch do. One that falls behind catches up."""
    start = monotonic() // pause * pause
    for number, chunk in enumerate(chunks, 1):
        await asyncio.sleep(start + number * pause - monotonic())
        if not transport.is_closing():
            transport.write(chunk)


async def _cut_short(http: web.BaseRequest, whole: web.Response) -> web.StreamResponse:
    assert isinstance(whole.body, bytes)
    response = web.StreamResponse(headers=whole.headers)
    response.content_length = len(whole.body)
    response.force_close()
    await response.prepare(http)
    await response.write(whole.body[: len(whole.body) // 2])
    return response
