"""How often the regression gate is wrong, and how often it finds a real fall. Every run here is simulated."""

from collections.abc import Iterator

from benchmarks.figures import Bench, Figure
from benchmarks.gate_simulation import (
    SPREADS,
    Plan,
    all_tasks_fall,
    one_file_or_many,
    one_task_falls,
    share,
    unchanged,
)

_UNCHANGED_SIMULATIONS = {5: 1000, 40: 500, 500: 200}  # by tasks, for each spread of pass rates
_FALL_SIMULATIONS = {5: 500, 40: 300, 500: 50}
_LEAST_NAMED = {5: 90, 40: 75}
_OTHER_SIMULATIONS = 300


def rates(bench: Bench) -> Iterator[Figure]:
    """The regression gate on 5, 40 and 500 tasks at 20 repeats, half the time in one file and half in one file each."""
    for tasks in 5, 40, 500:
        plans = one_file_or_many(tasks)
        for spread in SPREADS:
            count = bench.scaled(_UNCHANGED_SIMULATIONS[tasks])
            case = f"{tasks} tasks, {spread}, {count} simulations"
            yield Figure(f"Unchanged and failed: {case}", 100 * share(unchanged, plans, spread, count), "%", at_most=5)
            count = bench.scaled(_FALL_SIMULATIONS[tasks])
            case = f"{tasks} tasks, {spread}, {count} simulations"
            named = 100 * share(one_task_falls, plans, spread, count)
            yield Figure(f"One fall named: {case}", named, "%", at_least=_LEAST_NAMED.get(tasks))
            if tasks == 500:
                caught = 100 * share(all_tasks_fall, plans, spread, count)
                yield Figure(f"Fall of 5 points caught: {case}", caught, "%", at_least=90)


def other_runs(bench: Bench) -> Iterator[Figure]:
    """The regression gate on runs with skipped or unequal repeats, errors, an early stop or three models."""
    count = bench.scaled(_OTHER_SIMULATIONS)
    for tasks in 5, 40:
        full, adaptive = Plan(tasks), Plan(tasks, mode="adaptive")
        stopping, three = Plan(tasks, mode="stop_at_first_failure"), Plan(tasks, models=3)
        for name, plans in {
            "both adaptive": (adaptive, adaptive),
            "adaptive candidate": (full, adaptive),
            "adaptive baseline": (adaptive, full),
            "both stop at first failures": (stopping, stopping),
            "20 repeats, then 8": (full, Plan(tasks, repeats=8)),
            "a tenth errored": (full, Plan(tasks, error_rate=0.1)),
            "adaptive, and a tenth errored": (adaptive, Plan(tasks, mode="adaptive", error_rate=0.1)),
            "unfinished": (full, Plan(tasks, stopped=True)),
            "adaptive and unfinished": (adaptive, Plan(tasks, mode="adaptive", stopped=True)),
            "three models": (three, three),
        }.items():
            case = f"{tasks} tasks, {name}, {count} simulations"
            worst = max(share(unchanged, [plans], spread, count) for spread in SPREADS)
            yield Figure(f"Unchanged and failed, at the worst spread: {case}", 100 * worst, "%", at_most=5)
            if plans[0].models == 1:
                yield Figure(f"One fall named: {case}", 100 * share(one_task_falls, [plans], "all 95%", count), "%")
