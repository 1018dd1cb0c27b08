"""Two models compared task by task."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from engine.metrics.figures import Comparison, Difference, ModelReport, Outcomes, TaskFacts
from engine.metrics.intervals import mean_interval
from engine.metrics.sample import DEPTHS, best_depth

MIGRATION_MARGIN = 0.01


def compare(
    baseline: ModelReport, candidate: ModelReport, tasks: Mapping[str, TaskFacts], *, by_chance: bool = False
) -> Comparison:
    """Pair two models on these tasks: for pass@1 on those that both have reached, and for n/n on those finished.

    Errors count as failures. A difference is None where it would mislead: pass@1 when a run stops at first failures,
    and the n/n share when the repeats differ, or when failed tasks have finished ahead of the rest.
    `by_chance` says that the exact tests found no improvement, so that a rise is not called a gain.
    """
    models = baseline, candidate
    family = {task: tasks[task].family or task for task in sorted(tasks)}
    common = [task for task in family if all(task in model.per_task for model in models)]
    before, after = pass_rates(baseline), pass_rates(candidate)
    reached = [task for task in common if task in before and task in after]
    rate = difference([family[t] for t in reached], [before[t] for t in reached], [after[t] for t in reached])

    finished = [task for task in common if all(is_finished(model, task) for model in models)]
    failures_ahead = any(_skips(model) and not is_finished(model, task) for model in models for task in common)
    alike = baseline.repeats == candidate.repeats
    counted = finished if alike and not failures_ahead else []
    was, now = ([model.per_task[task].passed == model.repeats for task in counted] for model in models)
    share = difference([family[task] for task in counted], was, now)

    paired = reached or finished
    more = sum(now) - sum(was)
    gain, answer = _migration(rate, share, more, by_chance) if share else (None, _no_answer(bool(paired), alike))
    return Comparison(
        baseline=baseline.name,
        candidate=candidate.name,
        simulated=baseline.simulated or candidate.simulated,
        estimated=baseline.estimated or candidate.estimated,
        complete=baseline.complete and candidate.complete,
        tasks=len(paired),
        families=len({family[task] for task in paired}),
        finished_tasks=len(finished),
        pass_at_1=rate,
        all_pass_share=share,
        gained=[task for task, old, new in zip(counted, was, now, strict=True) if new and not old],
        lost=[task for task, old, new in zip(counted, was, now, strict=True) if old and not new],
        cost_per_trial=_cost(baseline.cost_per_trial, candidate.cost_per_trial),
        gain=gain,
        answer=answer,
    )


def fair_outcomes(model: ModelReport) -> dict[str, Outcomes]:
    """Each task's trials, without those that ran only because earlier ones passed."""
    return model.per_task if model.sample is None else model.sample


def pass_rates(model: ModelReport) -> dict[str, Fraction]:
    """An unbiased pass rate for each task that the model has reached, which means that it has had its first repeats."""
    if model.stop_at_first_failure:
        return {}
    outcomes = fair_outcomes(model)
    least = best_depth({depth: sum(each.trials >= depth for each in outcomes.values()) for depth in DEPTHS})
    return {task: Fraction(each.passed, each.trials) for task, each in outcomes.items() if each.trials >= least}


def is_finished(model: ModelReport, task: str) -> bool:
    """It has had every repeat, or a trial that did not pass has made the rest needless."""
    outcomes = model.per_task[task]
    return outcomes.trials == model.repeats or (_skips(model) and outcomes.passed < outcomes.trials)


def _skips(model: ModelReport) -> bool:
    return model.stop_at_first_failure or model.estimated


def difference(
    families: Sequence[str], before: Sequence[Fraction | int], after: Sequence[Fraction | int]
) -> Difference | None:
    """The change in the mean of the tasks' scores."""
    if not families:
        return None
    changes = [new - old for old, new in zip(before, after, strict=True)]
    baseline, candidate, change = (float(sum(scores) / len(families)) for scores in (before, after, changes))
    return Difference(baseline, candidate, change, mean_interval(families, changes, least=-1.0))


def _cost(before: float | None, after: float | None) -> Difference | None:
    return None if before is None or after is None else Difference(before, after, after - before, None)


def _no_answer(any_paired: bool, same_repeats: bool) -> str:
    if not any_paired:
        return "No answer: there is no task that both have finished."
    if not same_repeats:
        return "No answer: the repeats differ, so dependable tasks can't be compared."
    return "No answer yet: dependable tasks can't be compared until more repeats have run."


def _migration(rate: Difference | None, share: Difference, more: int, by_chance: bool) -> tuple[bool | None, str]:
    """Under one point more pass@1, and no more dependable tasks, is no gain in dependability."""
    count = f"{-more} fewer" if more < 0 else f"{more or 'no'} more"
    facts = f"{count} dependable task{'' if abs(more) == 1 else 's'}"
    if rate:
        facts = f"{rate.change * 100:+.2f} points of pass@1 and {facts}"
    if more <= 0 and rate is None:
        return None, f"No answer without pass@1, which is withheld: {facts}."
    if more <= 0 and rate and rate.change < MIGRATION_MARGIN:
        return False, f"No gain in dependability: {facts}."
    if by_chance:
        return False, f"No gain beyond chance: {facts}."
    if more > 0 or rate is None:
        return True, f"A gain in dependability: {facts}{_doubt(share)}."
    return True, f"A gain in pass@1 alone: {facts}{_doubt(rate)}."


def _doubt(gain: Difference) -> str:
    """The interval is about other tasks of the same kind. Whether these tasks changed is for `changes` to say."""
    if gain.interval is None:
        return ", on too few families to say that it holds for other tasks"
    return "" if gain.interval[0] > 0 else ", though it may not hold for other tasks"
