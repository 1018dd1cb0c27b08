"""Keys that expire, and are renewed by running a command.

The command runs in the campaign's folder, without a shell or a terminal, and has 30 seconds. Each worker runs it before
its first call, again after `api_key_seconds`, and once when a call gets a 401. Nothing that it prints is shown or
stored. These two print a Google access token and an Entra ID token for Microsoft Foundry:

    gcloud auth print-access-token
    az account get-access-token --scope https://ai.azure.com/.default --query accessToken -o tsv
"""

import math
import os
import re
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import anyio
from anyio.abc import Process
from msgspec import Struct

COMMAND_SECONDS = 30.0
LONGEST_KEY_BYTES = 16_384
_ONE_KEY = re.compile(rb"[!-~]+")


class KeyCommandError(Exception):
    """The command gave no key. The message never holds anything that the command printed."""


class Key(Struct, eq=False):
    """What one run of the command printed. Two runs give two of these, even if they print the same."""

    text: str


class KeyCommand:
    """One run of the command serves every call that is waiting for a key."""

    def __init__(self, command: Sequence[str], folder: Path, renew_seconds: float) -> None:
        self.issued: set[str] = set()  # every key so far, to be hidden should a provider quote one
        self._command = command
        self._folder = folder
        self._renew_seconds = renew_seconds
        self._key: Key | None = None
        self._error = ""
        self._renew_at = -math.inf
        self._running = anyio.Lock(fast_acquire=True)

    async def key(self) -> Key:
        if time.monotonic() >= self._renew_at:
            async with self._running:
                if time.monotonic() >= self._renew_at:
                    await self._renew()
        if self._key is None:
            raise KeyCommandError(f"{self._command[0]} {self._error}")
        return self._key

    def refused(self, key: Key) -> None:
        """Drop a key that the provider refused, unless a newer one has already replaced it."""
        if key is self._key:
            self._key, self._renew_at = None, -math.inf

    async def _renew(self) -> None:
        """If the command fails, the old key is used for as long as the provider takes it."""
        try:
            self._key = Key(await self._run())
            self.issued.add(self._key.text)
        except KeyCommandError as error:
            self._error = str(error)
        self._renew_at = time.monotonic() + self._renew_seconds

    async def _run(self) -> str:
        try:
            process = await anyio.open_process(
                self._command, stdin=DEVNULL, stderr=DEVNULL, cwd=self._folder, start_new_session=True
            )
        except OSError as error:
            raise KeyCommandError(f"can't be started: {error.strerror}") from None
        async with process:
            try:
                output = await _output_of(process)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            raise KeyCommandError(f"exited with status {process.returncode}")
        if not _ONE_KEY.fullmatch(output):
            raise KeyCommandError("must print the key and nothing else")
        return output.decode()


async def _output_of(process: Process) -> bytes:
    assert process.stdout
    output = b""
    with anyio.move_on_after(COMMAND_SECONDS):
        async for chunk in process.stdout:
            output += chunk
            if len(output) > LONGEST_KEY_BYTES:
                raise KeyCommandError(f"printed more than {LONGEST_KEY_BYTES:,} bytes")
        await process.wait()
        return output.strip()
    raise KeyCommandError(f"had not finished after {COMMAND_SECONDS:g} s")
