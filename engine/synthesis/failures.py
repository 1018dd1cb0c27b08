"""The failure log: each failure with what was expected, what happened and why, grouped by cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from engine.config.settings import read_settings
from engine.errors import InputError
from engine.files.writing import json_lines
from engine.grading.effects import net
from engine.records.run import DamagedRecord, Run
from engine.records.trial import Detail, Finding, Trial
from engine.suites.selection import select
from engine.suites.task_file import task_data

LOG_FORMAT = 1
_CHECKS = (
    "expect",
    "ignore",
    "invariants",
    "payloads",
    "must_say",
    "must_not_say",
    "rubrics",
    "rubrics_with_calls",
    "must_call",
    "must_not_call",
    "order",
    "confirm",
    "detours",
    "checks",
)


def mistakes(findings: Iterable[Finding]) -> list[str]:
    """Such as `wrong tickets.status`: where a trial went wrong, with no row and no value."""
    places = {(each.kind, f"{each.table}.{each.field}" if each.field else each.table) for each in findings}
    return sorted(f"{kind} {place}".strip() for kind, place in places)


def write_failures(run: Run, trials: Iterable[Trial], path: Path) -> tuple[Counter[str], int]:
    """Gives the failures by cause, and the number of lines whose `expected` is null.

    The commonest cause comes first. Full records are read twice, so that they are never all in memory.
    """
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.status == "fail":
            detail = _detail(run, trial)
            groups[_cause(trial, detail.findings if detail else ())].append(trial)
    expected = _expectations(run, {trial.task for group in groups.values() for trial in group})
    causes = Counter({cause: len(groups[cause]) for cause in sorted(groups)})
    with json_lines(path) as write:
        for cause, _ in causes.most_common():
            for trial in sorted(groups[cause], key=lambda trial: (trial.task, trial.model, trial.repeat)):
                write(_line(run, trial, cause, expected.get(trial.task)))
    return causes, sum(trial.task not in expected for group in groups.values() for trial in group)


def _cause(trial: Trial, findings: Sequence[Finding]) -> str:
    return ": ".join(filter(None, (trial.signature, ", ".join(mistakes(findings))))) or "unknown"


def _detail(run: Run, trial: Trial) -> Detail | None:
    try:
        return run.detail(trial) if trial.detail else None
    except DamagedRecord:
        return None


def _expectations(run: Run, tasks: set[str]) -> dict[str, dict[str, Any]]:
    """A run keeps only a hash of each task's checks, so they come from its campaign, where that still matches."""
    if not (tasks and run.manifest.campaign):
        return {}
    path = run.path / run.manifest.campaign
    try:
        cases = select(read_settings(path).suites, path, lint=False)
    except InputError:
        return {}
    return {
        name: {key: value for key, value in task_data(cases[name].task).items() if key in _CHECKS}
        for name in tasks & cases.keys()
        if cases[name].checks_digest == run.manifest.tasks[name].checks
    }


def _line(run: Run, trial: Trial, cause: str, expected: dict[str, Any] | None) -> dict[str, Any]:
    detail = _detail(run, trial)
    return {
        "format": LOG_FORMAT,
        "cause": cause,
        "model": trial.model,
        "simulated": run.manifest.models[trial.model].simulated,
        "task": trial.task,
        "family": trial.family,
        "repeat": trial.repeat,
        "signature": trial.signature,
        "silent": trial.silent,
        "ending": trial.ending,
        "expected": expected,
        "effects": detail and net(detail.effects),
        "findings": detail and detail.findings,
        **({"history": detail.history} if detail and detail.history else {}),
        "transcript": detail and detail.messages,
    }
