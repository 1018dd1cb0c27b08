"""A worker process. Its one argument is the descriptor of a socket to the coordinator."""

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
from engine.records.log import Log
from engine.scheduler.loop import run_loop
from engine.scheduler.messages import Orders, Report
from engine.scheduler.pipe import Pipe, Setup
from engine.scheduler.worker import settle_memory, work

_ORPHAN_SECONDS = 3.0


async def _serve(connection: socket.socket) -> None:
    async with await Pipe.over(connection) as pipe:
        if (setup := await anext(pipe.messages(Setup), None)) is None:
            return
        try:
            campaign = setup.load()
        except InputError as error:
            await pipe.send(Report(halt=str(error)))
            return
        settle_memory()
        reports, outbox = anyio.create_memory_object_stream[Report](math.inf)
        with Log(Path(setup.run), setup.seat.log) as log, reports, outbox:
            async with anyio.create_task_group() as group:
                group.start_soon(_pass_reports, outbox, pipe)
                await work(campaign, log, setup.seat.share, pipe.messages(Orders), reports.send_nowait)
                group.cancel_scope.cancel()


async def _pass_reports(outbox: ObjectReceiveStream[Report], pipe: Pipe) -> None:
    async for report in outbox:
        await pipe.send(report)


def _die_with(parent: int) -> None:
    """The closed socket ends a worker at once. This ends one that is stuck in a tool."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)  # a service manager tells every process; the coordinator decides
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()
    run_loop(_serve, socket.socket(fileno=int(sys.argv[1])))
