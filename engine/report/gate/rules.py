"""The rules file."""

from collections.abc import Collection
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from engine.errors import InputError, suggest
from engine.files.documents import convert, read_toml
from engine.records.manifest import Manifest

Share = Annotated[float, Meta(ge=0, le=1)]
Globs = Annotated[list[str], Meta(min_length=1)]


class Workflow(Struct, kw_only=True, forbid_unknown_fields=True):
    tasks: Globs
    min_pass_at_1: Share | None = None
    min_all_pass_share: Share | None = None
    human_approval: bool = True  # False declares that it has been dropped, which the history must then justify

    @property
    def has_thresholds(self) -> bool:
        return self.min_pass_at_1 is not None or self.min_all_pass_share is not None


class KnownFailure(Struct, kw_only=True, forbid_unknown_fields=True):
    tasks: Globs
    reason: Annotated[str, Meta(min_length=1)]
    expires: date  # the last day on which it holds, in UTC
    model: str | None = None


class Rules(Struct, kw_only=True, forbid_unknown_fields=True):
    max_age_days: Annotated[float, Meta(gt=0)] | None = None
    margin: Annotated[float, Meta(ge=0, lt=1)] = 0.02
    workflows: dict[str, Workflow] = {}
    known_failures: list[KnownFailure] = []


def read_rules(path: Path, manifest: Manifest) -> Rules:
    """A name that matches nothing in the run is refused: it would be a rule that can't fail."""
    rules = convert(read_toml(path), Rules, str(path))
    tasks = [name for name, pin in manifest.tasks.items() if pin.active]
    globs = {f"workflows.{name}": workflow.tasks for name, workflow in rules.workflows.items()}
    for index, known in enumerate(rules.known_failures):
        globs[place := f"known_failures[{index}]"] = known.tasks
        if known.model is not None and known.model not in manifest.models:
            advice = suggest(known.model, manifest.models)
            raise InputError(f'{path}: {place} names the model "{known.model}", which the run lacks. {advice}')
    for place, patterns in globs.items():
        for glob in patterns:
            if not matching([glob], tasks):
                raise InputError(f'{path}: "{glob}" in {place} matches no task of the run. {suggest(glob, tasks)}')
    return rules


def matching(globs: list[str], tasks: Collection[str]) -> list[str]:
    return [task for task in tasks if any(task == glob or fnmatchcase(task, glob) for glob in globs)]
