"""No regression against a baseline run: no task got worse, and the tasks did not fall as a whole."""

from collections.abc import Collection, Iterator

from engine.errors import some
from engine.metrics.changes import Changes, find_changes, pair_tasks, pooled_fall
from engine.metrics.figures import Comparison, Difference, ModelReport
from engine.metrics.paired import compare
from engine.pins import comparable_tasks, differences, unlike_settings
from engine.records.manifest import Manifest
from engine.report.gate import soundness
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.rules import RuleResult, RuleStatus, pass_if
from engine.report.numbers import percent
from engine.report.task_changes import OVERALL, Side, TaskChange, explain, power_warning

_NAME = "against the baseline"
_LISTED_TASKS = 10


def regression(
    gated: GatedRun, model: ModelReport, baseline: GatedRun, margin: float, excused: Collection[str]
) -> list[RuleResult]:
    """The verdict, a result for each task that changed, and what went untested."""
    old, new = baseline.run.manifest, gated.run.manifest
    if (before := _counterpart(model, baseline)) is None:
        return [_refusal(f'it has no model "{model.name}"')]
    if obstacle := _why_not_comparable(baseline, before, new, model):
        return [_refusal(obstacle)]
    if len(excused) == model.tasks:
        return [RuleResult("regression", _NAME, "skip", "Every task is a known failure.")]
    tasks = {task: gated.report.tasks[task] for task in comparable_tasks(old, new) if task not in excused}
    paired = compare(before, model, tasks)
    pins = differences(old, before.name, new, model.name)
    about_pins = f"\nWhat differs in the pins: {'; '.join(pins)}." if pins else ""
    if not paired.tasks:
        return [_refusal("the two have no finished task with the same request, data and checks", about_pins)]
    if (difference := paired.pass_at_1 or paired.all_pass_share) is None:
        return [_refusal("stopping at first failures leaves no pass@1, and the repeats differ or are unfinished")]

    pairs = pair_tasks(before, baseline.statuses[before.name], model, gated.statuses[model.name], tasks)
    changes = find_changes(pairs, comparisons=len(gated.report.models))
    named = explain(changes, Side(baseline.run, before.name), Side(gated.run, model.name))
    of_tasks = [_task_result(change, margin) for change in named]
    fall = _fall(paired, difference, changes)
    result, reason = _verdict(changes, paired, _exceeds(fall, margin))
    evidence = gated.evidence(model.name, _by_fall(changes)) if result == "fail" and not changes.worse else ""
    if any(each.result == "fail" for each in of_tasks):
        result = "fail"
    message = " ".join(_sentences(model, paired, difference, changes, margin, reason))
    if before.name != model.name:
        message += f' The baseline\'s model is "{before.name}".'
    untested = _untested(before, model, changes, excused)
    return [RuleResult("regression", _NAME, result, message + about_pins, evidence), *of_tasks, *untested]


def _fall(paired: Comparison, difference: Difference, changes: Changes) -> float:
    """An adaptive run's pass@1 is of its first repeats, which may show none of a fall that the later ones prove."""
    if paired.pass_at_1 and paired.estimated and changes.overall == "worse":
        return max(-difference.change, pooled_fall(changes.pairs.values()))
    return -difference.change


def _verdict(changes: Changes, paired: Comparison, over_margin: bool) -> tuple[RuleStatus, str]:
    """On the tasks as a whole. Where the test can't fail, it can't put a fall down to chance either."""
    if changes.overall == "worse" and over_margin:
        return "fail", OVERALL["worse"]
    if not paired.complete:
        return "skip", "The run is incomplete, so a fall may be hidden."
    if not changes.could_fall and power_warning(changes):
        if over_margin and paired.pass_at_1:  # the share of dependable tasks swings too far by chance
            return "fail", "The fall is over the margin, and there are too few repeats to put it down to chance."
        return "skip", "No fall could have been told from chance."
    if changes.overall == "worse":
        return "pass", f"{OVERALL['worse']} That fall is within the margin."
    return "pass", OVERALL[changes.overall]


def _untested(
    before: ModelReport, model: ModelReport, changes: Changes, excused: Collection[str]
) -> Iterator[RuleResult]:
    """What a pass does not cover. Known failures have results of their own."""
    unpaired = {
        task: each for task, each in model.per_task.items() if task not in changes.pairs and task not in excused
    }
    if unpaired:
        worst_first = sorted(unpaired, key=lambda task: unpaired[task].passed / max(unpaired[task].trials, 1))
        scores = [f"{task} ({unpaired[task].passed:,}/{unpaired[task].trials:,} passed)" for task in worst_first]
        message = f"They are new, changed or ungraded: {some(scores, _LISTED_TASKS)}."
        yield RuleResult("untested", "tasks not compared with the baseline", "skip", message)
    if gone := sorted(before.per_task.keys() - model.per_task.keys()):
        message = f"They were removed, renamed or moved: {some(gone, _LISTED_TASKS)}."
        yield RuleResult("untested", "tasks only in the baseline", "skip", message)
    if warning := power_warning(changes):
        yield RuleResult("untested", "repeats", "skip", warning)


def _exceeds(fall: float, margin: float) -> bool:
    return round(fall, 12) > margin


def _task_result(change: TaskChange, margin: float) -> RuleResult:
    counts, *rest = change.lines()
    fails = change.worse and _exceeds(change.fall, margin)
    if change.worse and not fails:
        counts += ", which is within the margin"
    return RuleResult(
        "worse" if change.worse else "better", change.task, pass_if(not fails), "\n".join([counts, *rest])
    )


def _sentences(
    model: ModelReport, paired: Comparison, difference: Difference, changes: Changes, margin: float, reason: str
) -> Iterator[str]:
    figure = "pass@1" if paired.pass_at_1 else f"The {model.repeats}/{model.repeats} share"
    yield f"{figure} changed by {difference.change * 100:+.1f} points on {paired.tasks:,} of {model.tasks:,} tasks,"
    yield f"from {percent(difference.baseline)} to {percent(difference.candidate)}."
    yield f"The margin is {margin * 100:g} points."
    if paired.pass_at_1 and paired.estimated:
        yield "It is estimated from each task's first repeats."
        if changes.overall == "worse":
            fall = pooled_fall(changes.pairs.values())
            yield f"Over all the repeats that ran, it fell by about {fall * 100:.1f} points."
    yield reason
    if changes.worse:
        yield f"Worse beyond chance: {some(changes.worse)}."
    if changes.better:
        yield f"Better beyond chance: {some(changes.better)}."


def _by_fall(changes: Changes) -> list[str]:
    """The tasks with a lower share of passes, the furthest fallen first."""
    falls = {task: pair.fall for task, pair in changes.pairs.items()}
    return sorted((task for task in falls if falls[task] > 0), key=lambda task: -falls[task])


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


def _refusal(reason: str, more: str = "") -> RuleResult:
    message = f"The baseline can't be compared: {reason}. Renew the baseline.{more}"
    return RuleResult("regression", _NAME, "fail", message)
