"""Running a campaign's trials into a run: start it or resume it, and go on until it is done or stopped.

A full disk stops the run, which can then be resumed.
"""

import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import anyio.to_thread

from engine import terminal
from engine.config.campaign import Selection
from engine.config.manifest import manifest_for
from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.pins import comparison_text
from engine.records.folders import is_run
from engine.records.replies import SavedReplies, tidy_replies
from engine.records.run import Run
from engine.running.budget import Budget
from engine.running.preflight import check_access, check_references, warnings
from engine.running.progress import show_progress
from engine.running.queue import TrialQueue
from engine.running.signals import heeding_signals
from engine.running.store import open_run
from engine.running.trials import backlogs_for
from engine.running.workers.coordinator import Coordinator
from engine.running.workers.hosts import workers_for


@dataclass(frozen=True)
class RunOutcome:
    interrupted: bool = False
    halted: str = ""  # why the whole run stopped short
    stopped: Mapping[str, str] = field(default_factory=dict)  # why each model did


async def run_campaign(selection: Selection, path: Path, *, in_terminal: bool = False) -> RunOutcome:
    """`in_terminal` shows progress and takes over signals. Raises InputError before anything is spent."""
    say = terminal.say if in_terminal else terminal.stay_quiet
    cases, place = selection.cases, path.absolute()  # an agent or a tool may change directory
    manifest = await anyio.to_thread.run_sync(manifest_for, selection.part_of or selection, path)
    check_access(selection)
    if not (resuming := is_run(path)):
        await check_references(selection, cases.values())
    async with open_run(path, manifest, selection) as (run, lock):
        budget = Budget(selection.campaign.settings.budget_usd)
        selected = run.only(selection.agents, cases, selection.repeats)
        saved = await anyio.to_thread.run_sync(_tidy, place)
        backlogs = await anyio.to_thread.run_sync(backlogs_for, selection, selected, budget, say, saved)
        left, kept = sum(each.waiting for each in backlogs), sum(each.graded for each in backlogs)
        if not left:
            where = " in that part" if selection.part_of else ""
            say(f"Nothing left to run{where}: all {kept:,} trials in {path} are finished. Use --fresh for a new run.")
            say(comparison_text(run.manifest, manifest, selection.agents, cases))
            return RunOutcome()
        if resuming:
            await check_references(selection, [cases[t] for t in cases if any(each.left[t] for each in backlogs)])
        for warning in warnings(selection):
            say(f"Warning: {warning}")
        with workers_for(selection, path, lock, left, say) as (host, workers, concurrency):
            coordinator = Coordinator(place, TrialQueue(backlogs, concurrency, budget, cases), host, workers, say)
            coordinator.saved = saved
            say(
                f"Resuming {path}: {kept:,} trials finished, {left:,} to run."
                if kept
                else f"Running {left:,} trials into {path}."
            )
            start = time.monotonic()
            with heeding_signals(coordinator.interrupt) if in_terminal else nullcontext():
                async with anyio.create_task_group() as group:
                    if in_terminal:
                        group.start_soon(show_progress, selection, coordinator, backlogs, run.manifest)
                    await coordinator.run()
                    group.cancel_scope.cancel()
        with suppress(InputError):  # the next resume will
            await anyio.to_thread.run_sync(_tidy, place)
    finished, seconds = sum(each.finished_now for each in backlogs), time.monotonic() - start
    say(f"Ran {finished:,} trials in {terminal.duration(seconds)} ({finished / seconds:,.0f} a second) into {path}.")
    return RunOutcome(coordinator.interrupted, coordinator.halted, {b.model: b.stopped for b in backlogs if b.stopped})


def _tidy(run: Path) -> SavedReplies:
    with as_input_error(f"{run} can't be written to", "Put that right, and try again."):
        return tidy_replies(run, Run(run).including_inactive().trials())
