"""The unit of work that the queue admits, and what comes of it."""

from typing import Literal

from msgspec import Struct

from engine.records.replies import SavedReply
from engine.records.symptoms import symptom_of
from engine.records.trial import NO_SANDBOX, Detail, Slot, Trial


class Job(Struct, array_like=True, gc=False):
    model: str
    task: str
    repeat: int
    attempt: int = 1
    estimate: float = 0.0  # of its cost in USD, under a budget
    stored: tuple[Trial, Detail] | None = None  # a conversation that only needs grading
    replies: list[SavedReply] | None = None  # that it goes on from
    paid: float = 0.0  # for such replies, before this command began

    @property
    def slot(self) -> Slot:
        return self.model, self.task, self.repeat


class JobResult(Struct, array_like=True, gc=False):
    slot: Slot
    status: Literal["pass", "fail", "error", "stopped", "withdrawn"]  # the last two leave no record
    usd: float = 0.0  # as far as it is known, in all roles
    reason: str = ""
    symptom: str = ""  # of a broken set-up
    unmetered: bool = False  # the agent's calls reported no usage at all
    backend: str = ""
    no_sandbox: bool = False  # it is an error because the backend could not be opened
    billed: float = 0.0  # while it ran, with the calls that no trial counts, such as streams that were cut


def result_of(trial: Trial, earlier: Trial | None = None) -> JobResult:
    """`earlier` is the revision that was graded again, whose cost is no part of this job's."""
    usd = trial.known_usd - earlier.known_usd if earlier else trial.known_usd
    unmetered = earlier is None and trial.agent.usd is None and not trial.agent.tokens
    slot, no_sandbox = (trial.model, trial.task, trial.repeat), NO_SANDBOX in trial.flags
    return JobResult(slot, trial.status, usd, trial.error, symptom_of(trial), unmetered, trial.domain, no_sandbox)
