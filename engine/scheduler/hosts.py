"""Where workers run on this machine: in this process, or each in a child process."""

import contextlib
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import anyio
from anyio.abc import ObjectReceiveStream

from engine.campaign.campaign import Campaign
from engine.campaign.pins import fingerprint
from engine.records.log import Log
from engine.scheduler.messages import Host, Orders, Report, Seat, WorkerLost
from engine.scheduler.pipe import Pipe, Setup
from engine.scheduler.worker import work

_EXIT_SECONDS = 15.0


def in_this_process(campaign: Campaign, run: Path) -> Host:
    async def host(seat: Seat, orders: ObjectReceiveStream[Orders], hear: Callable[[Report], None]) -> None:
        with Log(run, seat.log) as log:
            await work(campaign, log, seat.share, orders, hear)

    return host


def in_child_processes(campaign: Campaign, run: Path, lock: int) -> Host:
    pinned = fingerprint(campaign)

    async def host(seat: Seat, orders: ObjectReceiveStream[Orders], hear: Callable[[Report], None]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C reaches the coordinator alone. Standard output is for data.
            process = await anyio.open_process(
                [sys.executable, "-m", "engine.scheduler.child", str(theirs.fileno())],
                stdin=None,
                stdout=2,
                stderr=None,
                pass_fds=(theirs.fileno(), lock),
                start_new_session=True,
            )
        try:
            async with await Pipe.over(ours) as pipe, anyio.create_task_group() as group:
                await pipe.send(Setup(str(campaign.path), campaign.settings, pinned, str(run), seat))
                group.start_soon(_pass_orders, orders, pipe, group.cancel_scope)
                async for report in pipe.messages(Report):
                    hear(report)
                group.cancel_scope.cancel()
        finally:
            with anyio.move_on_after(_EXIT_SECONDS, shield=True):
                await process.wait()
            with anyio.CancelScope(shield=True), contextlib.suppress(ProcessLookupError):
                if process.returncode is None:
                    process.kill()
                await process.aclose()
        if code := process.returncode:
            raise WorkerLost(f"was killed by signal {-code}" if code < 0 else f"exited with status {code}")

    return host


async def _pass_orders(orders: ObjectReceiveStream[Orders], pipe: Pipe, scope: anyio.CancelScope) -> None:
    async for order in orders:
        await pipe.send(order)
    scope.cancel()
