"""Comparing two manifests: to resume, regrade or gate a run, or to set one beside another."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from engine.errors import some
from engine.grading.values import show
from engine.records.manifest import FilePins, Manifest, TaskPin

REGRADABLE = ("judge", "claims", "grader")
STALE, STALE_ANSWERS = "stale", "stale answers"
"""In place of a task's `checks` until a regrade has been through its trials. The second: by another judge."""
_SHOWN_FILES = 8


class PinChange(NamedTuple):
    text: str
    regradable: bool = False  # a regrade would absorb it


def differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def changed_files(old: FilePins, new: FilePins) -> list[str]:
    return [name for name in sorted(old.keys() & new.keys()) if old[name] != new[name]]


def task_changes(old: TaskPin, new: TaskPin) -> list[Literal["world", "checks"]]:
    parts: tuple[Literal["world", "checks"], ...] = ("world", "checks")
    return [part for part in parts if getattr(old, part) != getattr(new, part)]


def material_changes(old: TaskPin, new: TaskPin) -> list[Literal["world", "checks"]]:
    """Those of a task's changes that make it another test. Its policy, documents and tool descriptions do not."""
    same_scenario = bool(old.scenario) and old.scenario == new.scenario
    changed = [part for part in task_changes(old, new) if not (part == "world" and same_scenario)]
    if "checks" not in changed and changed_files(old.files, new.files):
        changed.append("checks")
    return changed


def comparable_tasks(old: Manifest, new: Manifest) -> list[str]:
    """The tasks that are the same test in both runs."""
    before, after = _active_tasks(old), _active_tasks(new)
    return [name for name, pin in after.items() if name in before and not material_changes(before[name], pin)]


def _active_tasks(manifest: Manifest) -> dict[str, TaskPin]:
    return {name: pin for name, pin in manifest.tasks.items() if pin.active}


def unlike_settings(old: Manifest, new: Manifest) -> list[str]:
    """The shared settings that keep two runs from being compared. Another seed does not."""
    return [key for key in differing(old.settings, new.settings) if key != "seed"]


def changes(old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str]) -> Iterator[PinChange]:
    """Each change to a run's campaign that bears on its trials of these models and tasks."""
    approved = "approver" in new.settings and met_approver(old, models)
    for key in differing(old.settings, new.settings) if models else ():
        if key != "approver" or approved:
            yield PinChange(_was_and_is(key, old.settings, new.settings), key in REGRADABLE)
    if models and (files := changed_files(old.files, new.files)):
        yield PinChange(f"listed files changed: {some(files)}")
    for name in sorted(old.models.keys() & new.models.keys() & set(models)):
        was, now = (pin.settings | {"guards": pin.guards} for pin in (old.models[name], new.models[name]))
        for key in differing(was, now):
            yield PinChange(f'model "{name}": {_was_and_is(key, was, now)}')
        if was == now and (files := changed_files(old.models[name].files, new.models[name].files)):
            yield PinChange(f'model "{name}": {some(files)} changed')
    shared = [name for name in new.tasks if name in old.tasks and name in tasks]
    domains = {old.tasks[name].domain for name in shared}.intersection(differing(old.backends, new.backends))
    for domain in sorted(domains):
        yield PinChange(f'backend "{domain}": its data, tools or policy changed')
    for domain in sorted(_domains(old, tasks) - domains):
        if files := changed_files(old.backend_files.get(domain, {}), new.backend_files.get(domain, {})):
            yield PinChange(f'backend "{domain}": {some(files)} changed')
    for name in shared:
        before = old.tasks[name]
        changed = task_changes(before, new.tasks[name])
        if "world" in changed and before.domain not in domains:
            yield PinChange(f'task "{name}": its request, facts, rows or prompts changed')
        elif before.checks in (STALE, STALE_ANSWERS):
            text = f'task "{name}": a regrade changed the checks or the judge, and did not finish this task'
            yield PinChange(text, regradable=True)
        elif "checks" in changed:
            yield PinChange(f'task "{name}": its checks changed', regradable=True)
        elif files := changed_files(before.files, new.tasks[name].files):
            yield PinChange(f'task "{name}": {some(files)} changed, which its checks use', regradable=True)


def compared_files(
    old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str]
) -> tuple[list[str], list[str]]:
    """The files that `changes` compares, and those that were not yet pinned when some of the trials ran."""
    compared, unpinned = set[str](), set(old.pinned_late)
    for before, now in _file_pins(old, new, models, tasks):
        compared |= before.keys() & now.keys()
        unpinned |= now.keys() - before.keys()
    return sorted(compared - unpinned), sorted(unpinned)


