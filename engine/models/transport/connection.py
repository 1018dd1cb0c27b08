"""One HTTP/1.1 connection, parsed by llhttp."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import cast

import httptools
import httpx
from msgspec import Struct

from engine.models.transport.batching import BatchedSocket, PauseChecker

MAX_REPLY_BYTES = 128 << 20
_PIECE_BYTES = 1 << 14


class CutShort(httpx.RemoteProtocolError):
    """The reply began and did not end. What did arrive may show that the call was billed."""

    def __init__(self, reason: str, status: int, body: bytes, silence: float) -> None:
        super().__init__(f"the reply was cut short: {reason}")
        self.status = status
        self.body = body
        self.silence = silence  # in seconds, since its last byte


class RawResponse(Struct, gc=False):
    """A response as it came. Making an httpx.Response of each would cost a tenth of a call."""

    status: int
    fields: list[tuple[bytes, bytes]]
    body: bytes

    @property
    def headers(self) -> httpx.Headers:
        return httpx.Headers(self.fields)

    def content(self) -> bytes:
        """The body, unpacked if it is compressed."""
        for name, _ in self.fields:
            if name.lower() == b"content-encoding":
                return self._unpacked()
        return self.body

    def _unpacked(self) -> bytes:
        """In pieces, so that a body that unpacks to a thousand times its size can be given up in time."""
        pieces = (self.body[start : start + _PIECE_BYTES] for start in range(0, len(self.body), _PIECE_BYTES))
        content = bytearray()
        for piece in httpx.Response(self.status, headers=self.fields, content=pieces).iter_bytes():
            content += piece
            if len(content) > MAX_REPLY_BYTES:
                raise httpx.DecodingError(f"the reply unpacks to more than {MAX_REPLY_BYTES >> 20} MiB")
        return bytes(content)


class Connection(asyncio.Protocol):
    """Carries one exchange at a time, and hands over each reply whole."""

    transport: asyncio.Transport
    _batching: BatchedSocket

    def __init__(self, on_lost: Callable[["Connection"], None], checker: PauseChecker) -> None:
        self.reusable = True
        self.sent_at = self._active_at = time.monotonic()
        self._on_lost = on_lost
        self._checker = checker
        self._reply: asyncio.Future[RawResponse] | None = None
        self._tunnelling = False
        self._status = 0
        self._size = 0
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []
        self.on_body = self._body.append  # called for each event of a stream, where a method would be slow
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)

    @property
    def busy(self) -> bool:
        return self._reply is not None

    def silence(self, now: float) -> float:
        """For how many seconds nothing has come. While reading is paused, something may have."""
        return 0.0 if self._batching.paused else now - max(self._active_at, self._batching.grew_at)

    def exchange(self, request: Iterable[bytes]) -> "asyncio.Future[RawResponse]":
        if self.transport.is_closing():
            raise httpx.WriteError("the connection was closed")
        self._reply = reply = asyncio.get_running_loop().create_future()
        self.sent_at = self._active_at = time.monotonic()
        self.transport.writelines(request)
        return reply

    async def tunnel(self, request: bytes) -> int:
        """Send a CONNECT, whose reply ends with its headers, and give the status."""
        self._tunnelling = True
        response = await self.exchange([request])
        self._tunnelling = False
        self._parser = httptools.HttpResponseParser(self)
        return response.status

    def close(self, error: httpx.TransportError | None = None) -> None:
        """Drop the connection, failing the exchange that is under way."""
        self.reusable = False
        reply, self._reply = self._reply, None
        if reply and not reply.done():
            error = error or httpx.ReadError("the connection was closed")
            if self._status:
                error = CutShort(str(error), self._status, b"".join(self._body), self.silence(time.monotonic()))
            reply.set_exception(error)
        self._batching.reset()
        self.transport.abort()
        self._on_lost(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._batching = BatchedSocket(self.transport, self._checker)

    def data_received(self, data: bytes) -> None:
        self._active_at = time.monotonic()
        self._size += len(data)
        if self._reply is None or self._parser is None:
            self.close()  # such as the 408 with which some servers end an idle connection
        elif self._size > MAX_REPLY_BYTES:
            self.close(httpx.RemoteProtocolError(f"it is longer than {MAX_REPLY_BYTES >> 20} MiB"))
        else:
            try:
                self._parser.feed_data(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
                self.close(httpx.RemoteProtocolError(f"the reply is not HTTP ({error})"))
            if self._reply:
                self._batching.after_read(len(data), self.sent_at)

    def connection_lost(self, exc: Exception | None) -> None:
        framed = any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self._headers)
        if self._status and not framed and exc is None:
            self._deliver()
        self._parser = None  # it refers back to this object, and the cycle would wait for the collector
        self.close(httpx.ReadError(f"the connection was lost ({exc})") if exc else None)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        assert self._parser
        self._status = self._parser.get_status_code()
        if self._tunnelling:
            self._deliver()

    def on_message_complete(self) -> None:
        assert self._parser
        if self._status >= 200:
            # A server that answers before it has read the whole request leaves the stream out of step.
            self.reusable = self._parser.should_keep_alive() and not self.transport.get_write_buffer_size()
            self._deliver()
        else:
            self._status, self._headers = 0, []

    def _deliver(self) -> None:
        reply, self._reply = self._reply, None
        if reply and not reply.done():
            reply.set_result(RawResponse(self._status, self._headers, b"".join(self._body)))
        self._status, self._size, self._headers = 0, 0, []
        self._body.clear()
        self._batching.reset()
