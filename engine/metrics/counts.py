"""A task's passes and failures, with the rule by which its repeats were taken. An exact test needs both."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from math import lgamma
from typing import NamedTuple

from engine.records.run import Run
from engine.records.trial import Status

Statuses = dict[int, Status]
"""One model's trials of one task, by repeat."""


class Design(NamedTuple):
    """A task gets its `first` repeats whatever happens. It gets more, up to the `most`, only while all have passed."""

    first: int
    most: int

    @property
    def stops_early(self) -> bool:
        return self.first < self.most

    def limited(self, most: int) -> "Design":
        return Design(min(self.first, most), min(self.most, most))


class Counts(NamedTuple):
    passed: int
    failed: int
    design: Design
    finished: bool = True

    @property
    def trials(self) -> int:
        return self.passed + self.failed


def read_statuses(run: Run) -> dict[str, dict[str, Statuses]]:
    """By model and task."""
    statuses: dict[str, dict[str, Statuses]] = {model: defaultdict(dict) for model in run.active_models}
    for trial in run.trials():
        statuses[trial.model][trial.task][trial.repeat] = trial.status
    return statuses


def count(statuses: Mapping[int, Status], design: Design) -> Counts:
    """The graded repeats that the design asks for, up to the first that has no record. Errors are left out.

    Later repeats may have a record only because they were short, and short trials pass more often.
    """
    passed = failed = errors = 0
    for repeat in range(design.most):
        if failed and passed + failed >= design.first:
            break
        if repeat not in statuses:
            return Counts(passed, failed, design.limited(passed + failed), finished=False)
        passed += statuses[repeat] == "pass"
        failed += statuses[repeat] == "fail"
        errors += statuses[repeat] == "error"
    return Counts(passed, failed, design.limited(design.most - errors))


@lru_cache(maxsize=256)
def outcomes(design: Design) -> dict[tuple[int, int], float]:
    """Each (passed, failed) that the design can end on, with the log of the number of sequences that lead there."""
    first, most = design
    in_first_repeats = {
        (first - failed, failed): lgamma(first + 1) - lgamma(failed + 1) - lgamma(first - failed + 1)
        for failed in range(1, first + 1)
    }
    later = {(passed, 1): 0.0 for passed in range(first, most)}
    return {(most, 0): 0.0} | later | in_first_repeats
