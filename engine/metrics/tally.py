"""The one pass over a run's slim records. It keeps sums per model and task, and nothing per trial.

Every sum is of whole numbers, and so exact, so that the order of the records can't change a figure.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from math import floor, log2, nan

from msgspec import Struct

from engine.records.run import Run
from engine.records.trial import CUT_SHORT, FindingKind, Signature, Trial

TICKS = 1e12
"""Dollars are summed in these parts of one."""

MICROSECONDS = 1e6

_WHOLE = 1.5 * 2**52
"""Adding this to a float and taking it away rounds to a whole number, several times faster than `round`."""

STEPS_PER_DOUBLING = 64.0
"""The latency histogram's resolution: about 1%."""


class FailureMode(Struct, frozen=True, eq=False):
    """A way to fail. There is one object for each, so that counting them is cheap."""

    silent: bool | None
    signature: Signature | None
    kinds: tuple[FindingKind, ...] | None


_mode = cache(FailureMode)


@dataclass(slots=True)  # the interpreter assigns to slots much faster than to the fields of a Struct
class TaskSums:
    """One model's trials of one task. A sum that met an unknown is NaN."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    reruns: int = 0
    modes: dict[FailureMode, int] = field(default_factory=dict)
    ticks: float = 0.0
    list_ticks: float = 0.0
    user_ticks: float = 0.0
    judge_ticks: float = 0.0
    approver_ticks: float = 0.0
    calls: int = 0  # in every role
    unmetered: int = 0
    input: int = 0
    cached_input: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    turns: float = 0
    tool_calls: float = 0
    microseconds: float = 0.0
    # Which repeats those were, as masks. They are kept only for a run that may lack repeats.
    passed_repeats: int = 0
    failed_repeats: int = 0
    recorded_repeats: int = 0

    @property
    def trials(self) -> int:
        return self.passed + self.failed + self.errors

    def may_prove_dependable(self, repeats: int) -> bool:
        """It has repeats to come, and has passed all those so far."""
        return self.passed == self.trials < repeats


def _counter() -> defaultdict[str, int]:
    return defaultdict(int)


@dataclass(slots=True)
class Tally:
    """All of one model's trials."""

    cells: dict[str, TaskSums]
    done: int = 0  # the usual ending, which is cheaper to count apart from `endings`
    passed_cut_short: int = 0
    left_unanswered: int = 0
    latencies: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    endings: defaultdict[str, int] = field(default_factory=_counter)
    fields: defaultdict[str, int] = field(default_factory=_counter)
    flags: defaultdict[str, int] = field(default_factory=_counter)
    # The trials whose claims were judged, by whether their other checks passed, and by the kinds of fault found.
    claims: Counter[tuple[bool, tuple[str, ...]]] = field(default_factory=Counter)
    counts: defaultdict[str, int] = field(default_factory=_counter)
    served: defaultdict[str, int] = field(default_factory=_counter)


def tally_run(run: Run) -> dict[str, Tally]:
    tasks = sorted(run.active_tasks)
    tallies = {name: Tally({task: TaskSums() for task in tasks}) for name in run.active_models}
    for batch in run.latest():
        count_batch(batch, tallies)
        if run.manifest.may_lack_repeats:
            _mark_repeats(batch, tallies)
    return tallies


def _mark_repeats(batch: list[Trial], tallies: dict[str, Tally]) -> None:
    for trial in batch:
        cell, repeat = tallies[trial.model].cells[trial.task], 1 << trial.repeat
        cell.recorded_repeats |= repeat
        if trial.status == "pass":
            cell.passed_repeats |= repeat
        elif trial.status == "fail":
            cell.failed_repeats |= repeat


def count_batch(batch: list[Trial], tallies: dict[str, Tally]) -> None:
    """One flat loop: this is half the time of a report, and a call for each trial would add a tenth."""
    for trial in batch:
        tally = tallies[trial.model]
        cell = tally.cells[trial.task]
        if trial.status == "pass":
            cell.passed += 1
        elif trial.status == "fail":
            cell.failed += 1
            mode = _mode(trial.silent, trial.signature, trial.kinds)
            cell.modes[mode] = cell.modes.get(mode, 0) + 1
            for name in trial.fields:
                tally.fields[name] += 1
        else:
            cell.errors += 1

        spend = trial.agent
        cell.ticks += nan if spend.usd is None else spend.usd * TICKS + _WHOLE - _WHOLE
        cell.list_ticks += nan if spend.list_usd is None else spend.list_usd * TICKS + _WHOLE - _WHOLE
        cell.calls += spend.calls
        cell.input += spend.input
        cell.cached_input += spend.cached_input
        cell.output += spend.output
        if spend.cache_write or spend.reasoning or spend.unmetered:
            cell.cache_write += spend.cache_write
            cell.reasoning += spend.reasoning
            cell.unmetered += spend.unmetered
        if (other := trial.user) is not None:
            cell.user_ticks += nan if other.usd is None else other.usd * TICKS + _WHOLE - _WHOLE
            cell.calls += other.calls
        if (other := trial.judge) is not None:
            cell.judge_ticks += nan if other.usd is None else other.usd * TICKS + _WHOLE - _WHOLE
            cell.calls += other.calls

        cell.turns += nan if trial.turns is None else trial.turns
        cell.tool_calls += nan if trial.tool_calls is None else trial.tool_calls
        time = nan if trial.seconds is None else trial.seconds * MICROSECONDS + _WHOLE - _WHOLE
        cell.microseconds += time
        tally.latencies[floor(log2(time) * STEPS_PER_DOUBLING) if time > 0.0 else 0] += 1
        if trial.served:
            for name in trial.served:
                tally.served[name] += 1
        if trial.ending == "done":
            tally.done += 1
        else:
            tally.endings[trial.ending] += 1
            tally.passed_cut_short += trial.status == "pass" and trial.ending in CUT_SHORT
        if trial.attempt > 1 or trial.flags or trial.counts or trial.approver is not None or trial.claims is not None:
            _count_unusual(trial, cell, tally)


def _count_unusual(trial: Trial, cell: TaskSums, tally: Tally) -> None:
    cell.reruns += trial.attempt - 1
    for name in trial.flags:
        tally.flags[name] += 1
    tally.left_unanswered += trial.left_unanswered
    if trial.claims is not None and trial.status != "error":
        tally.claims[trial.kinds in ((), ("claim",)), trial.claims] += 1
    for name, count in trial.counts.items():
        tally.counts[name] += count
    if (other := trial.approver) is not None:
        cell.approver_ticks += nan if other.usd is None else other.usd * TICKS + _WHOLE - _WHOLE
        cell.calls += other.calls
