"""Running part of a campaign into its own run: some models, tasks or repeats, or a pilot."""

import math
from collections.abc import Sequence

from engine.config.campaign import Part, Selection
from engine.errors import InputError, suggest, suggest_task
from engine.running.order import fair_order
from engine.suites.selection import matching

_PILOT_REPEATS = 2  # one more than the least, to show how often a task's repeats agree


def select_part(
    whole: Selection,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    repeats: int | None = None,
    pilot: float | None = None,
) -> Selection:
    """`tasks` are globs. `pilot` is the percentage to keep of the trials that the other arguments leave."""
    if not (models or tasks) and repeats is None and pilot is None:
        return whole
    path = whole.campaign.path
    for name in models:
        if name not in whole.agents:
            raise InputError(f'{path} has no model "{name}". {suggest(name, whole.agents)}')
    for glob in tasks:
        if not matching([glob], whole.cases):
            raise InputError(f'{path} has no task that matches "{glob}". {suggest_task(glob, whole.cases)}')
    if repeats is not None and not 1 <= repeats <= whole.repeats:
        raise InputError(f"--repeats must be from 1 to {whole.repeats:,}, the repeats that {path} sets.")
    chosen, repeats = matching(tasks or ["*"], whole.cases), repeats or whole.repeats
    if pilot is not None:
        if not 0 < pilot <= 100:
            raise InputError("--pilot must be a percentage above 0 and at most 100, such as 2.")
        trials = len(chosen) * repeats * pilot / 100
        repeats = min(repeats, max(_PILOT_REPEATS, math.ceil(trials / len(chosen))))
        chosen = fair_order({task: whole.task_pins[task] for task in chosen})[: max(1, round(trials / repeats))]
    return whole.only(Part([name for name in whole.agents if name in models or not models], chosen, repeats))
