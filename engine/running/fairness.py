"""Keeping a fast model from spending the budget that slower ones need to cover the same tasks."""

from collections.abc import Sequence
from typing import Protocol

from engine.running.budget import Budget

_MARGIN = 1.5  # the cost of a trial is a mean so far, which the dearer trials still in flight will raise


class Progress(Protocol):
    stopped: str
    waiting: int
    in_flight: int

    @property
    def position(self) -> int: ...

    @property
    def usd_per_trial(self) -> float: ...


def is_too_far_ahead(own: Progress, models: Sequence[Progress], budget: Budget) -> bool:
    """Whether what is left of the budget is needed to bring the other models level with this one.

    Under an ample budget no model waits for another, and the model that is furthest behind never waits.
    """
    position = own.position
    behind = [model for model in models if model.waiting and not model.stopped and model.position < position]
    if budget.limit is None or not behind:
        return False
    catching_up = sum(min(position - model.position, model.waiting) * model.usd_per_trial for model in behind)
    in_flight = sum(model.in_flight * model.usd_per_trial for model in models)
    return budget.spent + _MARGIN * (catching_up + in_flight) > budget.limit
