"""What differs between the set-ups of two models, in one run or in two."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from engine.records.manifest import Manifest


def differences(old: Manifest, baseline: str, new: Manifest, candidate: str) -> list[str]:
    """One line for each difference, such as `params.temperature: 1.0 -> 0.2`."""
    return [*_changes(_set_up(old, baseline), _set_up(new, candidate)), *task_differences(old, new)]


def task_differences(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = ({name: pin for name, pin in each.tasks.items() if pin.active} for each in (old, new))
    shared = before.keys() & after.keys()
    groups = {
        "tasks only in the first": before.keys() - shared,
        "tasks only in the second": after.keys() - shared,
        "tasks with another world": {task for task in shared if before[task].world != after[task].world},
        "tasks with other checks": {task for task in shared if before[task].checks != after[task].checks},
    }
    for what, tasks in groups.items():
        if tasks:
            yield f"{what}: {some(sorted(tasks))}"


def some(names: list[str], limit: int = 3) -> str:
    rest = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def _set_up(manifest: Manifest, model: str) -> dict[str, Any]:
    pin = manifest.models[model]
    run = {"repeats": manifest.repeats, "stop_at_first_failure": manifest.stop_at_first_failure, **manifest.settings}
    origin = {"source": manifest.source, "engine": manifest.engine, "backends": manifest.backends}
    return {**pin.settings, "guards": pin.guards, "price": pin.price, "run": run | origin}


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changes(before, after, f"{path}{key}.")
        elif before != after:
            yield f"{path}{key}: {_shown(before)} -> {_shown(after)}"


def _shown(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()
