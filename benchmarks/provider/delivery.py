"""Putting a completion on the socket, whole or broken."""

import socket
import struct

import msgspec
from aiohttp import web

from benchmarks.provider.exchange import Completion, Request
from benchmarks.provider.settings import Fault, Settings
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
    if request.stream:
        return await _stream(http, _events(dialect, request, done, fault), headers)
    whole = json_response(dialect.failed_reply(done) if fault == "error_in_200" else dialect.reply(done), headers)
    return await _cut_short(http, whole) if fault == "cut" else whole


def reset(http: web.BaseRequest) -> web.Response:
    """With no time to linger, closing sends a TCP reset. The response is for aiohttp, which has nowhere to send it."""
    if http.transport:
        linger = struct.pack("ii", 1, 0)
        http.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        http.transport.abort()
    return web.Response()


def _events(dialect: Dialect, request: Request, done: Completion, fault: Fault | None) -> bytes:
    """A cut stream ends as good HTTP, as when a gateway gives up: only the missing events give it away."""
    events = list(dialect.events(done, request))
    if fault:
        del events[len(events) // 2 :]
    if fault == "error_in_200":
        events.append(dialect.failed_event(done))
    return b"".join(events)


async def _stream(http: web.BaseRequest, events: bytes, headers: dict[str, str]) -> web.StreamResponse:
    """In two chunks that part anywhere, even inside a character."""
    response = web.StreamResponse(headers={**headers, "content-type": "text/event-stream"})
    await response.prepare(http)
    await response.write(events[: len(events) // 2])
    await response.write(events[len(events) // 2 :])
    return response


async def _cut_short(http: web.BaseRequest, whole: web.Response) -> web.StreamResponse:
    assert isinstance(whole.body, bytes)
    response = web.StreamResponse(headers=whole.headers)
    response.content_length = len(whole.body)
    response.force_close()
    await response.prepare(http)
    await response.write(whole.body[: len(whole.body) // 2])
    return response
