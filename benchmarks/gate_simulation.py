"""Made-up runs with known pass rates, held in memory and put through the gate's own regression check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engine.metrics.changes import EXAMPLE_FALL
from engine.records.manifest import FIRST_REPEATS, Manifest, ModelPin, TaskPin
from engine.records.run import Run
from engine.records.spend import Spend
from engine.records.trial import FORMAT, Detail, Status, Trial
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.regression import regression
from engine.report.gate.rules import Rules

Rates = NDArray[np.float64]
Mode = Literal["full", "adaptive", "stop_at_first_failure"]

SPREADS: dict[str, Callable[[Generator, int], Rates]] = {
    "all 95%": lambda random, tasks: np.full(tasks, 0.95),
    "all 50%": lambda random, tasks: np.full(tasks, 0.5),
    "U-shaped": lambda random, tasks: random.beta(0.5, 0.3, tasks),
    "near 100%": lambda random, tasks: random.uniform(0.98, 1, tasks),
}
BROAD_FALL = 0.05

_STATUSES: tuple[Status, ...] = "pass", "fail", "error"
_PASS, _FAIL, _ERROR = range(3)


class MemoryRun(Run):
    def __init__(self, manifest: Manifest, trials: list[Trial]) -> None:
        self.path, self.manifest, self.damage, self._trials = Path("simulated"), manifest, set(), trials

    def files(self, kind: str) -> list[Path]:
        return []

    def latest(self) -> Iterator[list[Trial]]:
        yield self._trials

    def is_whole(self, trial: Trial) -> bool:
        return True

    def detail(self, trial: Trial) -> Detail:
        key = {name: getattr(trial, name) for name in ("format", "model", "task", "repeat", "attempt", "revision")}
        return Detail(**key, prompt="", messages=[], effects=[], findings=[])


@dataclass(frozen=True)
class Plan:
    """A campaign. Each file of tasks is a family."""

    tasks: int
    files: int = 1
    repeats: int = 20
    mode: Mode = "full"
    models: int = 1
    error_rate: float = 0.0
    stopped: bool = False  # it was interrupted, so each task has had a random number of its repeats

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(
            format=FORMAT,
            engine="",
            created="",
            repeats=self.repeats,
            adaptive=self.mode == "adaptive",
            stop_at_first_failure=self.mode == "stop_at_first_failure",
            models={f"sim-{index}": ModelPin(simulated=True) for index in range(self.models)},
            tasks={f"task-{n}": TaskPin(domain="d", family=f"file-{n % self.files}") for n in range(self.tasks)},
        )

    @cached_property
    def _records(self) -> dict[tuple[str, str], list[list[Trial]]]:
        """For each repeat, its record with each status."""
        return {
            (model, task): [[_trial(model, task, n, status) for status in _STATUSES] for n in range(self.repeats)]
            for model in self.manifest.models
            for task in self.manifest.tasks
        }

    def run(self, rates: Rates, random: Generator) -> GatedRun:
        """Every model has these pass rates."""
        first = {"full": self.repeats, "adaptive": FIRST_REPEATS, "stop_at_first_failure": 1}[self.mode]
        shape = self.models * self.tasks, self.repeats
        statuses = np.where(random.random(shape) < np.tile(rates, self.models)[:, None], _PASS, _FAIL)
        statuses[random.random(shape) < self.error_rate] = _ERROR
        trials: list[Trial] = []
        for records, row in zip(self._records.values(), statuses.tolist(), strict=True):
            not_passed = next((n for n, status in enumerate(row) if status != _PASS), self.repeats - 1)
            taken = max(first, not_passed + 1)
            if self.stopped:
                taken = min(taken, int(random.integers(self.repeats + 1)))
            trials += [records[n][row[n]] for n in range(taken)]
        return GatedRun(MemoryRun(self.manifest, trials))


def _trial(model: str, task: str, repeat: int, status: Status) -> Trial:
    return Trial(
        format=FORMAT,
        model=model,
        task=task,
        repeat=repeat,
        attempt=1,
        revision=0,
        status=status,
        domain="d",
        family="",
        ending="done",
        silent=False,
        signature=None,
        kinds=None,
        turns=None,
        tool_calls=None,
        seconds=None,
        finished=None,
        grader=1,
        agent=Spend.nothing(),
    )


class Verdict(NamedTuple):
    failed: bool
    worse: list[str]


def gate(baseline: GatedRun, candidate: GatedRun) -> Verdict:
    """With the default rules, over every model."""
    models = candidate.report.models
    checks = [check for model in models for check in regression(candidate, model, baseline, Rules().margin, ())]
    failures = [check for check in checks if check.result == "fail"]
    return Verdict(bool(failures), [check.name for check in failures if check.kind == "worse"])


def unchanged(before: Plan, after: Plan, spread: str, random: Generator) -> bool:
    """Whether the gate fails an agent that has not changed."""
    rates = SPREADS[spread](random, before.tasks)
    return gate(before.run(rates, random), after.run(rates, random)).failed


def one_task_falls(before: Plan, after: Plan, spread: str, random: Generator) -> bool:
    """Whether the gate fails, and names the task that fell from 95% to 30%."""
    was = SPREADS[spread](random, before.tasks)
    now = was.copy()
    was[0], now[0] = EXAMPLE_FALL
    verdict = gate(before.run(was, random), after.run(now, random))
    return verdict.failed and "task-0" in verdict.worse


def all_tasks_fall(before: Plan, after: Plan, spread: str, random: Generator) -> bool:
    """Whether the gate fails when pass@1 falls by 5 points. Each task loses the same share of its passes."""
    was = SPREADS[spread](random, before.tasks)
    return gate(before.run(was, random), after.run(was * (1 - BROAD_FALL / was.mean()), random)).failed


Scenario = Callable[[Plan, Plan, str, Generator], bool]


def share(scenario: Scenario, plans: Sequence[tuple[Plan, Plan]], spread: str, simulations: int) -> float:
    """How often the scenario comes true. The simulations take the pairs of plans in turn."""
    random = np.random.default_rng(0)
    return sum(scenario(*plans[n % len(plans)], spread, random) for n in range(simulations)) / simulations


def one_file_or_many(tasks: int) -> list[tuple[Plan, Plan]]:
    return [(plan, plan) for plan in (Plan(tasks, files=1), Plan(tasks, files=tasks))]
