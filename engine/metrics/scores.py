"""From the sums of some tasks to their figures."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import fsum, isfinite
from operator import attrgetter

from engine.metrics import estimators, failures
from engine.metrics.figures import Anatomy, Figures, Outcomes, Usage
from engine.metrics.intervals import ratio_interval, unless_zero_width
from engine.metrics.tally import MICROSECONDS, TICKS, TaskSums
from engine.records.manifest import Manifest


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def total(cells: Iterable[TaskSums], name: str, per: float = 1) -> float | None:
    """The sum of one of the cells' sums, divided. None where it is unknown or undefined."""
    value = fsum(map(attrgetter(name), cells))
    return value / per if per and isfinite(value) else None


def score(name: str, cells: Sequence[TaskSums], manifest: Manifest, ks: Sequence[int]) -> Figures:
    repeats = manifest.repeats
    alike = Counter(map(attrgetter("passed", "failed", "errors"), cells))
    outcomes = [(Outcomes(*key), count) for key, count in alike.items()]  # each with the number of tasks that have it
    passed = sum(each.passed * count for each, count in outcomes)
    failed = sum(each.failed * count for each, count in outcomes)
    errors = sum(each.errors * count for each, count in outcomes)
    trials = passed + failed + errors
    dependable = sum(count for each, count in outcomes if each.passed == repeats)
    unsettled = [(each, count) for each, count in outcomes if not (manifest.stop_at_first_failure and each.failed)]
    figures = Figures(
        name=name,
        tasks=len(cells),
        repeats=repeats,
        planned=trials + sum((repeats - each.trials) * count for each, count in unsettled),
        trials=trials,
        graded=passed + failed,
        passed=passed,
        failed=failed,
        errors=errors,
        reruns=sum(cell.reruns for cell in cells),
        complete=all(each.passed + each.failed == repeats for each, _ in unsettled),
        all_pass_tasks=dependable,
        all_pass_share=ratio(dependable, len(cells)) if trials else None,
        anatomy=Anatomy(),
        usage=_usage(cells, trials),
        cost_usd=total(cells, "ticks", TICKS),
        list_cost_usd=total(cells, "list_ticks", TICKS),
    )
    _add_curves(figures, outcomes, ks, withhold=manifest.stop_at_first_failure)
    if not manifest.stop_at_first_failure:
        _add_rates(figures, cells)
    return figures


def _usage(cells: Sequence[TaskSums], trials: int) -> Usage:
    metered = 0 if total(cells, "unmetered") else trials
    return Usage(
        input_tokens=total(cells, "input", metered),
        cached_input_tokens=total(cells, "cached_input", metered),
        cache_write_tokens=total(cells, "cache_write", metered),
        output_tokens=total(cells, "output", metered),
        reasoning_tokens=total(cells, "reasoning", metered),
        turns=total(cells, "turns", trials),
        tool_calls=total(cells, "tool_calls", trials),
        seconds=total(cells, "microseconds", trials * MICROSECONDS),
    )


def _add_curves(figures: Figures, outcomes: list[tuple[Outcomes, int]], ks: Sequence[int], withhold: bool) -> None:
    tasks: Counter[tuple[int, int]] = Counter()
    for each, count in outcomes:
        tasks[each.trials, each.passed] += count
    up_to = 0 if withhold else min((each.passed + each.failed for each, _ in outcomes), default=0)
    figures.pass_at_k = estimators.curve(estimators.pass_at_k, tasks, ks, up_to)
    figures.pass_hat_k = estimators.curve(estimators.pass_hat_k, tasks, ks, up_to)
    figures.pass_hat_k_plugin = estimators.curve(estimators.pass_hat_k_plugin, tasks, ks, up_to)


def _add_rates(figures: Figures, cells: Sequence[TaskSums]) -> None:
    """The figures that stopping at a first failure would bias."""
    figures.pass_at_1 = ratio(figures.passed, figures.trials)
    figures.pass_at_1_valid = ratio(figures.passed, figures.graded)
    figures.any_pass_tasks = sum(1 for cell in cells if cell.passed)
    modes = failures.count_modes(cells)
    figures.silent_failure_share = failures.silent_share(modes)
    figures.anatomy = failures.anatomy_of(modes)
    figures.cost_per_success = ratio(figures.cost_usd, figures.passed)
    figures.list_cost_per_success = ratio(figures.list_cost_usd, figures.passed)
    if figures.trials == figures.planned:  # until then, a task may yet prove dependable
        add_dependability(figures, figures.cost_usd, figures.list_cost_usd)


def add_dependability(figures: Figures, cost_usd: float | None, list_cost_usd: float | None) -> None:
    """The figures that follow from `all_pass_share`. The costs are those of every repeat of every task."""
    dependable = None if figures.all_pass_share is None else figures.all_pass_tasks
    figures.retention = ratio(figures.all_pass_share, figures.pass_at_1)
    figures.cost_per_dependable_task = ratio(cost_usd, dependable)
    figures.list_cost_per_dependable_task = ratio(list_cost_usd, dependable)


def add_intervals(figures: Figures, cells: Mapping[str, TaskSums], manifest: Manifest) -> None:
    members = [(manifest.tasks[task].family or task, cell) for task, cell in cells.items()]
    if figures.pass_at_1 is not None:
        rates = ((family, cell.passed, cell.trials) for family, cell in members)
        figures.pass_at_1_interval = unless_zero_width(ratio_interval(rates))
    if figures.all_pass_share is not None and not any(c.may_prove_dependable(figures.repeats) for c in cells.values()):
        dependable = ((family, cell.passed == figures.repeats, 1) for family, cell in members)
        figures.all_pass_interval = unless_zero_width(ratio_interval(dependable))


def mark_frontiers(rivals: Sequence[Figures]) -> None:
    by_success = _frontier(rivals, attrgetter("cost_per_success", "pass_at_1"))
    by_dependable = _frontier(rivals, attrgetter("cost_per_dependable_task", "all_pass_share"))
    for figures, success, dependable in zip(rivals, by_success, by_dependable, strict=True):
        figures.on_success_frontier, figures.on_dependable_frontier = success, dependable


def _frontier(rivals: Sequence[Figures], place: Callable[[Figures], tuple[float, float]]) -> list[bool | None]:
    """Whether nothing at most as costly is as good. An exact tie puts neither out."""
    points = [place(figures) for figures in rivals]
    known = {point for point in points if None not in point}
    best = {own for own in known if not any(cost <= own[0] and worth >= own[1] for cost, worth in known - {own})}
    return [point in best if point in known else None for point in points]
