"""HTTP framing, connection reuse, time-outs, headers, proxies and private authorities."""

import asyncio
import base64
import contextlib
import gzip
import json
import socket
import ssl
import time

import anyio
import httpx
import pytest
import trustme

from benchmarks.provider import Provider
from engine.errors import ModelStopped
from engine.models.providers import Providers
from engine.models.settings import Price
from engine.models.transport import connection, pool
from tests.models.calling import Canned, ask, ask_once, closed_port, completion, greet, http, route, served, until

pytestmark = pytest.mark.anyio

BODY = json.dumps(completion()).encode()
OK = http(BODY)
FREE = Price(input=0, output=0)  # spares these tests the loading of list prices


def dribbled(reply, close=False, pause=0.001, size=7):
    async def send(writer):
        for start in range(0, len(reply), size):
            writer.write(reply[start : start + size])
            await anyio.sleep(pause)
        if close:
            writer.close()

    return send


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """The path of a private authority's certificate, and a server context that it signed for 127.0.0.1."""
    ca, path = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    return str(path), context


@contextlib.asynccontextmanager
async def tunnelling_proxy(target, tls=None):
    """Gives its URL and the CONNECT requests that it got. Every tunnel goes to `target`."""
    heads = []

    async def pipe(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", httpx.URL(target).port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)) as server:
        yield f"http{'s' if tls else ''}://me:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@pytest.mark.parametrize(
    ("reply", "connections"),
    [
        (dribbled(OK), 1),
        (
            dribbled(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)),
            1,
        ),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\na: b\r\n\r\n" % (len(BODY), BODY), 1),
        (dribbled(b"HTTP/1.0 200 OK\r\n\r\n" + BODY, close=True), 2),
        (http(BODY, headers="Connection: close\r\n"), 2),
        (b"HTTP/1.1 103 Early Hints\r\nlink: x\r\n\r\n" + OK, 1),
        (http(gzip.compress(BODY), headers="Content-Encoding: gzip\r\n"), 1),
    ],
    ids=["length", "chunked", "trailer", "until-close", "close", "interim", "gzip"],
)
async def test_every_framing_is_read_and_a_connection_is_reused_where_it_can_be(reply, connections):
    async with Canned(reply) as server, Providers() as providers:
        model = providers.model(route(server.url))
        assert [(await ask(model)).text, (await ask(model)).text] == ["Hi", "Hi"]
    assert (len(server.heads), len(server.writers)) == (2, connections)


@pytest.mark.parametrize("farewell", [b"", http(b"", 408)])
@pytest.mark.parametrize("noticed", [False, True])
async def test_a_connection_that_the_server_dropped_while_idle_costs_no_reply(farewell, noticed):
    async with Canned(OK) as server, Providers() as providers:
        model = providers.model(route(server.url))
        await ask(model)
        server.writers[0].write(farewell)
        server.writers[0].close()
        if noticed:
            await anyio.sleep(0.02)
        assert (await ask(model)).text == "Hi"
    assert len(server.writers) == 2


async def test_a_server_that_never_honours_keep_alive_soon_gets_a_new_connection_for_each_call():
    answered = set()

    async def once(writer):
        if writer in answered:
            writer.close()
        else:
            answered.add(writer)
            writer.write(OK)

    async with Canned(once) as server, Providers() as providers:
        model = providers.model(route(server.url))
        for _ in range(10):
            await ask(model)
        assert providers.loads()["e"].retries == pool.STALE_TRIES


