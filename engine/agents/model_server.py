"""The HTTP side of the trials' model addresses.

A stream's events are sent together once it is whole. If it is slow, keep-alive comments go before them.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import msgspec
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.agents.model_calls import Call, ModelCalls
from engine.errors import InputError, ModelStopped
from engine.models.dialects.wire import Json, decode
from engine.models.forwarding import APIS
from engine.terminal import printable

MAX_REQUEST_BYTES = 32 * 2**20
PING_SECONDS = 1.0

_SILENT_PINGS = 4  # a rejection nearly always comes sooner, and so keeps its status; httpx gives up after 5 s
_EVENTS = "text/event-stream"
_PREFIX = "/models/"
_OPTIONAL_PATHS = ("/count_tokens", "/input_tokens")  # clients do without these
_OBJECT = msgspec.json.Decoder(Json)
_HEADERS = {
    "x-should-retry": "false",  # OpenAI's and Anthropic's SDKs obey it
    "connection": "close",  # agents seldom close a trial's client, which would keep its sockets until it is collected
}
_ENDED = "Nothing is at this address. A trial's address ends with the trial."


class ModelServer:
    """An ASGI application. A request for any other path goes to `others`."""

    def __init__(self, others: ASGIApp | None = None) -> None:
        self._others = others
        self._trials: dict[str, ModelCalls] = {}

    @contextmanager
    def address(self, calls: ModelCalls) -> Iterator[str]:
        """An unguessable path, for as long as this is held."""
        token = secrets.token_urlsafe(24)
        self._trials[token] = calls
        try:
            yield _PREFIX + token
        finally:
            del self._trials[token]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._others and not scope["path"].startswith(_PREFIX):
            await self._others(scope, receive, send)
        elif scope["type"] == "http":
            with suppress(ClientDisconnect):
                response = await self._respond(Request(scope, receive))
                await response(scope, receive, send)

    async def _respond(self, request: Request) -> ASGIApp:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return _refusal(413, f"A request may have up to {MAX_REQUEST_BYTES >> 20} MiB.")
        token, _, rest = request.scope["path"].removeprefix(_PREFIX).partition("/")
        if (calls := self._trials.get(token)) is None:
            return _refusal(404, _ENDED)
        path = f"/{rest}".removeprefix("/v1").rstrip("/")
        if request.method != "POST" or path.endswith(_OPTIONAL_PATHS):
            return _refusal(404, f"This address takes only POST to {', '.join(APIS)}.")
        if path not in APIS:
            reason = (
                f'It sent a request to "{printable(path[:80])}" at its model address, which serves only '
                f"{', '.join(APIS)}. Give that request a client of its own."
            )
            calls.fail(ModelStopped(reason))
            return _refusal(404, reason)
        try:
            call = calls.begin(APIS[path], decode(_OBJECT, bytes(body)), request.headers)
        except (ValueError, RecursionError, InputError) as error:
            return _refusal(400, f"The request can't be used: {error}")
        return _Answer(calls, call) if call else _refusal(404, _ENDED)


class _Answer:
    """An ASGI application that gives one call's reply, once that is whole."""

    def __init__(self, calls: ModelCalls, call: Call) -> None:
        self._calls, self._call = calls, call
        self._disconnected = self._stream_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._watch_connection, receive, group.cancel_scope)
            if self._call.fields.get("stream"):
                group.start_soon(self._keep_alive, send)
            await self._call.ended.wait()
            group.cancel_scope.cancel()
        response = _refusal(404, _ENDED)
        if (reply := self._call.response) and not self._disconnected:
            self._calls.delivered(self._call)
            response = Response(reply.body, reply.status, _HEADERS, reply.media_type)
        if self._stream_begun:
            await send({"type": "http.response.body", "body": _as_events(response)})
        else:
            await response(scope, receive, send)

    async def _watch_connection(self, receive: Receive, waiting: anyio.CancelScope) -> None:
        await receive()  # after the body, only a disconnection can come
        self._disconnected = True
        self._calls.abandoned(self._call)
        waiting.cancel()

    async def _keep_alive(self, send: Send) -> None:
        """The provider's own stream would not be silent for long enough to trip an SDK's timeout."""
        pings_in_flight = 0
        while pings_in_flight < _SILENT_PINGS:
            await anyio.sleep(PING_SECONDS)
            pings_in_flight = pings_in_flight + 1 if self._call.request.in_flight else 0
        self._stream_begun = True
        headers = Headers(_HEADERS | {"content-type": _EVENTS})
        await send({"type": "http.response.start", "status": 200, "headers": headers.raw})
        while True:
            await send({"type": "http.response.body", "body": b":\n\n", "more_body": True})
            await anyio.sleep(PING_SECONDS)


def _as_events(response: Response) -> bytes:
    body = bytes(response.body)
    if response.media_type == _EVENTS and response.status_code == 200:
        return body
    return b"event: error\ndata: " + b" ".join(body.splitlines()) + b"\n\n"


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": {"type": "invalid_request_error", "message": message}}, status, _HEADERS)
