"""The server: who may ask, what goes wrong, and who answers."""

import asyncio
import math
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib.util import find_spec
from random import Random
from typing import Any, Self

import anyio
import msgspec
from aiohttp import web
from anyio.from_thread import start_blocking_portal

from benchmarks.provider import chat, messages, platforms, responses
from benchmarks.provider.completion import complete
from benchmarks.provider.delivery import deliver, json_response, reset
from benchmarks.provider.exchange import Problem, Request, Script
from benchmarks.provider.quota import Quota, Tokens
from benchmarks.provider.settings import Fault, Settings
from benchmarks.provider.stats import Stats, Tally
from benchmarks.provider.wire import Dialect

_DIALECTS: dict[str, Dialect] = {"completions": chat, "responses": responses, "messages": messages}


class Provider:
    def __init__(self, scripts: Script | Mapping[str, Script], **settings: Any) -> None:
        self.scripts = scripts
        self.settings = Settings(**settings)
        self.stats = Stats()
        self.bodies: list[Any] = []
        self.url = ""
        self._quota = Quota(self.settings)
        self._random = Random(self.settings.seed)

    @asynccontextmanager
    async def serving(self, port: int = 0) -> AsyncIterator[Self]:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None, read_bufsize=2**18)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            listener = socket.create_server(("127.0.0.1", port))
            await web.SockSite(runner, listener, ssl_context=self.settings.tls, backlog=65535).start()
            self.url = f"http{'s' if self.settings.tls else ''}://127.0.0.1:{listener.getsockname()[1]}/v1"
            yield self
        finally:
            # Requests still open are ended first: aiohttp logs an error for each that ends as its time-out falls.
            for connection in server.connections:
                if connection.transport:
                    connection.transport.abort()
            with anyio.move_on_after(1):
                while self.stats.total.in_flight > 0:
                    await anyio.sleep(0.005)
            await runner.cleanup()

    @contextmanager
    def in_thread(self, port: int = 0) -> Iterator[Self]:
        options = {"use_uvloop": find_spec("uvloop") is not None}
        with start_blocking_portal(backend_options=options) as portal:  # noqa: SIM117
            with portal.wrap_async_context_manager(self.serving(port)):
                yield self

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        if http.path == "/stats":
            return web.Response(body=msgspec.json.encode(self.stats), content_type="application/json")
        dialect = _DIALECTS.get(platforms.api_at(http.path, self.settings.platform) or "")
        if dialect is None or http.method != "POST":
            return web.Response(status=404, text="Not found")
        body = await http.content.read()
        try:
            platforms.check_key(http.headers, self.settings)
            request = self._read(dialect, http, body)
            with self._counted(request.model, len(body)) as tallies:
                return await self._answer(http, dialect, request, tallies)
        except Problem as problem:
            return self._refuse(dialect, problem)

    def _read(self, dialect: Dialect, http: web.BaseRequest, body: bytes) -> Request:
        try:
            if self.settings.keep_bodies:
                self.bodies.append(msgspec.json.decode(body))
            if self.settings.platform == "vertex":
                return dialect.read(*platforms.from_vertex(http.path, body))
            return dialect.read(body, http.headers)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Problem("invalid", str(error)) from None

    @contextmanager
    def _counted(self, model: str, size: int) -> Iterator[tuple[Tally, Tally]]:
        tallies = self.stats.total, self.stats.models[model]
        for tally in tallies:
            tally.requests += 1
            tally.request_bytes += size
            tally.move(+1)
        try:
            yield tallies
        finally:
            for tally in tallies:
                tally.move(-1)

    async def _answer(
        self, http: web.BaseRequest, dialect: Dialect, request: Request, tallies: tuple[Tally, Tally]
    ) -> web.StreamResponse:
        done = complete(request, self._script(request.model), self.settings)
        if self.settings.context_counts_cap and done.usage.input + request.max_tokens > self.settings.context_tokens:
            raise Problem("overflow", f"'max_tokens' is too large: {request.max_tokens}.")
        tokens = self._quota.count(request, done.usage, as_anthropic=dialect is messages)
        self._take_quota(tokens, tallies)
        headers = self._limit_headers(dialect)
        fault = self._fault(request.model, tallies)
        if fault == "stall" or fault == "reset":
            await asyncio.sleep(self.settings.stall_seconds if fault == "stall" else 0)
            return reset(http)
        if fault is not None and fault != "cut" and fault != "error_in_200":
            raise Problem(fault, retry_after=self.settings.retry_after if fault == "rate_limit" else None)
        if delay := self.settings.latency(done.usage) if self.settings.latency else self.settings.delay:
            await asyncio.sleep(delay)
        self._quota.settle(tokens)
        if not fault:
            for tally in tallies:
                tally.answered += 1
                tally.input_tokens += done.usage.input
                tally.output_tokens += done.usage.output
        return await deliver(http, dialect, request, done, fault, headers, self.settings)

    def _script(self, model: str) -> Script:
        if not isinstance(self.scripts, Mapping):
            return self.scripts
        if model not in self.scripts:
            raise Problem("unknown_model", model)
        return self.scripts[model]

    def _take_quota(self, tokens: Tokens, tallies: tuple[Tally, Tally]) -> None:
        try:
            self._quota.take(tokens)
        except Problem:
            for tally in tallies:
                tally.refused += 1
            raise
        for tally in tallies:
            tally.quota_tokens += tokens.kept

    def _fault(self, model: str, tallies: tuple[Tally, Tally]) -> Fault | None:
        settings = self.settings
        fault = settings.trouble.get(model) or settings.trouble.get("*")
        if settings.upcoming:
            fault = settings.upcoming.pop(0)
        elif not fault and self._random.random() < settings.fault_rate:
            fault = self._random.choice(settings.faults)
        if fault:
            self.stats.injected[fault] += 1
            for tally in tallies:
                tally.faults += 1
        return fault

    def _limit_headers(self, dialect: Dialect) -> dict[str, str]:
        return dialect.limit_headers(self._quota) if self.settings.limit_headers else {}

    def _refuse(self, dialect: Dialect, problem: Problem) -> web.Response:
        if problem.kind in ("invalid", "bad_key", "unknown_model"):
            self.stats.rejections[str(problem)] += 1
        headers = self._limit_headers(dialect)
        if problem.retry_after is not None:
            headers["retry-after"] = str(math.ceil(problem.retry_after))
            # Anthropic asks for whole seconds only. An injected 429 is exact everywhere, to keep tests quick.
            if dialect is not messages or not problem.detail:
                headers["retry-after-ms"] = str(math.ceil(problem.retry_after * 1000))
        status, body = dialect.error(problem)
        return json_response(body, headers, status)
