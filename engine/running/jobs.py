"""The unit of work that the queue admits, and what comes of it."""

from typing import Literal

from msgspec import Struct

from engine.records.run import Slot
from engine.records.symptoms import symptom_of
from engine.records.trial import Detail, Trial


class Job(Struct, array_like=True, gc=False):
    model: str
    task: str
    repeat: int
    attempt: int = 1
    estimate: float = 0.0  # of its cost in USD, under a budget
    stored: tuple[Trial, Detail] | None = None  # a conversation that only needs grading

    @property
    def slot(self) -> Slot:
        return self.model, self.task, self.repeat


class JobResult(Struct, array_like=True, gc=False):
    slot: Slot
    status: Literal["pass", "fail", "error", "stopped", "withdrawn"]  # the last two leave no record
    usd: float | None = 0.0  # in all roles; None if the agent's calls reported no usage at all
    reason: str = ""
    symptom: str = ""  # of a broken set-up


def result_of(trial: Trial, earlier: Trial | None = None) -> JobResult:
    """`earlier` is the revision that was graded again, whose cost is no part of this job's."""
    usd: float | None = trial.known_usd
    if earlier:
        usd = trial.known_usd - earlier.known_usd
    elif trial.agent.usd is None and not trial.agent.tokens:
        usd = None
    return JobResult((trial.model, trial.task, trial.repeat), trial.status, usd, trial.error, symptom_of(trial))