def comparison_text(old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str]) -> str:
    """What it means that `changes` found nothing."""
    compared, unpinned = compared_files(old, new, models, tasks)
    text = "Compared: the settings, models, backends and tasks"
    text += f", and the files {some(compared, _SHOWN_FILES)}." if compared else "."
    if unpinned:
        text += f" Some trials ran before these were pinned: {some(unpinned, _SHOWN_FILES)}."
    return f"{text} A file that is read, and not imported, counts only if `files` lists it."


def _file_pins(
    old: Manifest, new: Manifest, models: Collection[str], tasks: Collection[str]
) -> Iterator[tuple[FilePins, FilePins]]:
    if models:
        yield old.files, new.files
    for name in old.models.keys() & new.models.keys() & set(models):
        yield old.models[name].files, new.models[name].files
    for domain in _domains(old, tasks):
        yield old.backend_files.get(domain, {}), new.backend_files.get(domain, {})
    for name in old.tasks.keys() & new.tasks.keys() & set(tasks):
        yield old.tasks[name].files, new.tasks[name].files


def _domains(manifest: Manifest, tasks: Collection[str]) -> set[str]:
    return {pin.domain for name, pin in manifest.tasks.items() if name in tasks}


def met_approver(manifest: Manifest, models: Collection[str]) -> bool:
    return any("approval" in pin.guards for name, pin in manifest.models.items() if name in models)


def _was_and_is(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    if key in ("instructions", "code"):  # hashes, which would tell the reader nothing
        return f"{key} changed"
    return f"{key} was {show(old.get(key))}, and is now {show(new.get(key))}"


def differences(old: Manifest, baseline: str, new: Manifest, candidate: str) -> list[str]:
    """One line for each difference between two models' set-ups, such as `params.temperature: 1.0 -> 0.2`."""
    lines = list(_nested_differences(_set_up(old, baseline), _set_up(new, candidate)))
    lines += [*_backend_differences(old, new), *task_differences(old, new)]
    pairs = [(old.files, new.files), (old.models[baseline].files, new.models[candidate].files)]
    pairs += _file_pins(old, new, (), old.tasks)
    if files := sorted({name for before, now in pairs for name in changed_files(before, now)}):
        lines.append(f"files that changed: {some(files, _SHOWN_FILES)}")
    return lines


def _backend_differences(old: Manifest, new: Manifest) -> Iterator[str]:
    for domain in differing(old.backends, new.backends):
        if domain not in old.backends or domain not in new.backends:
            continue  # its tasks are named
        if domain not in old.guidance or domain not in new.guidance:
            yield f'backend "{domain}": its data, tools or policy changed, and the pins of one run do not say which'
        elif changed := differing(old.guidance[domain], new.guidance[domain]):
            yield f'backend "{domain}": {some(changed, _SHOWN_FILES)} changed, which is a change to the agent'
        else:
            yield f'backend "{domain}": its data, settings or code changed'


def task_differences(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = _active_tasks(old), _active_tasks(new)
    shared = {name: material_changes(pin, after[name]) for name, pin in before.items() if name in after}
    groups = {
        "tasks only in the first": before.keys() - shared,
        "tasks only in the second": after.keys() - shared,
        "tasks with another world": {name for name, changed in shared.items() if "world" in changed},
        "tasks with other checks": {name for name, changed in shared.items() if "checks" in changed},
    }
    for what, tasks in groups.items():
        if tasks:
            yield f"{what}: {some(sorted(tasks))}"


def _set_up(manifest: Manifest, model: str) -> dict[str, Any]:
    pin = manifest.models[model]
    skipping = {"stop_at_first_failure": manifest.stop_at_first_failure, "adaptive": manifest.adaptive}
    run = {"repeats": manifest.repeats, **skipping, **manifest.settings}
    origin = {"source": manifest.source, "engine": manifest.engine}
    return {**pin.settings, "guards": pin.guards, "price": pin.price, "run": run | origin}


def _nested_differences(old: Mapping[str, Any], new: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key in differing(old, new):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _nested_differences(before, after, f"{path}{key}.")
        else:
            was, now = ("unset" if value is None else show(value, 2000) for value in (before, after))
            yield f"{path}{key}: {was} -> {now}"
