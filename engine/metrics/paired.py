"""Two models compared task by task."""

from collections.abc import Mapping, Sequence

from engine.metrics.figures import Comparison, Difference, ModelReport, TaskFacts
from engine.metrics.intervals import ratio_interval

MIGRATION_MARGIN = 0.01


def compare(baseline: ModelReport, candidate: ModelReport, tasks: Mapping[str, TaskFacts]) -> Comparison:
    """Pair two models on the tasks that both have finished. `tasks` is a report's, and gives the families.

    Errors count as failures. A difference is None where it would mislead: pass@1 when a run stops at first failures,
    and the n/n share when the repeats differ.
    """
    paired = sorted(_finished(baseline) & _finished(candidate))
    families = [tasks[task].family or task for task in paired]
    before = [baseline.per_task[task].passed for task in paired]
    after = [candidate.per_task[task].passed for task in paired]
    was = [passes == baseline.repeats for passes in before]
    now = [passes == candidate.repeats for passes in after]
    whole = not (baseline.stop_at_first_failure or candidate.stop_at_first_failure)
    alike = baseline.repeats == candidate.repeats
    rate = _difference(families, before, baseline.repeats, after, candidate.repeats) if whole else None
    share = _difference(families, was, 1, now, 1) if alike else None
    gain, answer = _migration(rate, share, len(paired))
    return Comparison(
        baseline=baseline.name,
        candidate=candidate.name,
        simulated=baseline.simulated or candidate.simulated,
        complete=baseline.complete and candidate.complete,
        tasks=len(paired),
        families=len(set(families)),
        pass_at_1=rate,
        all_pass_share=share,
        gained=[task for task, old, new in zip(paired, was, now, strict=True) if alike and new and not old],
        lost=[task for task, old, new in zip(paired, was, now, strict=True) if alike and old and not new],
        cost_per_trial=_cost(baseline, candidate) if whole else None,
        gain=gain,
        answer=answer,
    )


def _finished(model: ModelReport) -> set[str]:
    return {
        task
        for task, outcomes in model.per_task.items()
        if outcomes.trials == model.repeats or (model.stop_at_first_failure and outcomes.failed)
    }


def _difference(families: list[str], before: Sequence[int], n: int, after: Sequence[int], m: int) -> Difference | None:
    """The change in the mean of passes over attempts: `before` is out of n for each task, and `after` out of m."""
    if not families:
        return None
    changes = [(family, new * n - old * m, n * m) for family, old, new in zip(families, before, after, strict=True)]
    return Difference(
        baseline=sum(before) / (n * len(families)),
        candidate=sum(after) / (m * len(families)),
        change=sum(top for _, top, _ in changes) / (n * m * len(families)),
        interval=ratio_interval(changes, least=-1.0),
    )


def _cost(baseline: ModelReport, candidate: ModelReport) -> Difference | None:
    costs = []
    for model in (baseline, candidate):
        approver = model.other_cost_usd["approver"]
        if model.cost_usd is None or approver is None or not model.trials:
            return None
        costs.append((model.cost_usd + approver) / model.trials)
    return Difference(costs[0], costs[1], costs[1] - costs[0], None)


def _migration(rate: Difference | None, share: Difference | None, tasks: int) -> tuple[bool | None, str]:
    """Under one point more pass@1, and no more dependable tasks, is no gain in dependability."""
    if not tasks:
        return None, "No answer: there is no task that both have finished."
    if share is None:
        return None, "No answer: the repeats differ, so dependable tasks can't be compared."
    more = round(share.change * tasks)
    count = f"{-more} fewer" if more < 0 else f"{more or 'no'} more"
    facts = f"{count} dependable task{'' if abs(more) == 1 else 's'}"
    if rate:
        facts = f"{rate.change * 100:+.2f} points of pass@1 and {facts}"
    if more > 0:
        return True, f"A gain in dependability: {facts}{_doubt(share)}."
    if rate is None:
        return None, f"No answer without pass@1, which is withheld: {facts}."
    if rate.change < MIGRATION_MARGIN:
        return False, f"No gain in dependability: {facts}."
    return True, f"A gain in pass@1 alone: {facts}{_doubt(rate)}."


def _doubt(gain: Difference) -> str:
    if gain.interval is None:
        return ", on too few families to rule out chance"
    return "" if gain.interval[0] > 0 else ", though the interval allows that this is chance"
