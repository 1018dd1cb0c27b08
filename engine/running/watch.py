"""Noticing that a model's trials keep going wrong, before they burn through the campaign."""

from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

from engine.errors import ProviderError
from engine.records.log import Log
from engine.records.run import Run
from engine.records.symptoms import SYMPTOMS, symptom_of
from engine.running.jobs import JobResult
from engine.terminal import Say
from engine.trial.records import next_revision, record_error

PILOT_TASKS = 3
_PILOT_ERRORS = 3
_PILOT_SYMPTOMS = 5
_ERRORS_IN_A_ROW = 25
_SYMPTOMS, _SYMPTOMS_ON_FEW_TASKS = 20, 100
_ACROSS_TASKS = 5


class Watch:
    """Until one trial is sound, a model runs one at a time, on the `pilots` first."""

    def __init__(self, pilots: Iterable[str] = (), tasks: int = 0, *, check_setup: bool = False) -> None:
        self.pilots = deque(pilots)
        self.broken_setup = ""  # why it is thought so
        self._tasks, self._check_setup = tasks, check_setup
        self._sound = 0  # graded trials with no symptom of a broken set-up
        self._symptoms: Counter[str] = Counter()
        self._tasks_with_symptoms: set[str] = set()
        self._errors_in_a_row = 0
        self._tasks_with_errors: set[str] = set()

    def count(self, task: str, result: JobResult) -> None:
        self.pilots.rotate(-1)
        if result.status == "error":
            self._errors_in_a_row += 1
            self._tasks_with_errors.add(task)
            return
        self._errors_in_a_row = 0
        self._tasks_with_errors.clear()
        if result.symptom and self._check_setup:
            self._symptoms[result.symptom] += 1
            self._tasks_with_symptoms.add(task)
        else:
            self._sound += 1
            self.pilots.clear()

    def reason_to_stop(self, latest: JobResult, waiting: int, in_flight: int) -> str:
        if latest.symptom and self._mostly_symptoms(in_flight):
            ((symptom, count),) = self._symptoms.most_common(1)
            what, cause = SYMPTOMS[symptom]
            self.broken_setup = f"it {what} in {count:,} of {self._symptoms.total() + self._sound:,} trials. {cause}."
            return (
                f"{self.broken_setup} Such trials are kept as errors, not scored: put that right, then resume. "
                "If the model really does this, set check_setup = false for it."
            )
        errors = self._errors_in_a_row
        never_worked = self.pilots and errors >= _PILOT_ERRORS
        broke = errors >= _ERRORS_IN_A_ROW and len(self._tasks_with_errors) >= _ACROSS_TASKS
        if waiting and (never_worked or broke):
            return f"{errors} trials in a row ended in an error: {latest.reason}"
        return ""

    def _mostly_symptoms(self, in_flight: int) -> bool:
        count = self._symptoms.total()
        if not self._sound:
            return count >= _PILOT_SYMPTOMS
        widespread = len(self._tasks_with_symptoms) >= min(_ACROSS_TASKS, self._tasks)
        # Such trials end early, so those still in flight are taken to be sound.
        return count >= (_SYMPTOMS if widespread else _SYMPTOMS_ON_FEW_TASKS) and count > self._sound + in_flight


def revise_as_errors(path: Path, broken: dict[str, str], say: Say) -> None:
    """Revise as errors the trials that each of these models lost to its set-up, so that a resume runs them again."""
    run = Run(path)
    lost = [trial for trial in run.trials() if trial.model in broken and symptom_of(trial) and run.is_whole(trial)]
    try:
        with Log(path) as log:
            for old in lost:
                trial, detail = next_revision(old, run.detail(old))
                record_error(trial, detail, ProviderError(f"The set-up looks broken: {broken[old.model]}"))
                log.trial(trial, detail)
    except OSError as error:
        say(f"Those trials still count as failures, because the run can't be written to: {error.strerror}.")
