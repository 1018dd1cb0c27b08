"""The process of a tool server: how it is told of its database, what it logs, and how it is ended."""

import os
import re
import shutil
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import anyio

from engine.errors import InputError
from engine.keeper import COMMAND as KEEPER
from engine.redact import likely_secrets, redact
from engine.sandbox.external.protocol import SQLITE_URL
from engine.sandbox.external.settings import ServerSettings

# Nothing else is inherited: a key could reach a tool's result, and the address of a real system could be used.
_INHERITED = ("HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PATH", "PYTHONPATH", "TMPDIR", "TZ", "USER", "VIRTUAL_ENV")
_KEPT_BYTES = 16_000  # far more than is shown, so that a secret cut in two here is cut off there
_SHOWN_CHARS = 2_000
_PLACEHOLDER = re.compile(r"\{(port|database_(?:url|path|name|host|port|user|password))\}")
EXIT_SECONDS = 5.0


class ServerError(Exception):
    """A tool server died, or did not answer in time. That is no fault of the agent's."""


def check_command(settings: ServerSettings, folder: Path, where: str, *, needs_port: bool) -> None:
    program, given = settings.command[0], " ".join([*settings.command, *settings.env.values()])
    if not folder.is_dir():
        raise InputError(f"{where}: cwd names {folder}, which is no folder.")
    if not shutil.which(folder / program if "/" in program else program):
        raise InputError(
            f'{where}: there is no program "{program}" to run. Give each word of the command its own item, and name '
            "a program on PATH or an executable file, relative to cwd."
        )
    if not {"database_url", "database_path", "database_name"} & set(_PLACEHOLDER.findall(given)):
        raise InputError(
            f"{where} doesn't hand the server the trial's database, so it would use its own. "
            "In command or env, put {database_url}, or {database_path} for SQLite, or {database_name} for PostgreSQL."
        )
    if needs_port and "{port}" not in given:
        raise InputError(f"{where} doesn't tell the app where to listen. Put {{port}} in command or env.")
    if unset := [name for name in settings.pass_env if name not in os.environ]:
        raise InputError(f"{where}: pass_env names {unset[0]}, which is not set. Set it, or remove it.")


class ServerProcess:
    """The caller runs `command` with `log` as its standard error, and then closes `log`.

    That socket is also the keeper's lifeline, so the server is ended when our end closes, even if we are killed.
    """

    def __init__(
        self, settings: ServerSettings, database_url: str, port: int, lifeline: socket.socket, log: socket.socket
    ) -> None:
        values = {"database_url": database_url, "port": str(port)} | _parts_of(database_url)
        inherited = {name: os.environ[name] for name in (*_INHERITED, *settings.pass_env) if name in os.environ}
        self.command = [*KEEPER, "2", *(_filled(word, values) for word in settings.command)]
        self.environment = inherited | {name: _filled(value, values) for name, value in settings.env.items()}
        self.log = log
        self._secrets = likely_secrets(settings.pass_env, [database_url])
        given = unquote(" ".join([database_url, *(inherited[name] for name in settings.pass_env)]))
        self._own_secrets = [secret for secret in self._secrets if unquote(secret) in given]
        self._lifeline, self._logged, self._ended = lifeline, bytearray(), anyio.Event()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def redacted(self, text: str) -> str:
        """For a result. A secret that it was not given is there only by chance, as an ordinary word."""
        return redact(text, self._own_secrets)

    async def read_log(self) -> None:
        try:
            while True:
                await anyio.wait_readable(self._lifeline)
                if not (chunk := self._lifeline.recv(65536)):
                    return
                self._logged += chunk
                del self._logged[:-_KEPT_BYTES]
        finally:  # also if the loop is ending, when nothing must wait for this
            self._ended.set()

    async def end(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        with anyio.move_on_after(EXIT_SECONDS, shield=True):
            await self._ended.wait()

    async def failure(self, what: str) -> ServerError:
        """End it, and say what went wrong, with the last of its log."""
        await self.end()
        logged = redact(self._logged.decode(errors="replace"), self._secrets)[-_SHOWN_CHARS:]
        return ServerError(f"The server {redact(what, self._secrets)}.\nIts log ends:\n{logged}")


def _parts_of(database_url: str) -> dict[str, str]:
    if database_url.startswith(SQLITE_URL):
        return {"database_path": database_url.removeprefix(SQLITE_URL)}
    from psycopg.conninfo import conninfo_to_dict

    parts = conninfo_to_dict(database_url)
    named = {f"database_{part}": str(parts.get(part, "")) for part in ("host", "port", "user", "password")}
    return named | {"database_name": str(parts["dbname"])}


def _filled(text: str, values: Mapping[str, str]) -> str:
    for name in _PLACEHOLDER.findall(text):
        if name not in values:
            kind = "SQLite" if name == "database_path" else "PostgreSQL"
            raise InputError(f"{{{name}}} is only for {kind}. In backend.toml, use {{database_url}}.")
    return _PLACEHOLDER.sub(lambda found: values[found[1]], text)


@asynccontextmanager
async def server_process(settings: ServerSettings, database_url: str, port: int = 0) -> AsyncIterator[ServerProcess]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = ServerProcess(settings, database_url, port, ours, theirs)
        async with anyio.create_task_group() as group:
            group.start_soon(process.read_log)
            yield process
            group.cancel_scope.cancel()
