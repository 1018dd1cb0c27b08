"""Telling a broken set-up from a weak model, and keeping the first from being scored.

A run of symptoms proves little, since a task's repeats run together and such trials finish first. So it only raises a
suspicion. The model then runs one trial at a time, on tasks drawn at random, and those trials decide.
"""

from collections import Counter, deque
from pathlib import Path

from engine.errors import ProviderError
from engine.records.log import Log
from engine.records.run import Run
from engine.records.symptoms import SYMPTOMS
from engine.running.jobs import JobResult
from engine.terminal import Say
from engine.trial.records import next_revision, record_error

_FIRST_WINDOW = 20  # recent trials, of which half raise a suspicion. It doubles after each false alarm
_BROKEN_AT, _SOUND_AT = 6, -3  # the lead of drawn trials with a symptom over those without


class SetupCheck:
    def __init__(self, run: Path) -> None:
        self._run = run.absolute()  # an agent or a tool may change directory
        self.suspicious = False
        self._recent: deque[JobResult] = deque()  # under suspicion, all since just before it arose
        self._window = _FIRST_WINDOW
        self._lead = 0  # among the drawn trials
        self._overall_lead = 0  # among all that are graded
        self._any_sound = False

    def recall(self, result: JobResult) -> None:
        self._overall_lead += 1 if result.symptom else -1

    def count(self, result: JobResult, *, drawn: bool) -> None:
        self.recall(result)
        self._recent.append(result)
        self._any_sound |= not result.symptom
        if not self.suspicious:
            if len(self._recent) > self._window:
                self._recent.popleft()
            if result.symptom:
                symptoms = sum(bool(each.symptom) for each in self._recent)
                self.suspicious = not self._any_sound or 2 * symptoms >= self._window
                self._lead = 1
        elif drawn:
            self._lead += 1 if result.symptom else -1
            if self._lead <= _SOUND_AT:
                self.suspicious, self._window = False, 2 * self._window
                self._recent.clear()

    def diagnosis(self, waiting: int) -> str:
        """Why the set-up is thought broken, if it is. No trial may be in flight, and `waiting` are left to run."""
        if not self.suspicious or self._overall_lead + waiting <= 0:  # symptoms can no longer be the most
            return ""
        symptoms = Counter(result.symptom for result in self._recent if result.symptom)
        if (self._lead if waiting else symptoms.total()) < _BROKEN_AT:
            return ""
        ((symptom, count),) = symptoms.most_common(1)
        what, cause = SYMPTOMS[symptom]
        return f"it {what} in {count:,} of its last {len(self._recent):,} trials. {cause}."

    def revise_as_errors(self, diagnosis: str, say: Say) -> None:
        """So that a resume runs them again. Passes are among them, since rerunning only failures would flatter."""
        run, slots = Run(self._run), {result.slot for result in self._recent}
        trials = [t for t in run.trials() if (t.model, t.task, t.repeat) in slots and run.is_whole(t)]
        try:
            with Log(self._run) as log:
                for old in trials:
                    trial, detail = next_revision(old, run.detail(old))
                    record_error(trial, detail, ProviderError(f"The set-up looks broken: {diagnosis}"))
                    log.trial(trial, detail)
        except OSError as error:
            say(f"Those trials are still scored, because the run can't be written to: {error.strerror}.")
