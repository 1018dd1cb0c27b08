"""What a run of every repeat would have shown, from a run that skipped some.

Counts and dependable tasks are exact. pass@k above the first repeats, the plug-in pass^k and the tasks passed at least
once are withheld. The first repeats find caches colder, so estimated costs can be a little high; list costs are not.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from engine.metrics.figures import Figures
from engine.metrics.scores import add_dependability, ratio
from engine.metrics.tally import TaskSums
from engine.records.manifest import FIRST_REPEATS, Manifest
from engine.records.repeats import first, lowest, passes_in_a_row

_FROM_EVERY_TRIAL = (
    *("tasks", "repeats", "planned", "trials", "graded", "passed", "failed", "errors", "reruns", "complete"),
    *("all_pass_tasks", "all_pass_share", "all_pass_interval", "cost_usd", "list_cost_usd"),
)


def estimate(whole: Figures, sample: Figures, cells: Collection[TaskSums], manifest: Manifest) -> Figures:
    """Counts come from the `whole` of the cells. Any other figure is the `sample`'s, or is withheld."""
    figures = replace(
        sample,
        **{name: getattr(whole, name) for name in _FROM_EVERY_TRIAL},
        estimated=True,
        any_pass_tasks=None,
        pass_hat_k=sample.pass_hat_k | _longer_streaks(cells, [int(k) for k in whole.pass_hat_k]),
        pass_hat_k_plugin=dict.fromkeys(whole.pass_hat_k_plugin),
    )
    if manifest.adaptive:
        needed = [(cell, _needed(cell, manifest.repeats)) for cell in cells]
        figures.planned = sum((repeats | cell.recorded_repeats).bit_count() for cell, repeats in needed)
        figures.complete = not any(repeats & ~cell.passed_repeats & ~cell.failed_repeats for cell, repeats in needed)
    if any(cell.may_prove_dependable(manifest.repeats) for cell in cells):
        figures.all_pass_share = None
    share_sampled = ratio(sample.trials, whole.tasks * whole.repeats)
    figures.estimated_full_cost_usd = ratio(sample.cost_usd, share_sampled)
    add_dependability(figures, figures.estimated_full_cost_usd, ratio(sample.list_cost_usd, share_sampled))
    return figures


def _needed(cell: TaskSums, repeats: int) -> int:
    """The repeats that an adaptive run must grade, as far as is known."""
    enough = max(FIRST_REPEATS, lowest(cell.failed_repeats) + 1) if cell.failed else repeats
    return first(min(enough, repeats))


def _longer_streaks(cells: Collection[TaskSums], ks: Sequence[int]) -> dict[str, float]:
    """pass^k beyond the first repeats: the share of tasks whose first k passed, as far as that is known for all."""
    streaks = [(passes_in_a_row(cell.passed_repeats), cell) for cell in cells]
    known = min((streak for streak, cell in streaks if not cell.failed_repeats >> streak & 1), default=max(ks))
    tasks = Counter(streak for streak, _ in streaks)
    return {
        str(k): sum(count for streak, count in tasks.items() if streak >= k) / len(cells)
        for k in ks
        if FIRST_REPEATS < k <= known
    }
