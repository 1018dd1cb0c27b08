"""Every check of a gate, in order."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import floor
from pathlib import Path

from msgspec.structs import replace

from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report.gate import approval, history, soundness
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.regression import regression
from engine.report.gate.rules import GateResult, Rules
from engine.report.gate.thresholds import crashes, expired, known_failures, thresholds
from engine.report.numbers import labelled

_ONLY_REGRESSIONS = (
    "Each task must pass every repeat, even with a baseline. To fail only on regressions, pass --rules a file "
    'with the line: workflows.all = { tasks = ["*"], min_pass_at_1 = 0 }'
)


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    rules: Rules = field(default_factory=Rules)
    campaign: Manifest | None = None  # what the run's campaign would pin today; an imported run has none
    baseline: Run | None = None
    history: Path | None = None
    now: datetime = field(default_factory=lambda: datetime.now(UTC))


async def evaluate(run: Run, options: GateOptions) -> GateResult:
    """A sound run is added to the history whether it passes or not, since a bad replay must break a streak."""
    gated, today = GatedRun(run), options.now.date()
    baseline = GatedRun(options.baseline) if options.baseline else None
    checks = [
        soundness.complete(gated),
        soundness.undamaged(gated),
        soundness.recent(gated, options.rules.max_age_days, options.now),
        soundness.current(run, options.campaign),
    ]
    models, replays = gated.report.models, {}
    if gated.started and all(check.result != "fail" for check in checks):
        replays = {model.name: approval.history_entry(gated, model, gated.started) for model in models}
    past = await history.record(options.history, list(replays.values())) if options.history else []
    for model in models:
        excused = {task for task, known in known_failures(options.rules, model).items() if today <= known.expires}
        own = list(thresholds(gated, model, options.rules, excused))
        if not options.rules.allow_crashes:
            own += crashes(gated, model, excused)
        if baseline:
            own += regression(gated, model, baseline, options.rules.margin, excused)
        if options.history:
            own += approval.approvals(gated, model, options.rules, replays.get(model.name), past)
        checks += [replace(check, model=labelled(model.name, model.simulated)) for check in own]
    notes = [_confidence_note(run.manifest.repeats), *gated.report.notes, *expired(options.rules, today)]
    if (
        baseline
        and not options.rules.workflows
        and any(each.kind == "task" and each.result == "fail" for each in checks)
    ):
        notes.append(_ONLY_REGRESSIONS)
    if options.history and not replays:
        notes.append("The run was not added to the history, because it is unsound or has no dates.")
    return GateResult(checks, notes)


def _confidence_note(n: int) -> str:
    least = floor(1000 * 0.05 ** (1 / max(n, 1))) / 10
    return (
        f"{n:,} of {n:,} shows only that a task's true pass rate is above {least:g}%, with 95% confidence. "
        "It doesn't show that the task never fails."
    )
