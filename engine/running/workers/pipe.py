"""Messages between the coordinator and a worker in another process."""

import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Self, TypeVar

import anyio
import msgspec
from anyio.abc import UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from engine.config.campaign import Campaign, Part, Selection
from engine.config.manifest import fingerprint
from engine.config.settings import Settings
from engine.errors import InputError
from engine.running.workers.messages import WorkerConfig
from engine.terminal import mute_warnings

T = TypeVar("T")
_GONE = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError)


class WorkerSetup(msgspec.Struct):
    """Tools loaded by path can't be sent, so a worker loads the campaign itself."""

    campaign: str
    settings: Settings
    fingerprint: str
    run: str
    config: WorkerConfig
    part: Part | None = None  # of the campaign's trials, if not all

    def load(self) -> Selection:
        mute_warnings()
        selection = Campaign(Path(self.campaign), self.settings).select()
        if self.part:
            selection = selection.only(self.part)
        if fingerprint(selection) != self.fingerprint:
            raise InputError(
                "A worker found other tasks or agents than the run began with. Either their files have changed, "
                "or a family draws on something other than its `rng`."
            )
        for model in selection.models():
            model.load_price()
        return selection


class Pipe:
    """Length-prefixed MessagePack. When the other end is gone, sending does nothing and the messages end."""

    def __init__(self, stream: UNIXSocketStream) -> None:
        self._stream, self._buffered = stream, BufferedByteReceiveStream(stream)

    @classmethod
    async def over(cls, connection: socket.socket) -> Self:
        return cls(await UNIXSocketStream.from_socket(connection))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await anyio.aclose_forcefully(self._stream)

    async def send(self, message: Any) -> None:
        body = msgspec.msgpack.encode(message)
        with contextlib.suppress(*_GONE):
            await self._stream.send(len(body).to_bytes(4) + body)

    async def messages(self, kind: type[T]) -> AsyncIterator[T]:
        decoder = msgspec.msgpack.Decoder(kind)
        with contextlib.suppress(*_GONE):
            while True:
                size = int.from_bytes(await self._buffered.receive_exactly(4))
                yield decoder.decode(await self._buffered.receive_exactly(size))
