"""Every task n/n, unless a workflow sets thresholds or a failure is known."""

from collections.abc import Iterator, Mapping
from datetime import date

from engine.metrics.figures import ModelReport, Outcomes
from engine.records.manifest import FIRST_REPEATS
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.rules import KnownFailure, RuleResult, Rules, Workflow, pass_if
from engine.report.numbers import percent
from engine.suites.selection import matching


def known_failures(rules: Rules, model: ModelReport) -> dict[str, KnownFailure]:
    """The entry that lasts longest for each of the model's listed tasks, expired or not."""
    return {
        task: known
        for known in sorted(rules.known_failures, key=lambda known: known.expires)
        if known.model in (None, model.name)
        for task in matching(known.tasks, model.per_task)
    }


def thresholds(gated: GatedRun, model: ModelReport, rules: Rules, excused: set[str]) -> Iterator[RuleResult]:
    known = known_failures(rules, model)
    covered: set[str] = set()
    for name, workflow in rules.workflows.items():
        if workflow.has_thresholds:
            tasks = matching(workflow.tasks, model.per_task)
            covered.update(tasks)
            yield _workflow(gated, model, name, workflow, [task for task in tasks if task not in excused])
    for task in model.per_task:
        if task in excused:
            yield _excused(model, task, known[task])
        elif task not in covered:
            yield _task(gated, model, task, known)


def expired(rules: Rules, today: date) -> Iterator[str]:
    for known in rules.known_failures:
        if known.expires < today:
            yield f"The known failure of {', '.join(known.tasks)} expired on {known.expires}, and excuses nothing."


def _score(model: ModelReport, task: str) -> str:
    outcomes = model.per_task[task]
    if model.stop_at_first_failure and outcomes.failed:
        return f"{outcomes.passed:,} of {outcomes.trials:,} passed, and its repeats stopped at the first failure"
    if model.estimated and outcomes.failed and outcomes.trials < model.repeats and not outcomes.errors:
        return f"{outcomes.passed:,} of {outcomes.trials:,} passed, and a failure made more repeats needless"
    gaps = {"errored": outcomes.errors, "not run": model.repeats - outcomes.trials}
    rest = "".join(f", {count:,} {what}" for what, count in gaps.items() if count)
    return f"{outcomes.passed:,} of {model.repeats:,} passed{rest}"


def _task(gated: GatedRun, model: ModelReport, task: str, known: Mapping[str, KnownFailure]) -> RuleResult:
    if model.per_task[task].passed == model.repeats:
        return RuleResult("task", task, "pass", f"{_score(model, task)}.")
    lapsed = f" It was a known failure until {known[task].expires}." if task in known else ""
    return RuleResult("task", task, "fail", f"{_score(model, task)}.{lapsed}", gated.evidence(model.name, [task]))


def _excused(model: ModelReport, task: str, known: KnownFailure) -> RuleResult:
    mended = ", so it may no longer need listing" if model.per_task[task].passed == model.repeats else ""
    message = f"{_score(model, task)}{mended}. A known failure until {known.expires}: {known.reason}"
    return RuleResult("task", task, "skip", message)


def _workflow(gated: GatedRun, model: ModelReport, name: str, workflow: Workflow, tasks: list[str]) -> RuleResult:
    if not tasks:
        return RuleResult("workflow", name, "skip", "Every task of it is a known failure.")
    n, passes = model.repeats, {task: model.per_task[task].passed for task in tasks}
    results: list[tuple[bool, str]] = []
    if (least := workflow.min_all_pass_share) is not None:
        dependable = sum(count == n for count in passes.values())
        results.append(_at_least(f"tasks are {n}/{n}", dependable, len(tasks), least))
    if workflow.min_pass_at_1 is not None and model.stop_at_first_failure:
        results.append((False, "pass@1 is unknown, as tasks stopped at their first failure: use min_all_pass_share."))
    elif (least := workflow.min_pass_at_1) is not None and model.sample is not None:
        results.append(_estimate_at_least(model, model.sample, tasks, least))
    elif least is not None:
        results.append(_at_least("trials passed", sum(passes.values()), n * len(tasks), least))
    met = all(met for met, _ in results)
    evidence = "" if met else gated.evidence(model.name, sorted(tasks, key=passes.__getitem__))
    return RuleResult("workflow", name, pass_if(met), " ".join(text for _, text in results), evidence)


def _estimate_at_least(
    model: ModelReport, sample: Mapping[str, Outcomes], tasks: list[str], least: float
) -> tuple[bool, str]:
    """A good estimate is not enough where later failures prove that a run of every repeat would fall short."""
    trials = model.repeats * len(tasks)
    at_best = trials - sum(model.per_task[task].failed for task in tasks)
    if at_best / trials < least:
        return _at_least("trials would pass at best, if every repeat ran", at_best, trials, least)
    passed = sum(sample[task].passed for task in tasks if task in sample)
    first_repeats = min(FIRST_REPEATS, model.repeats) * len(tasks)
    return _at_least("first repeats passed, which estimates pass@1", passed, first_repeats, least)


def _at_least(what: str, count: int, total: int, least: float) -> tuple[bool, str]:
    share = count / total
    return share >= least, f"{count:,} of {total:,} {what} ({percent(share)}; the least is {least * 100:g}%)."


def crashes(gated: GatedRun, model: ModelReport, excused: set[str]) -> list[RuleResult]:
    """A crash fails the gate even where the state that it left is right."""
    tasks = {task: count for task, count in sorted(gated.crashes[model.name].items()) if task not in excused}
    if not tasks:
        return []
    message = f"The agent crashed in {sum(tasks.values()):,} trials. Fix that, or allow it with --allow-crashes."
    return [RuleResult("run", "no crashes", "fail", message, gated.evidence(model.name, tasks))]
