"""The tasks that got worse or better, each with the finding that explains it."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from engine.metrics.changes import EXAMPLE_FALL, Changes, Overall
from engine.metrics.counts import Counts
from engine.records.run import DamagedRecord, Run
from engine.records.trial import Finding, Trial
from engine.report.trial_text import show_command

OVERALL: dict[Overall | None, str] = {
    "worse": "Taken together, the tasks got worse beyond chance.",
    "better": "Taken together, the tasks got better beyond chance.",
    "within chance": "Taken together, the tasks changed no more than chance allows.",
    None: "The tasks are not tested together until both runs are finished.",
}

_READ_FAILURES = 50  # of one task in one run
_ENOUGH_POWER = 0.75
_FINDING_CHARS = 400

_Found = list[tuple[Trial, list[Finding]]]


class Side(NamedTuple):
    """The baseline or the candidate."""

    run: Run
    model: str


class TaskChange(Struct, kw_only=True):
    task: str
    worse: bool
    baseline: tuple[int, int]  # its passes, and its graded trials
    candidate: tuple[int, int]
    finding: str | None = None  # the one whose rate rose most, or for a better task the one whose rate fell most
    in_both: bool = False  # both runs have that finding
    show: str | None = None  # the command that opens a trial with it

    @property
    def fall(self) -> float:
        return self.baseline[0] / self.baseline[1] - self.candidate[0] / self.candidate[1]

    def lines(self) -> Iterator[str]:
        yield f"{self.baseline[0]}/{self.baseline[1]} → {self.candidate[0]}/{self.candidate[1]}"
        if self.finding:
            label = "New" if self.worse else "Gone"
            if self.in_both:
                label = "More often" if self.worse else "Less often"
            clipped = self.finding[:_FINDING_CHARS] + ("…" if len(self.finding) > _FINDING_CHARS else "")
            yield f"{label}: {' '.join(clipped.splitlines())}"
        if self.show:
            yield self.show


def explain(changes: Changes, baseline: Side, candidate: Side) -> list[TaskChange]:
    """The worse tasks, and then the better ones."""
    named = [*changes.worse, *changes.better]
    if not named:
        return []
    failures_before, failures_after = _failures(baseline, named), _failures(candidate, named)
    explained = []
    for task in named:
        before, after = changes.pairs[task]
        change = TaskChange(
            task=task,
            worse=task in changes.worse,
            baseline=(before.passed, before.trials),
            candidate=(after.passed, after.trials),
        )
        was, now = _findings(baseline.run, failures_before[task]), _findings(candidate.run, failures_after[task])
        if change.worse:
            _add_finding(change, candidate, now, _rates(now, after), _rates(was, before))
        else:
            _add_finding(change, baseline, was, _rates(was, before), _rates(now, after))
        explained.append(change)
    return explained


def power_warning(changes: Changes) -> str:
    """Empty when the repeats are enough."""
    if not changes.pairs or changes.power >= _ENOUGH_POWER:
        return ""
    stops_early = any(pair.stops_early for pair in changes.pairs.values())
    advice = "Run every repeat, without adaptive or stop_at_first_failure." if stops_early else "Run more repeats."
    if not changes.could_fall:
        return f"There are too few repeats to tell any fall from chance. {advice}"
    high, low = EXAMPLE_FALL
    chance = f"only about {changes.power:.0%} of the time" if changes.power >= 0.01 else "almost never"
    return (
        "There are too few repeats to be sure of finding one broken task: "
        f"a fall from {high:.0%} to {low:.0%} would be named {chance}. {advice}"
    )


def _failures(side: Side, tasks: Collection[str]) -> dict[str, list[Trial]]:
    failures: dict[str, list[Trial]] = {task: [] for task in tasks}
    for trial in side.run.trials():
        if trial.status == "fail" and trial.model == side.model and trial.task in failures:
            failures[trial.task].append(trial)
    return failures


def _findings(run: Run, failures: list[Trial]) -> _Found:
    found = []
    for trial in sorted(failures, key=lambda trial: trial.repeat)[:_READ_FAILURES]:
        with suppress(DamagedRecord):  # the counts stand without it
            found.append((trial, run.detail(trial).findings))
    return found


def _keys(finding: Finding) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What went wrong, and the same with its row and values, which may differ in every trial."""
    fault = finding.kind, finding.table, finding.field, finding.check
    return fault, (*fault, finding.place, finding.text)


def _rates(found: _Found, counts: Counts) -> dict[tuple[str, ...], float]:
    """The share of all the task's trials that have each key."""
    trials = Counter(key for _, findings in found for key in {key for finding in findings for key in _keys(finding)})
    return {key: number / len(found) * counts.failed / counts.trials for key, number in trials.items()}


def _add_finding(
    change: TaskChange,
    side: Side,
    found: _Found,
    own: dict[tuple[str, ...], float],
    other: dict[tuple[str, ...], float],
) -> None:
    """`side` is the one that fails more. A trial from another harness may have no findings."""
    if not found:
        return
    trial = found[0][0]
    if examples := [(each, finding) for each, findings in found for finding in findings]:
        trial, finding = max(examples, key=lambda pair: [own[key] - other.get(key, 0) for key in _keys(pair[1])])
        fault, exact = _keys(finding)
        values_vary = own[exact] < own[fault] / 2  # so that another value is nothing new
        change.finding, change.in_both = str(finding), (fault if values_vary else exact) in other
    change.show = show_command(side.run.path, trial)
