"""A campaign file, loaded and checked."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.campaign.code import load_function
from engine.campaign.entry import Entry, load_entry, route_of
from engine.campaign.selection import select
from engine.campaign.settings import Played, Settings, read_settings
from engine.errors import InputError
from engine.models.route import Route
from engine.records.manifest import TaskPin
from engine.records.run import Run
from engine.records.spend import Role
from engine.suites.suite import Case


@dataclass(kw_only=True)
class Campaign:
    path: Path
    settings: Settings
    cases: dict[str, Case]
    entries: dict[str, Entry]
    roles: dict[Role, Route]  # the models that play the user, the judge and the approver
    approve: Callable[..., Any] | None = None

    @property
    def output(self) -> Path:
        return self.path.parent / Path(self.settings.output or f"runs/{self.path.stem}").expanduser()

    @cached_property
    def task_pins(self) -> dict[str, TaskPin]:
        return {name: case.pin() for name, case in self.cases.items()}

    def routes(self) -> Iterator[Route]:
        yield from (entry.route for entry in self.entries.values() if entry.route)
        yield from self.roles.values()

    def require_roles(self) -> None:
        """Real agents need it said who plays the user and who judges, so that neither is chosen by default."""
        if self.settings.user is None:
            raise InputError(f"{self.path} must say what plays the user. Add [user] with a model, or scripted = true.")
        if self.settings.judge is None and (count := sum(bool(case.task.rubrics) for case in self.cases.values())):
            raise InputError(
                f"{self.path} selects {count} tasks with rubrics, and must say what judges them. "
                "Add [judge] with an endpoint and a model, or skip = true."
            )


def load_campaign(path: Path, settings: Settings | None = None, *, needs_models: bool = True) -> Campaign:
    """Reads no key and calls no model. The quick checks come first, and the suites last."""
    settings, folder = settings or read_settings(path), path.parent
    if needs_models and not settings.models:
        raise InputError(f'{path} names no model. Add [[models]] with a name and an endpoint, or simulated = "steady".')
    entries: dict[str, Entry] = {}
    for n, entry in enumerate(settings.models):
        if entry.name in entries:
            raise InputError(f'{path}: models[{n}] repeats the name "{entry.name}". Give each entry its own.')
        if "approval" in entry.guards and settings.approver is None:
            raise InputError(f"{path}: models[{n}] has the approval guard. Add [approver], with a model or a function.")
        entries[entry.name] = load_entry(entry, settings.endpoints, folder, f"{path}: models[{n}]")
    function = settings.approver and settings.approver.function
    campaign = Campaign(
        path=path,
        settings=settings,
        entries=entries,
        roles=dict(_roles(settings, path)),
        approve=load_function(function, folder, f"{path}: approver.function") if function else None,
        cases=select(settings.suites, path),
    )
    if not all(entry.simulation for entry in entries.values()):
        campaign.require_roles()
    return campaign


def campaign_of(run: Run, path: Path | None = None) -> Campaign:
    """The campaign that made a run, as it stands now."""
    if run.manifest.source != "statecheck":
        raise InputError(f"{run.path} was imported from {run.manifest.source}, so it has no campaign to go back to.")
    path = path or Path(os.path.relpath(run.path.resolve() / run.manifest.campaign))
    if not path.is_file():
        raise InputError(f"The campaign of {run.path} is not at {path}. Say where it is with --campaign.")
    return load_campaign(path, needs_models=False)


def _roles(settings: Settings, path: Path) -> Iterator[tuple[Role, Route]]:
    roles: list[tuple[Role, Played | None, str]] = [
        ("user", settings.user, "scripted"),
        ("judge", settings.judge, "skip"),
        ("approver", settings.approver, "function"),
    ]
    for role, played, otherwise in roles:
        if played and not getattr(played, otherwise):
            yield role, route_of(played, settings.endpoints, path.parent, f"{path}: [{role}]")
        elif played and (played.endpoint or played.model):
            raise InputError(f"{path}: [{role}] has both {otherwise} and a model. Keep one.")
