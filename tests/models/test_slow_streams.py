"""A stream that comes token by token is read in batches, and ends as any other reply does."""

import asyncio
import socket
import ssl
import struct
import sys
from contextlib import asynccontextmanager, closing

import anyio
import httpx
import pytest
import trustme

from engine.models.transport import batching, connection
from engine.models.transport.connection import Connection, CutShort
from engine.models.transport.network import Network
from engine.models.transport.pool import Pool

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads in batches")]

HEAD = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
TOKEN = b"data: {}\n\n"
END = b"0\r\n\r\n"


@pytest.fixture(params=[False, True], ids=["asyncio", "uvloop"])
def anyio_backend(request):
    return "asyncio", {"use_uvloop": request.param}


class Streams:
    """A pool, and a server at which each request is answered by the next of the given functions."""

    def __init__(self, tls, ca_file):
        self._tls, self._ca_file = tls, ca_file
        self.connections, self.reads = 0, 0

    @asynccontextmanager
    async def serving(self, *replies, timeout=5):
        waiting = list(replies)

        async def serve(reader, writer):
            self.connections += 1
            with closing(writer):
                while waiting and not writer.is_closing():
                    await reader.readuntil(b"\r\n\r\n")
                    await waiting.pop(0)(writer)
                await asyncio.gather(reader.read(), return_exceptions=True)

        with closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=self._tls)) as server:
            scheme = "https" if self._tls else "http"
            self._url = httpx.URL(scheme=scheme, host="127.0.0.1", port=server.sockets[0].getsockname()[1])
            async with Pool(Network(self._url, "", self._ca_file, "test"), timeout) as self._pool:
                with anyio.fail_after(20):
                    yield

    async def get(self):
        return (await self._pool.send(self._pool.head(httpx.Request("POST", self._url)), ())).content()


@pytest.fixture(params=["tcp", "tls"])
def streams(request, tmp_path, monkeypatch):
    if request.param == "tls":
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        streams = Streams(tls, str(tmp_path / "ca.pem"))
    else:
        streams = Streams(None, None)
    receive = Connection.data_received

    def counted(self, data):
        streams.reads += 1
        receive(self, data)

    monkeypatch.setattr(Connection, "data_received", counted)
    return streams


@pytest.fixture
def endless_pause(monkeypatch):
    """Whatever then ends a test's reply did so without the help of a timer."""
    monkeypatch.setattr(batching, "CHECK_SECONDS", 3600)


def tokens(count, then=END):
    async def reply(writer):
        writer.write(HEAD)
        for _ in range(count):
            await anyio.sleep(0.001)
            writer.write(b"%x\r\n%b\r\n" % (len(TOKEN), TOKEN))
        if callable(then):
            await anyio.sleep(0.1)  # a reset would discard what the kernel has yet to send
            then(writer)
        else:
            writer.write(then)

    return reply


def close(writer):
    writer.close()


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def test_a_slow_stream_takes_few_reads_and_its_connection_is_reused(streams, monkeypatch):
    monkeypatch.setattr(batching, "CHECK_SECONDS", 0.1)
    async with streams.serving(tokens(200), tokens(3)):
        assert await streams.get() == TOKEN * 200
        assert streams.reads < 100
        assert await streams.get() == TOKEN * 3
    assert streams.connections == 1


async def test_short_replies_are_never_paused_however_many_share_a_connection(streams, endless_pause):
    async with streams.serving(*[tokens(20)] * 3):
        for _ in range(3):
            assert await streams.get() == TOKEN * 20


async def test_a_reply_that_ends_during_a_pause_leaves_the_next_one_prompt(streams, endless_pause, monkeypatch):
    monkeypatch.setattr(batching, "_BATCH_BYTES", 4000)
    async with streams.serving(tokens(50, then=b"1000\r\n%b\r\n%b" % (b"x" * 4096, END)), tokens(1)):
        assert len(await streams.get()) == 50 * len(TOKEN) + 4096
        assert await streams.get() == TOKEN


@pytest.mark.parametrize("ending", [close, reset])
async def test_a_stream_that_breaks_during_a_pause_is_cut_short_with_all_that_came(streams, ending, monkeypatch):
    monkeypatch.setattr(batching, "CHECK_SECONDS", 0.2)
    async with streams.serving(tokens(50, then=ending)):
        with pytest.raises(CutShort) as caught:
            await streams.get()
    assert caught.value.body == TOKEN * 50


async def test_a_pause_is_not_taken_for_the_server_s_silence(streams, monkeypatch):
    monkeypatch.setattr(batching, "CHECK_SECONDS", 0.6)
    async with streams.serving(tokens(50), timeout=0.4):
        assert await streams.get() == TOKEN * 50


async def test_silence_after_a_pause_times_out(streams):
    async with streams.serving(tokens(50, then=b""), timeout=0.3):
        with pytest.raises(CutShort, match="nothing came") as caught:
            await streams.get()
    assert caught.value.body == TOKEN * 50


async def test_the_size_limit_holds_during_a_pause(streams, endless_pause, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 10_000)
    async with streams.serving(tokens(50, then=b"10000\r\n" + b"x" * 0x10000)):
        with pytest.raises(CutShort, match="longer than"):
            await streams.get()
