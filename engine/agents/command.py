"""An agent that is a command: one process for each trial.

It runs without a shell. It inherits the environment, apart from the tokens of webhooks and connectors. If it has a
model address, it gets no endpoint's key either. Its addresses are in the briefing, and also in STATECHECK_MCP_URL,
STATECHECK_DATABASE_URL and STATECHECK_MODEL_URL.

The last 64,000 characters of its standard output are its last message. After a crash, the last 4,000 characters of its
standard error are stored. Both are scrubbed of its addresses and of `likely_secrets`, but what it sends through a tool
is not. If the command can't be started, the entry stops.

Its processes are killed when the trial ends, and when the engine is killed. On Linux, that includes those that left its
process group.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import signal
import socket
from collections.abc import Collection

import anyio
from anyio.abc import ByteReceiveStream, Process

from engine import keeper
from engine.agents.external import AgentCrash
from engine.agents.over_mcp import CRASH_CHARS, MESSAGE_CHARS, LaunchedAgent
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.errors import InputError, ModelStopped, ProviderError
from engine.mcp.episode import RemoteEpisode, as_json
from engine.records.values import digest
from engine.redact import SHORTEST_SECRET, redact
from engine.sandbox.modules import entry_points
from engine.suites.protocol import Case
from engine.usercode import file_digest

URL_VARIABLE = "STATECHECK_MCP_URL"
DATABASE_VARIABLE = "STATECHECK_DATABASE_URL"
MODEL_VARIABLES = ("STATECHECK_MODEL_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL")
_PLACEHOLDER_KEYS = {"OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}  # the SDKs won't start without one
_KEPT_BYTES = 8 * MESSAGE_CHARS  # far more than is stored, so that a secret cut in two here is cut off there
_EXIT_SECONDS = 5.0


class CommandAgent(LaunchedAgent):
    key = "command"
    default_concurrency = 8

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        self._words = settings.command or []
        super().__init__(settings, context)
        self._secrets = self.secrets()
        self._environment = self._inherited()

    def _inherited(self) -> dict[str, str]:
        """The tokens would let it reach other agents' trials, and the keys would let it go around its model address."""
        variables = {name: value for name, value in os.environ.items() if name not in self.context.token_variables}
        if self.model is None:
            return variables
        keys = [variables.pop(name).strip() for name in set(self.key_variables()) if name in variables]
        # A key may have been copied to another variable. A short one, such as "none", is no secret.
        keys = [key for key in keys if len(key) >= SHORTEST_SECRET]
        kept = {name: value for name, value in variables.items() if not any(key in value for key in keys)}
        return kept | _PLACEHOLDER_KEYS

    def code_pin(self) -> dict[str, str]:
        """Only a hash of the command, since its arguments may hold a key."""
        folder = self.context.folder
        scripts = [folder / word for word in self._words if len(word) < 256 and (folder / word).is_file()]
        scripts = [path for path in scripts if path.absolute().is_relative_to(folder.absolute())]
        if not scripts:
            return super().code_pin()
        self.code_files = entry_points(self._words, folder)
        hashes = [file_digest(p) if p.suffix == ".py" else hashlib.sha256(p.read_bytes()).hexdigest() for p in scripts]
        return {"code": digest(self._words, hashes)}

    def check(self, cases: Collection[Case]) -> None:
        super().check(cases)
        words, folder, where = self._words, self.context.folder, self.context.where
        if not words or any("\0" in word for word in words):
            raise InputError(f'{where}: command must be a program and its arguments, as in ["python", "agent.py"].')
        if not shutil.which(folder.absolute() / words[0] if "/" in words[0] else words[0]):
            raise InputError(
                f'{where}: there is no program "{words[0].partition(" ")[0]}" to run. Give each word of the command '
                "its own item, and name a program on PATH or an executable file, relative to the campaign."
            )

    async def launch(self, remote: RemoteEpisode, url: str) -> str | None:
        out, err = bytearray(), bytearray()
        addresses = {URL_VARIABLE: url}
        if database_url := remote.episode.database_url:
            addresses[DATABASE_VARIABLE] = database_url
        if model_url := remote.episode.model_url:
            addresses |= dict.fromkeys(MODEL_VARIABLES, model_url)
        report = await self._run(as_json({"mcp_url": url, **remote.briefing}).encode() + b"\n", addresses, out, err)
        secrets = [*addresses.values(), *self._secrets]
        said, logged = (redact(kept.decode(errors="replace"), secrets).strip() for kept in (out, err))
        match report.split():
            case ["exited", "0"]:
                return said[-MESSAGE_CHARS:] or None
            case ["exited", status]:
                how = f"was killed by signal {status[1:]}" if status[0] == "-" else f"exited with status {status}"
                raise AgentCrash(f"The command {how}.\n{(logged or said)[-CRASH_CHARS:]}".strip())
            case ["unstarted", code]:
                kind = ProviderError if int(code) in (errno.EAGAIN, errno.ENOMEM, errno.EMFILE) else ModelStopped
                raise kind(f"{self._words[0]} can't be started: {os.strerror(int(code))}.")
        raise ProviderError("The process that watches over the command was killed.")

    async def _run(self, briefing: bytes, addresses: dict[str, str], out: bytearray, err: bytearray) -> str:
        """The keeper's report, which is empty if the keeper died."""
        lifeline, process = await self._start(addresses)
        with lifeline:
            try:
                async with anyio.create_task_group() as group:
                    group.start_soon(_feed, process, briefing)
                    group.start_soon(_gather, process.stdout, out)
                    group.start_soon(_gather, process.stderr, err)
                    await anyio.wait_readable(lifeline)
                    group.cancel_scope.deadline = anyio.current_time() + _EXIT_SECONDS  # for the pipes to drain
                return lifeline.recv(64).decode()
            finally:
                with anyio.CancelScope(shield=True):
                    await _end(process, lifeline)

    async def _start(self, addresses: dict[str, str]) -> tuple[socket.socket, Process]:
        try:
            with contextlib.ExitStack() as on_failure, anyio.CancelScope(shield=True):
                ours, theirs = socket.socketpair()
                on_failure.enter_context(ours)
                with theirs:
                    process = await anyio.open_process(
                        [*keeper.COMMAND, str(theirs.fileno()), *self._words],
                        cwd=self.context.folder,
                        env=self._environment | addresses,
                        pass_fds=[theirs.fileno()],
                        start_new_session=True,  # Ctrl-C lets the trials under way finish
                    )
                on_failure.pop_all()
        except OSError as error:
            raise ProviderError(f"No process could be started for the command: {error.strerror}.") from None
        return ours, process


async def _feed(process: Process, briefing: bytes) -> None:
    assert process.stdin
    with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):  # it need not read
        await process.stdin.send(briefing)
        await process.stdin.aclose()


async def _gather(stream: ByteReceiveStream | None, kept: bytearray) -> None:
    assert stream
    async for chunk in stream:
        kept += chunk
        del kept[:-_KEPT_BYTES]


async def _end(process: Process, lifeline: socket.socket) -> None:
    with contextlib.suppress(OSError):
        lifeline.shutdown(socket.SHUT_WR)
    with anyio.move_on_after(_EXIT_SECONDS):
        await anyio.wait_readable(lifeline)
    with contextlib.suppress(OSError):  # the keeper does this itself, unless it is dead or stuck
        os.killpg(process.pid, signal.SIGKILL)
    with anyio.move_on_after(_EXIT_SECONDS):
        await process.aclose()
