"""Every check of a gate, in order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import floor
from pathlib import Path

from msgspec.structs import replace

from engine.metrics.figures import ModelReport
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report.gate import approval, history, soundness
from engine.report.gate.check import Check, Ruling
from engine.report.gate.regression import regression
from engine.report.gate.rules import Rules
from engine.report.gate.survey import Survey
from engine.report.gate.thresholds import expired, known_failures, thresholds


@dataclass(frozen=True, kw_only=True)
class Gate:
    rules: Rules = field(default_factory=Rules)
    campaign: Manifest | None = None  # what the run's campaign would pin today; an imported run has none
    baseline: Run | None = None
    history: Path | None = None
    now: datetime = field(default_factory=lambda: datetime.now(UTC))


async def rule_on(run: Run, gate: Gate) -> Ruling:
    """A sound run is added to the history whether it passes or not, since a bad replay must break a streak."""
    survey = Survey(run)
    baseline = Survey(gate.baseline) if gate.baseline else None
    checks = [
        soundness.complete(survey),
        soundness.undamaged(survey),
        soundness.recent(survey, gate.rules.max_age_days, gate.now),
        soundness.current(run.manifest, gate.campaign),
    ]
    models, replays = survey.report.models, {}
    if survey.started and all(check.result != "fail" for check in checks):
        replays = {model.name: approval.replay_of(survey, model, survey.started) for model in models}
    past = await history.record(gate.history, list(replays.values())) if gate.history else []
    for model in models:
        own = list(_scores(survey, model, baseline, gate))
        if gate.history:
            own += approval.approvals(survey, model, gate.rules, replays.get(model.name), past)
        checks += [replace(check, model=model.name + " (simulated)" * model.simulated) for check in own]
    notes = [_proof(run.manifest.repeats), *survey.report.notes, *expired(gate.rules, gate.now.date())]
    if gate.history and not replays:
        notes.append("The run was not added to the history, because it is unsound or has no dates.")
    return Ruling(checks, notes)


def _scores(survey: Survey, model: ModelReport, baseline: Survey | None, gate: Gate) -> Iterator[Check]:
    today = gate.now.date()
    yield from thresholds(survey, model, gate.rules, today)
    if baseline:
        excused = {task for task, known in known_failures(gate.rules, model).items() if today <= known.expires}
        yield regression(survey, model, baseline, gate.rules.margin, excused)


def _proof(n: int) -> str:
    least = floor(1000 * 0.05 ** (1 / max(n, 1))) / 10
    return (
        f"{n:,} of {n:,} shows only that a task's true pass rate is above {least:g}%, with 95% confidence. "
        "It doesn't show that the task never fails."
    )
