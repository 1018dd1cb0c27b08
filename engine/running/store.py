"""Opening a run for writing: the one way to start it, or to check it against its pins and go on."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio.to_thread
from msgspec.structs import replace

from engine.checks.grade import GRADER
from engine.config.campaign import Selection
from engine.errors import InputError
from engine.pins import PinChange, changes, compared_files, met_approver
from engine.records.folders import is_run
from engine.records.lock import locked
from engine.records.log import store_prompt
from engine.records.manifest import MIXED_GRADERS_NOTE, Manifest
from engine.records.replies import read_replies
from engine.records.run import Run, write_manifest

_SHOWN_CHANGES = 8


@asynccontextmanager
async def open_run(path: Path, manifest: Manifest, selection: Selection) -> AsyncIterator[tuple[Run, int]]:
    """The run, pinned to the manifest, and the descriptor of its lock. Raises InputError if results would be mixed."""
    if not is_run(path):
        with suppress(OSError):  # taking the lock gives the better message
            if any(not file.name.startswith(".") for file in path.iterdir()):
                raise InputError(f"{path} holds files, but no run. Choose an empty or new output folder.")
    with locked(path) as lock:
        yield await anyio.to_thread.run_sync(_pin, path, manifest, selection), lock


def _pin(path: Path, manifest: Manifest, selection: Selection) -> Run:
    if is_run(path):
        manifest = _resumed(Run(path), manifest)
    try:
        write_manifest(path, manifest)
        for case in {(case.backend, case.suite): case for case in selection.cases.values()}.values():
            for instructions in {agent.instructions for agent in selection.agents.values()}:
                store_prompt(path, case.prompt(instructions))
    except OSError as error:
        raise InputError(f"{path} can't be written to: {error.strerror}. Put that right, and try again.") from None
    return Run(path)


def _resumed(run: Run, new: Manifest) -> Manifest:
    """The manifest to go on with. Only models and tasks that have results are held to their pins."""
    old = run.manifest
    if new.served and not old.served:
        raise InputError(f"{run.path} is a run that was not served. Choose another folder with --output.")
    if old.source != new.source:
        raise InputError(f"{run.path} holds results from {old.source}. Choose another output, or use --fresh.")
    models, tasks, graders = set[str](), set[str](), {GRADER}
    for trial in run.including_inactive().trials():
        if trial.conversed:
            models.add(trial.model)
            tasks.add(trial.task)
            graders.add(trial.grader)
    if found := list(changes(old, new, models, tasks)):
        raise InputError(resume_refusal(run.path, found))
    notes = [
        f"The price of {name} changed during the run: each call is costed at the price then."
        for name in _repriced(run, new, models)
    ]
    if len(graders) > 1:
        notes.append(MIXED_GRADERS_NOTE)
    kept = {key: pin for key, pin in old.settings.items() if key == "approver" and met_approver(old, models)}
    _, pinned_late = compared_files(old, new, models, tasks)
    return replace(
        new,
        repeats=old.repeats if new.served else new.repeats,
        skipped_repeats=old.skipped_repeats or old.adaptive or old.stop_at_first_failure,
        settings=new.settings | kept,
        created=old.created,
        backends=old.backends | new.backends,
        guidance=old.guidance | new.guidance,
        backend_files=old.backend_files | new.backend_files,
        pinned_late=pinned_late,
        models=new.models | {n: replace(pin, active=False) for n, pin in old.models.items() if n not in new.models},
        tasks=new.tasks | {n: replace(pin, active=False) for n, pin in old.tasks.items() if n not in new.tasks},
        notes=list(dict.fromkeys([*(old.notes if models else ()), *new.notes, *notes])),
    )


def _repriced(run: Run, new: Manifest, with_results: Collection[str]) -> list[str]:
    """The models whose trials will hold calls at two prices. A saved reply keeps the cost that it had."""
    old = run.manifest.models
    changed = [name for name, pin in new.models.items() if name in old and old[name].price != pin.price]
    with_replies = {model for model, _, _ in read_replies(run.path)} if changed else set()
    return [name for name in changed if name in with_results or name in with_replies]


def resume_refusal(path: Path, found: Sequence[PinChange]) -> str:
    lines = [change.text for change in found[:_SHOWN_CHANGES]]
    if len(found) > _SHOWN_CHANGES:
        lines.append(f"and {len(found) - _SHOWN_CHANGES} more")
    regrade = f", run `statecheck regrade {path}` first" if all(change.regradable for change in found) else ""
    return (
        f"{path} can't be resumed, because that would mix unlike results:\n  " + "\n  ".join(lines) + "\n"
        f"Undo the change{regrade}, or start a new run with --fresh."
    )
