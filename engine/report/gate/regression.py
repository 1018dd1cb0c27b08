"""No regression against a baseline run, by the paired test."""

from collections.abc import Collection
from fractions import Fraction

from engine.errors import some
from engine.metrics.figures import ModelReport
from engine.metrics.paired import compare, pass_rates
from engine.pins import differences, task_changes, unlike_settings
from engine.records.manifest import Manifest
from engine.report.gate import soundness
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.rules import RuleResult, pass_if
from engine.report.numbers import points

_NAME = "against the baseline"


def regression(
    gated: GatedRun, model: ModelReport, baseline: GatedRun, margin: float, excused: Collection[str]
) -> RuleResult:
    """A fall fails when it is larger than the margin, and its interval doesn't put it down to chance."""
    old, new = baseline.run.manifest, gated.run.manifest
    if (before := _counterpart(model, baseline)) is None:
        return _refusal(f'it has no model "{model.name}"')
    if obstacle := _why_not_comparable(baseline, before, new, model):
        return _refusal(obstacle)
    alike = {task: facts for task, facts in gated.report.tasks.items() if task not in excused and _same(old, new, task)}
    paired = compare(before, model, alike)
    if len(excused) == model.tasks:
        return RuleResult("regression", _NAME, "skip", "Every task is a known failure.")
    if not paired.tasks:
        return _refusal("the two have no finished task with the same world and checks")
    if (difference := paired.pass_at_1 or paired.all_pass_share) is None:
        return _refusal("stopping at first failures leaves no pass@1, and the repeats differ or are unfinished")
    low, high = difference.interval or (None, None)
    fell = round(difference.change, 12) < -margin and (high is None or high < 0)
    figure = "pass@1" if paired.pass_at_1 else f"The {model.repeats}/{model.repeats} share"
    sentences = [
        f"{figure} changed by {points(difference)} points on {paired.tasks:,} of {model.tasks:,} tasks,",
        f"and the margin is {margin * 100:g}.",
    ]
    if paired.pass_at_1 and paired.estimated:
        sentences.append("It is estimated from each task's first repeats.")
    if low is None:
        sentences.append("One family gives no interval, so the margin alone decides.")
    elif not fell and low < -margin:
        sentences.append("A larger fall is not shown, but neither is it ruled out.")
    if pins := differences(old, before.name, new, model.name):
        sentences.append(f"What differs in the pins: {'; '.join(pins)}.")
    was, now = (pass_rates(each) if paired.pass_at_1 else _dependable(each) for each in (before, model))
    losses = {task: was[task] - now[task] for task in alike if task in was and task in now and was[task] > now[task]}
    evidence = gated.evidence(model.name, sorted(losses, key=lambda task: -losses[task])) if fell else ""
    return RuleResult("regression", _NAME, pass_if(not fell), " ".join(sentences), evidence)


def _counterpart(model: ModelReport, baseline: GatedRun) -> ModelReport | None:
    """The model of the same name, or else the baseline's only one."""
    models = baseline.report.models
    return next((each for each in models if each.name == model.name or len(models) == 1), None)


def _why_not_comparable(baseline: GatedRun, before: ModelReport, new: Manifest, model: ModelReport) -> str:
    """The agent may differ, since that is what is tested. What it meets and what grades it may not."""
    old = baseline.run.manifest
    if not before.complete or soundness.undamaged(baseline).result == "fail":
        return "it is incomplete or damaged, which would flatter this run"
    if old.source != new.source:
        return f"it is from {old.source}, and this run is from {new.source}"
    if before.simulated != model.simulated:
        return "only one of the two models is simulated"
    unlike = unlike_settings(old, new)
    return f"the two differ in their settings for {some(unlike, 9)}" if unlike else ""


def _same(old: Manifest, new: Manifest, task: str) -> bool:
    was, now = old.tasks.get(task), new.tasks[task]
    return was is not None and was.active and not task_changes(was, now)


def _dependable(model: ModelReport) -> dict[str, Fraction]:
    return {task: Fraction(outcomes.passed == model.repeats) for task, outcomes in model.per_task.items()}


def _refusal(reason: str) -> RuleResult:
    return RuleResult("regression", _NAME, "fail", f"The baseline can't be compared: {reason}. Renew the baseline.")
