"""Keep-alive connections to one origin.

Connecting may take 10 seconds. A whole call may take an hour, or the endpoint's `timeout` if that is longer. A reply is
held until it is whole, up to 128 MiB.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio
import httpx

from engine.models.transport.batching import PauseChecker
from engine.models.transport.connection import Connection, RawResponse
from engine.models.transport.network import Network, port

CONNECT_SECONDS = 10.0
IDLE_SECONDS = 30.0  # below the time after which gateways drop a connection without a word
LONGEST_CALL_SECONDS = 3600.0  # a gateway goes on pinging even when the model behind it is stuck
ADDRESS_SECONDS = 60.0
STALE_TRIES = 3
_CONNECT_STEPS = 20


class Pool(httpx.AsyncBaseTransport):
    """Opens as many connections as there are requests, and never resends one: limits and retries belong above."""

    def __init__(self, network: Network, timeout: float) -> None:
        self._network = network
        self._timeout = timeout
        self._open: set[Connection] = set()
        self._idle: dict[Connection, None] = {}
        self._sweeper: asyncio.TimerHandle | None = None
        self._checker = PauseChecker()
        self._addresses: list[str] = []
        self._addresses_expire = 0.0
        self._lookup_error: OSError | None = None
        self._lookup = anyio.Lock(fast_acquire=True)
        self._reuse_works = False
        self._stale = 0

    @property
    def busy(self) -> bool:
        return len(self._open) > len(self._idle)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await self.send(self.head(request), (await request.aread(),))
        return httpx.Response(response.status, headers=response.fields, stream=httpx.ByteStream(response.body))

    async def send(self, head: bytes, body: Sequence[bytes]) -> RawResponse:
        """The body goes to the socket in its pieces, so that no call copies the prompt that all of them share."""
        reused = bool(self._idle)
        connection = self._idle.popitem()[0] if reused else await self._connect()
        try:
            response = await connection.exchange((b"%bcontent-length: %d\r\n\r\n" % (head, sum(map(len, body))), *body))
        except BaseException as error:
            self._stale += reused and isinstance(error, httpx.NetworkError)
            connection.close()
            raise
        self._reuse_works |= reused
        # llama.cpp promises to keep a connection, and closes it after each stream.
        if connection.reusable and (self._reuse_works or self._stale < STALE_TRIES):
            self._idle[connection] = None
        else:
            connection.close()
        return response

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            self._sweeper = None
        for connection in list(self._open):
            connection.close()

    def head(self, request: httpx.Request) -> bytes:
        """The request line and the headers, but for the length. One serves for any number of bodies."""
        if self._network.proxy and request.url.scheme == "http":
            target = b"%b HTTP/1.1\r\n%b" % (str(request.url).encode(), self._network.proxy_headers)
        else:
            target = b"%b HTTP/1.1\r\n" % request.url.raw_path
        fields = [b"%b: %b\r\n" % field for field in request.headers.raw if field[0] != b"Content-Length"]
        return b"%b %b%b" % (request.method.encode(), target, b"".join(fields))

    async def _connect(self) -> Connection:
        hop = self._network.proxy or self._network.url
        try:
            connection = await self._dial(hop)
            if self._network.proxy and self._network.url.scheme == "https":
                await self._tunnel(connection)
        except TimeoutError:
            raise httpx.ConnectTimeout(f"can't connect to {hop.netloc.decode()}: timed out") from None
        except OSError as error:
            raise httpx.ConnectError(f"can't connect to {hop.netloc.decode()}: {str(error) or 'reset'}") from None
        self._open.add(connection)
        if self._sweeper is None:
            self._sweep()
        return connection

    async def _dial(self, hop: httpx.URL) -> Connection:
        """Try each of the host's addresses, and put those that fail last."""
        host = hop.raw_host.decode()
        tls, name = (self._network.tls(), host) if hop.scheme == "https" else (None, None)
        failure = OSError("it has no address")
        for address in list(await self._resolve(host)):
            try:
                async with _connect_timeout():
                    transport, connection = await asyncio.get_running_loop().create_connection(
                        lambda: Connection(self._forget, self._checker),
                        address,
                        port(hop),
                        ssl=tls,
                        server_hostname=name,
                    )
            except OSError as error:
                failure = error
                self._addresses.sort(key=address.__eq__)
            else:
                if tls:
                    _keep_alive(transport)
                return connection
        raise failure

    async def _resolve(self, host: str) -> list[str]:
        """One look-up serves all the connections that open together, even when it fails."""
        if time.monotonic() > self._addresses_expire:
            async with self._lookup:
                if time.monotonic() > self._addresses_expire:
                    await self._look_up(host)
        if self._lookup_error and not self._addresses:
            raise OSError(str(self._lookup_error))
        return self._addresses

    async def _look_up(self, host: str) -> None:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except OSError as error:
            self._lookup_error, self._addresses_expire = error, time.monotonic() + 1
        else:
            self._addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
            self._lookup_error, self._addresses_expire = None, time.monotonic() + ADDRESS_SECONDS

    async def _tunnel(self, connection: Connection) -> None:
        network, host = self._network, self._network.url.raw_host
        origin = b"%b:%d" % (b"[%b]" % host if b":" in host else host, port(network.url))
        request = b"CONNECT %b HTTP/1.1\r\nhost: %b\r\n%b\r\n" % (origin, origin, network.proxy_headers)
        try:
            async with _connect_timeout():
                if not 200 <= (status := await connection.tunnel(request)) < 300:
                    raise httpx.ProxyError(f"the proxy refused a tunnel with HTTP {status}")
                secured = await asyncio.get_running_loop().start_tls(
                    connection.transport, connection, network.tls(), server_hostname=host.decode()
                )
        except BaseException:
            connection.close()
            raise
        assert secured
        connection.transport = secured

    def _forget(self, connection: Connection) -> None:
        self._open.discard(connection)
        self._idle.pop(connection, None)

    def _sweep(self, due: float | None = None) -> None:
        """One timer watches every connection, which costs far less than a time-out around each request."""
        # Judged as of when the sweep was due: if the loop was held up, replies may be waiting unread.
        now = time.monotonic()
        then = now if due is None else min(now, due)
        longest = max(self._timeout, LONGEST_CALL_SECONDS)
        for connection in list(self._open):
            if connection.silence(then) > (self._timeout if connection.busy else IDLE_SECONDS):
                connection.close(httpx.ReadTimeout(f"nothing came for {self._timeout:g} s"))
            elif connection.busy and then - connection.sent_at > longest:
                connection.close(httpx.ReadTimeout(f"it had not ended after {longest:g} s"))
        interval = min(1.0, self._timeout / 4)
        self._sweeper = asyncio.get_running_loop().call_later(interval, self._sweep, now + interval)


@asynccontextmanager
async def _connect_timeout() -> AsyncIterator[None]:
    """It passes in steps of a turn of the loop at least, since a handshake takes several and a busy loop's are slow."""
    loop = asyncio.get_running_loop()
    timer: asyncio.Handle

    def step(left: int) -> None:
        nonlocal timer
        if left:
            timer = loop.call_later(CONNECT_SECONDS / _CONNECT_STEPS, step, left - 1)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_soon(step, _CONNECT_STEPS)
        try:
            yield
        finally:
            timer.cancel()


def _keep_alive(transport: asyncio.BaseTransport) -> None:
    """Keep address translators from forgetting a connection on which a model thinks in silence."""
    if sock := transport.get_extra_info("socket"):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