async def test_idle_connections_are_closed(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    async with Canned(OK) as server, Providers() as providers:
        await ask(providers.model(route(server.url, timeout=0.4)))
        await until(server.writers[0].is_closing)


async def test_silence_times_out_but_a_slow_reply_does_not():
    async with Canned(b"", OK[:-9], dribbled(OK, pause=0.02, size=6)) as server:
        reply = await ask_once(server.url, timeout=0.3)
    assert (reply.text, len(server.heads)) == ("Hi", 3)
    assert reply.seconds > 0.3


async def test_a_handshake_that_hangs_times_out(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.03)
    async with Canned(b"") as server:
        with pytest.raises(ModelStopped, match="timed out"):
            await ask_once(server.url.replace("http", "https"), price=FREE)


@pytest.mark.parametrize("zipped", [False, True])
async def test_an_endless_reply_is_given_up(monkeypatch, zipped):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 1000)
    body = json.dumps(completion({"content": "x" * 2000})).encode()
    reply = http(gzip.compress(body), headers="content-encoding: gzip\r\n") if zipped else http(body)
    async with Canned(reply, OK) as server:
        assert (await ask_once(server.url)).text == "Hi"


async def test_a_stream_that_only_ever_pings_is_given_up(monkeypatch):
    monkeypatch.setattr(pool, "LONGEST_CALL_SECONDS", 0.1)

    async def ping(writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not writer.is_closing():
            writer.write(b": working\n\n")
            await anyio.sleep(0.005)

    async with Canned(ping, OK) as server:
        with anyio.fail_after(10):
            assert (await ask_once(server.url, timeout=0.3)).text == "Hi"


async def test_a_redirect_is_not_followed_with_the_key():
    async with Canned(OK) as elsewhere, Canned(http(b"", 307, f"location: {elsewhere.url}\r\n")) as server:
        with pytest.raises(ModelStopped, match=r"307.*base_url"):
            await ask_once(server.url)
    assert not elsewhere.heads


async def test_an_ipv6_address_is_reached_and_named_in_brackets():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    async with Canned(OK, host="::1") as server:
        assert (await ask_once(server.url)).text == "Hi"
    assert f"host: [::1]:{server.port}\r\n" in server.heads[0]


async def test_the_pool_carries_any_httpx_request():
    async with Canned(OK) as server:
        transport = pool.Pool(route(server.url).network, 5)
        async with httpx.AsyncClient(transport=transport) as client:
            assert (await client.post(server.url, json=[1])).json() == completion()
    assert server.bodies == [[1]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["POST /v1/chat/completions?v=1 HTTP/1.1", "authorization: Bearer k3y"]),
        ({"preset": "azure", "api": "openai-chat"}, ["api-key: k3y"]),
        ({"headers": {"X-Team": "evals", "User-Agent": "mine"}}, ["X-Team: evals", "User-Agent: mine"]),
        ({"headers_env": {"X-Gateway": "KEY"}}, ["X-Gateway: k3y"]),
    ],
)
async def test_keys_and_custom_headers_are_sent_once_each(monkeypatch, settings, expected):
    monkeypatch.setenv("KEY", "k3y\n")
    async with Canned(OK) as server:
        await ask_once(server.url + "/?v=1", api_key_env="KEY", price=FREE, **settings)
    lines = server.heads[0].strip().split("\r\n")
    assert set(expected) <= set(lines)
    assert len({line.partition(":")[0].lower() for line in lines}) == len(lines)


async def test_anthropic_s_version_can_be_set_back_to_allow_a_temperature():
    settings = {"headers": {"Anthropic-Version": "2023-06-01"}, "params": {"temperature": 0}}
    async with served(api="anthropic-messages", **settings) as (_, model, _):
        assert (await ask(model)).text == "Hi"


@pytest.mark.parametrize("variable", [None, "HTTP_PROXY", "all_proxy"])
async def test_plain_http_goes_through_a_proxy_in_absolute_form(monkeypatch, variable):
    async with Canned(OK) as proxy:
        address = f"me:p%40ss@127.0.0.1:{proxy.port}"
        if variable:
            monkeypatch.setenv(variable, address)
        with closed_port() as port:
            await ask_once(f"http://127.0.0.1:{port}/v1", proxy=None if variable else f"http://{address}")
    assert proxy.heads[0].startswith(f"POST http://127.0.0.1:{port}/v1/chat/completions HTTP/1.1")
    assert f"Basic {base64.b64encode(b'me:p@ss').decode()}" in proxy.heads[0]


