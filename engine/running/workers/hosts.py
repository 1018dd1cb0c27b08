"""Where workers run: in this process, each in a child process, or on a cluster."""

import contextlib
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import anyio
from anyio.abc import ObjectReceiveStream

from engine.config.campaign import Selection
from engine.config.manifest import fingerprint
from engine.records.log import Log
from engine.running.backlog import Backlog
from engine.running.budget import Budget
from engine.running.queue import TrialQueue
from engine.running.workers.capacity import fit_open_files, useful_cores, worker_count
from engine.running.workers.coordinator import Coordinator
from engine.running.workers.messages import FromWorker, ToWorker, WorkerConfig, WorkerHost, WorkerLost
from engine.running.workers.pipe import Pipe, WorkerSetup
from engine.running.workers.worker import Work, Worker, trials_of
from engine.suites.protocol import Case
from engine.terminal import Say

_EXIT_SECONDS = 15.0


@contextlib.contextmanager
def workers_for(
    selection: Selection, run: Path, lock: int, trials: int, say: Say
) -> Iterator[tuple[WorkerHost, int, int]]:
    """Where the workers run, how many there are, and the concurrency that they can hold."""
    settings = selection.campaign.settings
    if settings.ray and not selection.in_process:
        from engine.running.workers.cluster import on_ray

        with on_ray(selection, run) as (host, cores):
            yield host, worker_count(selection, cores, say), settings.concurrency
    else:
        count = 1 if selection.in_process else worker_count(selection, useful_cores(trials), say)
        host = in_this_process(trials_of(selection), run) if count == 1 else _in_child_processes(selection, run, lock)
        yield host, count, fit_open_files(selection, count, say)


def in_this_process(work: Work, run: Path) -> WorkerHost:
    async def host(
        config: WorkerConfig, inbox: ObjectReceiveStream[ToWorker], receive: Callable[[FromWorker], None]
    ) -> None:
        with Log(run, config.log) as log:
            await Worker(work, log, receive).run(config.share, inbox)

    return host


async def do_jobs(work: Work, backlog: Backlog, run: Path, budget: Budget, cases: Mapping[str, Case]) -> str:
    """Work through a backlog in this process, as many at once as its cap. Gives the reason if that stopped short."""
    coordinator = Coordinator(run, TrialQueue([backlog], backlog.cap or 1, budget, cases), in_this_process(work, run))
    await coordinator.run()
    return coordinator.halted or backlog.stopped


def _in_child_processes(selection: Selection, run: Path, lock: int) -> WorkerHost:
    campaign, pinned, part = selection.campaign, fingerprint(selection), selection.part

    async def host(
        config: WorkerConfig, inbox: ObjectReceiveStream[ToWorker], receive: Callable[[FromWorker], None]
    ) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C reaches the coordinator alone. Standard output is for data.
            process = await anyio.open_process(
                [sys.executable, "-m", "engine.running.workers.child", str(theirs.fileno())],
                stdin=None,
                stdout=2,
                stderr=None,
                pass_fds=(theirs.fileno(), lock),
                start_new_session=True,
            )
        try:
            async with await Pipe.over(ours) as pipe, anyio.create_task_group() as group:
                await pipe.send(WorkerSetup(str(campaign.path), campaign.settings, pinned, str(run), config, part))
                group.start_soon(_forward, inbox, pipe, group.cancel_scope)
                async for message in pipe.messages(FromWorker):
                    receive(message)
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


async def _forward(inbox: ObjectReceiveStream[ToWorker], pipe: Pipe, scope: anyio.CancelScope) -> None:
    async for message in inbox:
        await pipe.send(message)
    scope.cancel()
