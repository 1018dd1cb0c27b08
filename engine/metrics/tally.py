"""The one pass over a run's slim records. It keeps sums per model and task, and nothing per trial.

Every sum is of integers, so that the order of the records can't change a figure.
"""

from collections import defaultdict
from functools import cache
from math import log2

from msgspec import Struct, field

from engine.records.run import Run
from engine.records.spend import Spend
from engine.records.trial import FindingKind, Signature, Trial

TICKS = 1e12
"""Dollars and seconds are summed in these parts of one."""

STEPS_PER_DOUBLING = 64
"""The latency histogram's resolution: about 1%."""


class Shape(Struct, frozen=True, eq=False):
    """A way to fail. There is one object for each, so that counting them is cheap."""

    silent: bool | None
    signature: Signature | None
    kinds: tuple[FindingKind, ...] | None


_shape = cache(Shape)


class Cell(Struct, gc=False):
    """One model's trials of one task. A sum that met an unknown is None."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    reruns: int = 0
    shapes: dict[Shape, int] = {}
    usd: int | None = 0
    list_usd: int | None = 0
    calls: int = 0
    unmetered: int = 0
    input: int = 0
    cached_input: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    turns: int | None = 0
    tool_calls: int | None = 0
    seconds: int | None = 0


class Bill(Struct, gc=False):
    """The spend of a role other than the agent."""

    usd: int | None = 0
    calls: int = 0

    def add(self, spend: Spend) -> None:
        self.calls += spend.calls
        self.usd = None if self.usd is None or spend.usd is None else self.usd + int(spend.usd * TICKS + 0.5)


def _counter() -> defaultdict[str, int]:
    return defaultdict(int)


class Tally(Struct):
    """All of one model's trials."""

    cells: dict[str, Cell]
    user: Bill = field(default_factory=Bill)
    judge: Bill = field(default_factory=Bill)
    approver: Bill = field(default_factory=Bill)
    latencies: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    endings: defaultdict[str, int] = field(default_factory=_counter)
    fields: defaultdict[str, int] = field(default_factory=_counter)
    flags: defaultdict[str, int] = field(default_factory=_counter)
    counts: defaultdict[str, int] = field(default_factory=_counter)
    served: defaultdict[str, int] = field(default_factory=_counter)


def tally_run(run: Run) -> dict[str, Tally]:
    tasks = sorted(name for name, pin in run.manifest.tasks.items() if pin.active)
    tallies = {name: Tally({task: Cell() for task in tasks}) for name, pin in run.manifest.models.items() if pin.active}
    for batch in run.latest():
        owners = [tallies[trial.model] for trial in batch]
        cells = [tally.cells[trial.task] for tally, trial in zip(owners, batch, strict=True)]
        _count_outcomes(batch, cells)
        _count_usage(batch, cells)
        _count_by_model(batch, owners)
    return tallies


# These loop over a batch themselves, as a call per trial would cost as much as the counting.


def _count_outcomes(batch: list[Trial], cells: list[Cell]) -> None:
    for trial, cell in zip(batch, cells, strict=True):
        if trial.status == "pass":
            cell.passed += 1
        elif trial.status == "fail":
            cell.failed += 1
            shape = _shape(trial.silent, trial.signature, trial.kinds)
            cell.shapes[shape] = cell.shapes.get(shape, 0) + 1
        else:
            cell.errors += 1
        if trial.attempt > 1:
            cell.reruns += trial.attempt - 1


def _count_usage(batch: list[Trial], cells: list[Cell]) -> None:
    for trial, cell in zip(batch, cells, strict=True):
        spend = trial.agent
        cell.calls += spend.calls
        cell.unmetered += spend.unmetered
        cell.input += spend.input
        cell.cached_input += spend.cached_input
        cell.cache_write += spend.cache_write
        cell.output += spend.output
        cell.reasoning += spend.reasoning
        if cell.usd is not None:
            cell.usd = None if spend.usd is None else cell.usd + int(spend.usd * TICKS + 0.5)
        if cell.list_usd is not None:
            cell.list_usd = None if spend.list_usd is None else cell.list_usd + int(spend.list_usd * TICKS + 0.5)
        if cell.turns is not None:
            cell.turns = None if trial.turns is None else cell.turns + trial.turns
        if cell.tool_calls is not None:
            cell.tool_calls = None if trial.tool_calls is None else cell.tool_calls + trial.tool_calls
        if cell.seconds is not None:
            cell.seconds = None if trial.seconds is None else cell.seconds + int(trial.seconds * TICKS)


def _count_by_model(batch: list[Trial], owners: list[Tally]) -> None:
    for trial, tally in zip(batch, owners, strict=True):
        tally.endings[trial.ending] += 1
        if (seconds := trial.seconds) is not None:
            tally.latencies[int(log2(seconds * TICKS) * STEPS_PER_DOUBLING) if seconds > 0 else 0] += 1
        if trial.user is not None:
            tally.user.add(trial.user)
        if trial.judge is not None:
            tally.judge.add(trial.judge)
        if trial.approver is not None:
            tally.approver.add(trial.approver)
        for name in trial.served:
            tally.served[name] += 1
        if trial.fields:
            for name in trial.fields:
                tally.fields[name] += 1
        if trial.flags:
            for name in trial.flags:
                tally.flags[name] += 1
        if trial.counts:
            for name, count in trial.counts.items():
                tally.counts[name] += count