@pytest.mark.parametrize(
    ("rules", "host", "direct"),
    [
        ("*", "a.test", True),
        ("b.test, .A.test", "x.a.test", True),
        ("a.test", "xa.test", False),
        ("a.test:8000", "a.test", True),
        ("a.test:9", "a.test", False),
        ("127.0.0.0/8", "127.0.0.1", True),
        ("::1", "[::1]", True),
        ("", "a.test", False),
    ],
)
def test_no_proxy_exempts_hosts(monkeypatch, rules, host, direct):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", rules)
    assert (route(f"http://{host}:8000").network.proxy is None) == direct
    assert route(f"http://{host}:8000", proxy="").network.proxy is None


@pytest.mark.parametrize("proxy_speaks_tls", [False, True])
async def test_https_is_tunnelled_and_the_proxy_never_sees_the_key(monkeypatch, authority, proxy_speaks_tls):
    ca_file, tls = authority
    monkeypatch.setenv("KEY", "k3y")
    async with (
        Provider(greet, tls=tls, key="k3y").serving() as provider,
        tunnelling_proxy(provider.url, tls if proxy_speaks_tls else None) as (proxy, heads),
        Providers() as providers,
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        model = providers.model(route(provider.url, ca_file=ca_file, api_key_env="KEY", price=FREE))
        assert [(await ask(model)).text, (await ask(model)).text] == ["Hi", "Hi"]
        [head] = heads
        with pytest.raises(ModelStopped, match="certificate"):
            await ask_once(provider.url, price=FREE)
    assert head.startswith(f"CONNECT 127.0.0.1:{httpx.URL(provider.url).port} ")
    assert "Basic" in head
    assert "k3y" not in head


async def test_a_proxy_that_refuses_stops_the_model_without_showing_its_password():
    async with Canned(http(b"Who?", 407)) as proxy:
        with closed_port() as port, pytest.raises(ModelStopped, match="407") as caught:
            await ask_once(f"https://127.0.0.1:{port}", proxy=f"http://me:secret@127.0.0.1:{proxy.port}", price=FREE)
    assert "secret" not in str(caught.value)


async def test_a_private_authority_is_trusted_only_when_named_and_only_for_its_hosts(monkeypatch, authority):
    ca_file, tls = authority
    async with Provider(greet, tls=tls).serving() as provider:
        with pytest.raises(ModelStopped, match="certificate"):
            await ask_once(provider.url, price=FREE)
        assert (await ask_once(provider.url, ca_file=ca_file, price=FREE)).text == "Hi"
        monkeypatch.setenv("SSL_CERT_FILE", ca_file)
        assert (await ask_once(provider.url, price=FREE)).text == "Hi"
    other = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca = trustme.CA()
    ca.issue_cert("elsewhere.test").configure_cert(other)
    async with Provider(greet, tls=other).serving() as provider:
        with ca.cert_pem.tempfile() as path, pytest.raises(ModelStopped, match="mismatch"):
            await ask_once(provider.url, ca_file=path, price=FREE)


async def test_a_loop_that_is_held_up_does_not_time_out_a_handshake(authority, monkeypatch):
    async def hog():
        while True:
            time.sleep(0.03)
            await anyio.lowlevel.checkpoint()

    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.02)
    ca_file, tls = authority
    with Provider(greet, tls=tls).in_thread() as provider:
        async with anyio.create_task_group() as group:
            group.start_soon(hog)
            assert (await ask_once(provider.url, ca_file=str(ca_file), retries=0, price=FREE)).stop == "complete"
            group.cancel_scope.cancel()


async def test_the_wait_for_the_end_of_a_whole_stream_is_not_the_models_time():
    chunk = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": completion()["usage"]}
    events = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
    unended = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(events), events)
    async with Canned(unended) as server:
        reply = await ask_once(server.url, timeout=1, stream=True)
    assert reply.text == "Hi"
    assert reply.seconds < 1
