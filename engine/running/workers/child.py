"""A worker process. Its one argument is the descriptor of a socket to the coordinator.

It loads the campaign for itself, because tools that were loaded by path can't be pickled. It checks that it loaded the
same tasks as the coordinator, and writes files of its own.
"""

import faulthandler
import math
import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import anyio
from anyio.abc import ObjectReceiveStream

from engine.errors import InputError
from engine.exiting import exit_promptly
from engine.records.log import Log
from engine.running.loop import run_loop
from engine.running.workers.messages import FromWorker, ToWorker
from engine.running.workers.pipe import Pipe, WorkerSetup
from engine.running.workers.worker import Worker, settle_memory, trials_of

_ORPHAN_SECONDS = 3.0


async def _serve(connection: socket.socket) -> None:
    async with await Pipe.over(connection) as pipe:
        if (setup := await anext(pipe.messages(WorkerSetup), None)) is None:
            return
        try:
            selection = setup.load()
        except InputError as error:
            await pipe.send(FromWorker(halt=str(error)))
            return
        settle_memory()
        sender, outbox = anyio.create_memory_object_stream[FromWorker](math.inf)
        with Log(Path(setup.run), setup.config.log) as log, sender, outbox:
            async with anyio.create_task_group() as group:
                group.start_soon(_forward, outbox, pipe)
                worker = Worker(trials_of(selection), log, sender.send_nowait)
                await worker.run(setup.config.share, pipe.messages(ToWorker))
                group.cancel_scope.cancel()


async def _forward(outbox: ObjectReceiveStream[FromWorker], pipe: Pipe) -> None:
    async for message in outbox:
        await pipe.send(message)


def _die_with(parent: int) -> None:
    """The closed socket ends a worker at once. This ends one that is stuck in a tool."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # so that code which crashes the process is named
    signal.signal(signal.SIGTERM, lambda *_: None)  # a service manager tells every process; the coordinator decides
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()
    run_loop(_serve, socket.socket(fileno=int(sys.argv[1])))
    exit_promptly(0)
