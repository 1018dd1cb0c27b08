"""What a run is pinned to, and whether a campaign may go on with it."""

import os
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from engine.campaign.campaign import Campaign
from engine.campaign.code import function_digest
from engine.errors import InputError
from engine.grading.values import show
from engine.grading.verdict import GRADER
from engine.records.manifest import Manifest
from engine.records.trial import FORMAT
from engine.records.values import digest, storable
from engine.version import VERSION

REGRADABLE = ("judge", "grader")
STALE, STALE_ANSWERS = "stale", "stale answers"
"""In place of a task's `checks` until a regrade has been through its trials. The second: by another judge."""


def manifest_for(campaign: Campaign, run: Path) -> Manifest:
    """May load the price library, so it is not for the event loop."""
    cases = campaign.cases.values()
    return Manifest(
        format=FORMAT,
        engine=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        campaign=Path(os.path.relpath(campaign.path.resolve(), run.resolve())).as_posix(),
        repeats=campaign.settings.repeats,
        stop_at_first_failure=campaign.settings.stop_at_first_failure,
        settings=_shared_settings(campaign),
        prices={role: route.price_pin() for role, route in campaign.roles.items()},
        backends={case.backend.name: case.backend.digest for case in cases},
        models={name: entry.pin() for name, entry in campaign.entries.items()},
        tasks=campaign.task_pins,
        notes=list(dict.fromkeys(note for case in cases for note in case.suite.notes)),
    )


def fingerprint(campaign: Campaign) -> str:
    """Equal in two processes only if they loaded the same campaign."""
    return digest(campaign.task_pins, [(entry.behaviour, entry.instructions) for entry in campaign.entries.values()])


def _shared_settings(campaign: Campaign) -> dict[str, Any]:
    settings = campaign.settings
    pins = {
        "seed": settings.seed,
        "user": "scripted",
        "judge": "skipped",
        "limits": storable(settings.limits),
        "faults": storable(settings.faults),
        "grader": GRADER,
    }
    if campaign.approve:
        pins["approver"] = {"code": function_digest(campaign.approve, f"{campaign.path}: approver")}
    return pins | {role: route.pin() for role, route in campaign.roles.items()}


def changes(
    old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str]
) -> Iterator[tuple[str, bool]]:
    """Each change that bears on trials of these models and tasks, and whether regrading would absorb it."""
    approved = "approver" in new.settings and _met_approver(old, models)
    for key in _differing(old.settings, new.settings) if models else ():
        if key != "approver" or approved:
            yield _change(key, old.settings.get(key), new.settings.get(key)), key in REGRADABLE
    for name in sorted(old.models.keys() & new.models.keys() & set(models)):
        was, now = (pin.settings | {"guards": pin.guards} for pin in (old.models[name], new.models[name]))
        for key in _differing(was, now):
            yield f'model "{name}": {_change(key, was.get(key), now.get(key))}', False
    shared = {name: (old.tasks[name], pin) for name, pin in new.tasks.items() if name in old.tasks and name in tasks}
    domains = {pin.domain for pin, _ in shared.values()}.intersection(_differing(old.backends, new.backends))
    for domain in sorted(domains):
        yield f'backend "{domain}": its data, tools or policy changed', False
    for name, (before, after) in shared.items():
        if before.world != after.world and before.domain not in domains:
            yield f'task "{name}": its request, facts, rows or prompts changed', False
        elif before.checks in (STALE, STALE_ANSWERS):
            yield f'task "{name}": a regrade changed the checks or the judge, and did not finish this task', True
        elif before.checks != after.checks:
            yield f'task "{name}": its checks changed', True


def continued(old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str], run: Path) -> Manifest:
    """The manifest to resume with. `models` and `tasks` are those that have results, which must not be mixed."""
    if old.source != new.source:
        raise InputError(f"{run} holds results from {old.source}. Choose another output, or use --fresh.")
    if found := list(changes(old, new, models, tasks)):
        lines = [text for text, _ in found[:8]] + [f"and {len(found) - 8} more"] * (len(found) > 8)
        regrade = f", run `statecheck regrade {run}` first" * all(regradable for _, regradable in found)
        raise InputError(
            f"{run} can't be resumed, because that would mix unlike results:\n  " + "\n  ".join(lines) + "\n"
            f"Undo the change{regrade}, or start a new run with --fresh."
        )
    repriced = [name for name in new.models if name in models and old.models[name].price != new.models[name].price]
    notes = [f"The price of {name} changed during the run: each call is costed at the price then." for name in repriced]
    kept = {key: pin for key, pin in old.settings.items() if key == "approver" and _met_approver(old, models)}
    return replace(
        new,
        settings=new.settings | kept,
        created=old.created,
        backends=old.backends | new.backends,
        models=new.models | {n: replace(pin, active=False) for n, pin in old.models.items() if n not in new.models},
        tasks=new.tasks | {n: replace(pin, active=False) for n, pin in old.tasks.items() if n not in new.tasks},
        notes=list(dict.fromkeys([*(old.notes if models else ()), *new.notes, *notes])),
    )


def _met_approver(old: Manifest, models: Collection[str]) -> bool:
    return any("approval" in pin.guards for name, pin in old.models.items() if name in models)


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def _change(key: str, was: Any, now: Any) -> str:
    return f"{key} changed" if key in ("instructions", "code") else f"{key} was {show(was)}, and is now {show(now)}"
