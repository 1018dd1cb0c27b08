"""One sitting at a run: start it or resume it, and go on until it is done or stopped."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import anyio.to_thread
from anyio.abc import TaskStatus

from engine.campaign.campaign import Campaign
from engine.campaign.opening import pin, require_vacant, resumed
from engine.campaign.pins import manifest_for
from engine.campaign.preflight import check_access, check_references
from engine.records.lock import locked
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.scheduler import progress
from engine.scheduler.admission import Admission
from engine.scheduler.backlog import lanes_for
from engine.scheduler.capacity import fit_open_files, useful_cores, worker_count
from engine.scheduler.coordinator import Coordinator
from engine.scheduler.hosts import in_child_processes, in_this_process
from engine.scheduler.messages import Host

Say = Callable[[str], None]


@dataclass(frozen=True)
class Sitting:
    run: Path
    interrupted: bool = False
    halted: str = ""  # why the whole run stopped short
    stopped: Mapping[str, str] = field(default_factory=dict)  # why each model did


def run_folder(campaign: Campaign, output: Path | None = None, *, fresh: bool = False) -> Path:
    """Fresh runs go beside the first, as NAME.2, NAME.3 and so on. A campaign's own output means the newest of them."""
    first = output or campaign.output
    if output and not (fresh and _is_run(first)):
        return first
    first = first if first.name not in ("", "..") else first.resolve()
    pattern, places = re.compile(rf"{re.escape(first.name)}\.([0-9]+)"), {1: first}
    with suppress(OSError):  # making the folder gives the better message
        places = {int(n[1]): path for path in first.parent.iterdir() if (n := pattern.fullmatch(path.name))} | places
    if not (runs := [n for n, path in places.items() if _is_run(path)]):
        return first
    return first.with_name(f"{first.name}.{max(places) + 1}") if fresh else places[max(runs)]


def _is_run(path: Path) -> bool:
    return os.path.exists(path / "manifest.json")


async def sit(campaign: Campaign, run: Path, *, in_terminal: bool = False) -> Sitting:
    """`in_terminal` shows progress and takes over Ctrl-C and SIGTERM. Raises InputError before anything is spent."""
    say = progress.say if in_terminal else lambda _: None
    manifest = await anyio.to_thread.run_sync(manifest_for, campaign, run)
    check_access(campaign)
    if any(entry.over_mcp for entry in campaign.entries.values()):
        from engine.serve.agents import check

        check(campaign)
    if not (resuming := _is_run(run)):
        require_vacant(run)
        await check_references(campaign, campaign.cases.values())
    with locked(run) as lock:
        admission = await anyio.to_thread.run_sync(_open, campaign, run, manifest, say)
        lanes = admission.lanes.values()
        left, kept = sum(lane.waiting for lane in lanes), sum(lane.graded for lane in lanes)
        if not left:
            say(f"Nothing left to run: all {kept:,} trials in {run} are finished. Use --fresh for a new run.")
            return Sitting(run)
        if resuming:
            await check_references(campaign, [c for c in campaign.cases.values() if any(x.left[c.id] for x in lanes)])
        with _workers(campaign, run, lock, left, say) as (host, count, admission.concurrency):
            coordinator = Coordinator(run, admission, host, count, say)
            news = f"Resuming {run}: {kept:,} trials finished, {left:,} to run."
            say(news if kept else f"Running {left:,} trials into {run}.")
            start = time.monotonic()
            async with anyio.create_task_group() as group:
                if in_terminal:
                    group.start_soon(progress.show_progress, coordinator, manifest.models)
                    await group.start(_heed_signals, coordinator)
                await coordinator.run()
                group.cancel_scope.cancel()
    finished, seconds = sum(lane.finished_now for lane in lanes), time.monotonic() - start
    say(f"Ran {finished:,} trials in {progress.duration(seconds)} ({finished / seconds:,.0f} a second) into {run}.")
    stopped = {lane.model: lane.stopped for lane in lanes if lane.stopped}
    return Sitting(run, coordinator.interrupted, coordinator.halted, stopped)


def _open(campaign: Campaign, path: Path, manifest: Manifest, say: Say) -> Admission:
    """Pin the run, or check it against its pins, and find what is left."""
    run = pin(campaign, path, resumed(Run(path), manifest) if _is_run(path) else manifest)
    totals = run.spend().values()
    lanes = lanes_for(campaign, run, totals)
    if run.damage:
        say(
            f"{len(run.damage):,} damaged records in {path}, the first at {min(run.damage)}. Trials lost are run again."
        )
    settings, backends = campaign.settings, {name: case.backend for name, case in campaign.cases.items()}
    return Admission(lanes, backends, settings.concurrency, settings.budget_usd, sum(t.known_usd for t in totals))


@contextmanager
def _workers(campaign: Campaign, run: Path, lock: int, trials: int, say: Say) -> Iterator[tuple[Host, int, int]]:
    """Where the workers run, how many there are, and the concurrency that they can hold."""
    if campaign.settings.ray:
        from engine.scheduler.cluster import on_ray

        with on_ray(campaign, run) as (host, cores):
            yield host, worker_count(campaign, cores, say), campaign.settings.concurrency
    else:
        count = worker_count(campaign, useful_cores(trials), say)
        concurrency = fit_open_files(campaign, count, say)
        host = in_this_process(campaign, run) if count == 1 else in_child_processes(campaign, run, lock)
        yield host, count, concurrency


async def _heed_signals(coordinator: Coordinator, task_status: TaskStatus[None]) -> None:
    if sys.platform == "win32":  # its event loop has no signal handlers, so there Ctrl-C stops the run at once
        task_status.started()
        return
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        async for _ in signals:
            coordinator.interrupt()
