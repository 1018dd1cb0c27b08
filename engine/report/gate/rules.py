"""A gate's rules: the file that states them, and the results of applying them."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from engine.errors import InputError, suggest
from engine.files.documents import convert, read_toml
from engine.records.run import Run
from engine.suites.selection import matching

Share = Annotated[float, Meta(ge=0, le=1)]
RuleStatus = Literal["pass", "fail", "skip"]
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
    allow_crashes: bool = False
    workflows: dict[str, Workflow] = {}
    known_failures: list[KnownFailure] = []


class RuleResult(Struct):
    kind: Literal["run", "task", "workflow", "regression", "untested", "worse", "better", "approval"]
    name: str
    result: RuleStatus
    message: str
    evidence: str = ""  # failed trials, with their findings
    model: str = ""  # empty for a check of the whole run


class GateResult(Struct):
    checks: list[RuleResult]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(check.result != "fail" for check in self.checks)


def pass_if(condition: bool) -> RuleStatus:
    return "pass" if condition else "fail"


def read_rules(path: Path, run: Run) -> Rules:
    """A name that matches nothing in the run is refused: it would be a rule that can't fail."""
    rules = convert(read_toml(path), Rules, str(path))
    models, tasks = run.manifest.models, run.active_tasks
    globs = {f"workflows.{name}": workflow.tasks for name, workflow in rules.workflows.items()}
    for index, known in enumerate(rules.known_failures):
        place = f"known_failures[{index}]"
        globs[place] = known.tasks
        if known.model is not None and known.model not in models:
            advice = suggest(known.model, models)
            raise InputError(f'{path}: {place} names the model "{known.model}", which the run lacks. {advice}')
    for place, patterns in globs.items():
        for glob in patterns:
            if not matching([glob], tasks):
                raise InputError(f'{path}: "{glob}" in {place} matches no task of the run. {suggest(glob, tasks)}')
    return rules
