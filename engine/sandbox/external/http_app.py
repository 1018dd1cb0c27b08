"""Tools from an HTTP app that has an OpenAPI spec."""

import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import httpx

from engine.errors import InputError
from engine.files.documents import read_json
from engine.records.transcript import ToolSpec
from engine.records.values import clean
from engine.sandbox.external.openapi import OpenApiReader, Operation
from engine.sandbox.external.process import EXIT_SECONDS, ServerProcess, server_process
from engine.sandbox.external.settings import OpenApiSettings
from engine.sandbox.protocol import ToolResult
from engine.sandbox.tool import result_of

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.02


@dataclass
class HttpApp:
    settings: OpenApiSettings
    folder: Path
    operations: dict[str, Operation] = field(default_factory=dict)  # known once a connection has listed its tools

    @asynccontextmanager
    async def start(self, database_url: str) -> AsyncIterator["HttpConnection"]:
        port = _reserve_port()
        async with server_process(self.settings, database_url, port) as process:
            keeper = await anyio.open_process(
                process.command,
                stdin=subprocess.DEVNULL,
                stdout=process.log.fileno(),
                stderr=process.log.fileno(),
                cwd=self.folder,
                env=process.environment,
                start_new_session=True,
            )
            process.log.close()
            try:
                await self._until_listening(process, port)
                async with self._client(port) as client:
                    yield HttpConnection(self, process, client)
            finally:
                await process.end()
                with anyio.move_on_after(EXIT_SECONDS, shield=True):  # or else it is killed before the app is
                    await keeper.aclose()

    async def _until_listening(self, process: ServerProcess, port: int) -> None:
        with anyio.move_on_after(self.settings.timeout):
            while not process.has_ended:
                with socket.socket() as probe:
                    if probe.connect_ex((_HOST, port)) == 0:
                        return
                await anyio.sleep(_POLL_SECONDS)
        raise await process.failure(f"did not start listening on {_HOST}")

    def _client(self, port: int) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=f"http://{_HOST}:{port}",
            headers=self.settings.headers,
            timeout=None,
            limits=httpx.Limits(max_keepalive_connections=0),  # so a connection that breaks was not merely stale
            trust_env=False,
            verify=False,  # there is no TLS, and loading certificates is slow
        )


def _reserve_port() -> int:
    """A closed connection lingers on the port, so the system gives it to no other trial, and the app can bind it."""
    with socket.create_server((_HOST, 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


@dataclass
class HttpConnection:
    app: HttpApp
    process: ServerProcess
    client: httpx.AsyncClient

    async def tools(self) -> dict[str, ToolSpec | None]:
        app = self.app
        operations = OpenApiReader(await self._document(), app.settings).operations()
        app.operations = {name: operation for name, operation in operations.items() if operation}
        return {name: operation.spec if operation else None for name, operation in operations.items()}

    async def _document(self) -> Any:
        spec = self.app.settings.spec
        if not spec.startswith("/"):
            return read_json(self.app.folder / spec)
        response = await self._send(spec, {"method": "GET", "url": f"/{spec.lstrip('/')}"})
        try:
            return response.raise_for_status().json()
        except (httpx.HTTPStatusError, ValueError):
            raise InputError(
                f"The app has no JSON at {spec}, where it answered {response.status_code}. "
                "Set spec to the path at which it serves its spec, or to a file relative to cwd."
            ) from None

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            response = await self._send(name, self.app.operations[name].request(arguments))
        except httpx.InvalidURL as error:
            return ToolResult.failure(f"Invalid arguments: {error}.")
        text = self.process.redacted(clean(response.text))
        if response.is_error:
            return ToolResult.failure(f"HTTP {response.status_code}: {text}")
        return ToolResult(text) if text else result_of({"status": response.status_code})

    async def _send(self, name: str, request: dict[str, Any]) -> httpx.Response:
        seconds = self.app.settings.timeout
        try:
            with anyio.fail_after(seconds):
                return await self.client.request(**request)
        except TimeoutError:
            raise await self.process.failure(f"did not answer {name} in {seconds:g} seconds") from None
        except httpx.TransportError:
            raise await self.process.failure(f"broke off during {name}") from None

    @property
    def is_alive(self) -> bool:
        return not self.process.has_ended

    def end_trial(self) -> None:
        self.client.cookies.clear()
