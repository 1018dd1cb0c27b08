"""What is known of each model on each task: an estimate of its usage, and whatever the run has measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import nan

import numpy as np
from numpy.typing import NDArray

from engine.agents.protocol import Agent
from engine.config import estimate
from engine.config.campaign import Selection
from engine.models.settings import Price
from engine.records.manifest import FIRST_REPEATS
from engine.records.spend import Role, Spend
from engine.records.trial import Trial

Array = NDArray[np.float64]

ROLES: tuple[Role, ...] = ("agent", "user", "judge", "approver")


class Column(IntEnum):
    """Usage is an array with a row for each role, and these columns. What is unknown is NaN."""

    CALLS = 0
    UNCACHED_INPUT = 1
    CACHED_INPUT = 2
    OUTPUT = 3
    USD = 4
    LIST_USD = 5
    SECONDS = 6


@dataclass
class Sample:
    """One model's graded trials. Each array has an entry for every task, in the selection's order."""

    estimated: Array  # the usage of one trial
    measured: Array  # the usage of all its trials
    trials: Array
    passes: Array
    early_trials: Array  # among the first repeats, which adaptive repeats run whatever their outcome
    early_passes: Array
    durations: list[float]  # of each trial, in seconds
    pass_durations: dict[int, list[float]]  # of those that passed, by task

    @classmethod
    def unmeasured(cls, estimated: Array) -> "Sample":
        trials, passes, early_trials, early_passes = np.zeros((4, len(estimated)))
        return cls(estimated, np.zeros_like(estimated), trials, passes, early_trials, early_passes, [], {})

    def add(self, task: int, repeat: int, passed: bool, usage: Array) -> None:
        self.measured[task] += usage
        self.trials[task] += 1
        self.passes[task] += passed
        if repeat < FIRST_REPEATS:
            self.early_trials[task] += 1
            self.early_passes[task] += passed
        self.durations.append(seconds := usage[:, Column.SECONDS].sum())
        if passed:
            self.pass_durations.setdefault(task, []).append(seconds)


def read_samples(selection: Selection, trials: Iterable[Trial]) -> dict[str, Sample]:
    samples = {name: Sample.unmeasured(_estimated(selection, agent)) for name, agent in selection.agents.items()}
    places = {task: place for place, task in enumerate(selection.cases)}
    settings = selection.campaign.settings
    other_prices = [each.price if each else None for each in (settings.user, settings.judge, settings.approver)]
    for trial in trials:
        if trial.status != "error":
            usage = _measured(trial, [selection.agents[trial.model].price, *other_prices])
            samples[trial.model].add(places[trial.task], trial.repeat, trial.status == "pass", usage)
    return samples


def _estimated(selection: Selection, agent: Agent) -> Array:
    usage = np.zeros((len(selection.cases), len(ROLES), len(Column)))
    for place, case in enumerate(selection.cases.values()):
        spends = {role: Spend.nothing() for role in ROLES}
        for role, call in estimate.calls(selection.config, agent, case):
            spends[role].add(call)
        usage[place] = [
            _row(spend, spend.calls * estimate.seconds_per_call(agent, role)) for role, spend in spends.items()
        ]
    return usage


def _measured(trial: Trial, prices: Sequence[Price | None]) -> Array:
    """A price that the campaign states is applied afresh, since it may have been added or corrected since."""
    spends = [spend or Spend.nothing() for spend in (trial.agent, trial.user, trial.judge, trial.approver)]
    for spend, price in zip(spends, prices, strict=True):
        if price and spend.tokens:
            price.charge(spend)
    agent, *others = spends
    return np.array([_row(agent, trial.seconds or 0.0), *(_row(spend, _seconds(spend)) for spend in others)])


def _seconds(spend: Spend) -> float:
    """The first release did not time the other roles' calls."""
    return spend.ms / 1000 if spend.ms else spend.calls * estimate.SECONDS_PER_SIDE_CALL


def _row(spend: Spend, seconds: float) -> list[float]:
    costs = [nan if usd is None or spend.unmetered else usd for usd in (spend.usd, spend.list_usd)]
    tokens = [spend.input + spend.cache_write, spend.cached_input, spend.output + spend.reasoning]
    return [spend.calls, *tokens, *costs, seconds]
