"""The trials that estimates rest on, where a run has skipped repeats after a failure.

Such a run holds too many passes. But every task gets its first repeats whatever happens, so those are a fair sample.
"""

from collections.abc import Mapping, Sequence

from engine.metrics.tally import Tally, TaskSums, count_batch
from engine.records.manifest import FIRST_REPEATS, Manifest
from engine.records.repeats import first, passes_in_a_row
from engine.records.run import Run
from engine.running.order import fair_order

DEPTHS = range(1, FIRST_REPEATS + 1)
"""How many repeats a sample may ask of each task."""


def best_depth(tasks_by_depth: Mapping[int, int]) -> int:
    """The depth that keeps the most trials. After a pilot, many tasks have two repeats and a few may have four."""
    return max(tasks_by_depth, key=lambda depth: (depth * tasks_by_depth[depth], depth))


def tally_samples(run: Run, tallies: Mapping[str, Tally]) -> dict[str, Tally]:
    """A tally of first repeats for each model whose figures must be estimated."""
    manifest = run.manifest
    models = [name for name, tally in tallies.items() if tally.cells and _needs_estimates(tally, manifest)]
    if not models:
        return {}
    order = fair_order({task: manifest.tasks[task] for task in run.active_tasks})
    samples, depths = {}, {}
    for name in models:
        tasks = {depth: _sampled_tasks(tallies[name], order, depth) for depth in DEPTHS}
        depths[name] = best_depth({depth: len(tasks[depth]) for depth in DEPTHS})
        samples[name] = Tally({task: TaskSums() for task in sorted(tasks[depths[name]])})
    for batch in run.latest():
        first_repeats = (trial for trial in batch if trial.repeat < depths.get(trial.model, 0))
        count_batch([trial for trial in first_repeats if trial.task in samples[trial.model].cells], samples)
    return samples


def _needs_estimates(tally: Tally, manifest: Manifest) -> bool:
    if not manifest.may_lack_repeats:
        return False
    cells = tally.cells.values()
    if not manifest.adaptive:
        return any(cell.trials < manifest.repeats for cell in cells)
    # A run that has every repeat only because nothing failed in time would be flattered by counting them all.
    by_luck = all(passes_in_a_row(cell.passed_repeats) >= manifest.repeats - 1 for cell in cells)
    return by_luck or any(cell.passed + cell.failed < manifest.repeats for cell in cells)


def _sampled_tasks(tally: Tally, order: Sequence[str], depth: int) -> list[str]:
    """The tasks that were begun, in the order of the run, up to one whose first repeats are not all recorded.

    Later tasks may have finished too, but only because their trials were short, and short trials pass more often.
    """
    tasks = []
    for task in order:
        if recorded := tally.cells[task].recorded_repeats:
            if first(depth) & ~recorded:
                break
            tasks.append(task)
    return tasks
