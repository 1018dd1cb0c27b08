"""How long several models take, side by side, under the limits that they share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from engine.planning.stragglers import Sequences, slowest_trial

SEQUENCE = "the repeats that run one after another"

Uses = Mapping[str, float]
"""By limit: the share of it that one unit of something takes. A limit is full when its shares add up to 1."""


class Limited(NamedTuple):
    amount: float
    limit: str  # which set it


@dataclass(frozen=True)
class Demand:
    """One model's trials that are left."""

    trials: float
    seconds: float  # of one trial that never waits, on average
    in_flight_uses: Uses  # of one trial in flight, waiting or not
    rate_uses: Uses  # of one trial a second
    durations: Sequence[float] = ()  # a sample of those seconds
    sequences: Sequences = field(default_factory=Sequences)


def schedule(demands: Sequence[Demand]) -> Limited:
    """The seconds until all have finished, and the limit that held the last one back for longest.

    Models advance at steady rates until one finishes. What it used then goes to the others.
    """
    left = {model: demand.trials for model, demand in enumerate(demands) if demand.trials}
    held: dict[int, dict[str, float]] = {model: defaultdict(float) for model in left}
    now, ends = 0.0, [Limited(0.0, "")]
    while left:
        rates = _rates({model: demands[model] for model in left})
        seconds, first = min((trials / rates[model].amount, model) for model, trials in left.items())
        now += seconds
        for model, (rate, limit) in rates.items():
            left[model] = max(left[model] - rate * seconds, 0.0)
            held[model][limit] += seconds
        del left[first]
        demand, limit = demands[first], max(held[first], key=held[first].__getitem__)
        tail = _last_trials(demand, rates[first].amount)
        ends.append(Limited(now + tail, SEQUENCE if demand.sequences.repeats and tail > now else limit))
        ends.append(Limited(demand.seconds + demand.sequences.longest(), SEQUENCE))
    return max(ends, key=lambda end: end.amount)


def _rates(demands: Mapping[int, Demand]) -> dict[int, Limited]:
    """Trials a second. A model keeps its part of the concurrency even while its calls wait, as it does in the queue."""
    in_flight = _fill(
        weights=dict.fromkeys(demands, 1.0),
        uses={model: demand.in_flight_uses for model, demand in demands.items()},
        most={model: Limited(demand.trials, "the length of a trial") for model, demand in demands.items()},
    )
    unhindered = {
        model: Limited(trials / max(demands[model].seconds, 1e-9), limit)
        for model, (trials, limit) in in_flight.items()
    }
    return _fill(
        weights={model: rate.amount for model, rate in unhindered.items()},
        uses={model: demand.rate_uses for model, demand in demands.items()},
        most=unhindered,
    )


def _fill(weights: Mapping[int, float], uses: Mapping[int, Uses], most: Mapping[int, Limited]) -> dict[int, Limited]:
    """Raise every model's amount in proportion to its weight, until it has its `most` or uses a limit that is full."""
    settled: dict[int, Limited] = {}
    room: dict[str, float] = defaultdict(lambda: 1.0)
    while rising := [model for model in weights if model not in settled]:
        stops = [(most[model].amount / weights[model], most[model].limit, [model]) for model in rising]
        for limit in {limit for model in rising for limit, share in uses[model].items() if share}:
            users = [model for model in rising if uses[model].get(limit)]
            stops.append((room[limit] / sum(weights[model] * uses[model][limit] for model in users), limit, users))
        level, limit, models = min(stops)
        for model in models:
            settled[model] = Limited(level * weights[model], limit)
            for name, share in uses[model].items():
                room[name] -= settled[model].amount * share
    return settled


def _last_trials(demand: Demand, rate: float) -> float:
    """The seconds by which the slowest of the last trials, and the last runs of repeats, outlast a steady rate."""
    at_once = rate * demand.seconds
    if at_once <= 1:
        return 0.0
    # Only a sequence that began lately can end last, and the steady rate has counted half of a typical one.
    sequence = demand.sequences.longest(among=at_once / 3) - demand.sequences.repeats * demand.seconds / 2
    trial = slowest_trial(demand.durations, at_once) - fmean(demand.durations) if demand.durations else 0.0
    return max(sequence, trial, 0.0)
