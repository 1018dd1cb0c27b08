"""The two records of a trial: a slim one for counting, and a full one for reading."""

from typing import Any, Literal

from msgspec import Struct

from engine.records.spend import Spend
from engine.records.transcript import Effect, Message, ModelCall, ReplyUsage, Row, row_place

FORMAT = 3
"""The version of every stored shape in this package. Each only adds to those before it, which are read as they are.

It must rise with any field that an earlier release would be wrong to pass over, so that it refuses the run.
"""

Slot = tuple[str, str, int]
"""A trial's key: model, task and repeat."""

Status = Literal["pass", "fail", "error"]
Signature = Literal["tool_usage", "no_action", "incomplete_resolution", "wrong_update"]
FindingKind = Literal[
    "wrong", "extra", "missing", "invariant", "payload", "response", "rubric", "conduct", "check", "claim"
]
DEFECTS: tuple[FindingKind, ...] = ("wrong", "extra", "missing")

NORMAL_ENDINGS = frozenset({"done", "user_done"})
CUT_SHORT = {
    "agent_crash": "crash",
    "turn_limit": "limit",
    "step_limit": "limit",
    "time_limit": "limit",
    "error_limit": "limit",
    "cost_limit": "limit",
    "context_overflow": "overflow",
    "length": "cap",
    "empty_reply": "empty",
    "refusal": "refused",
    "content_filter": "refused",
}
"""Each such ending, and the word that reports group it under. The others are end_tool, error and unknown."""

NO_SANDBOX = "no_sandbox"
"""Flags a trial that is an error because its backend could not be opened."""


class Finding(Struct, omit_defaults=True):
    """One reason why a trial failed."""

    kind: FindingKind
    text: str  # reads on from the place: `is "solved", must be "hold"`
    table: str = ""
    key: Row = {}
    field: str = ""
    actual: Any = None
    expected: Any = None
    call: int = 0  # the call responsible, if any
    tool: str = ""
    check: str = ""  # the name of the check, or the statement or rubric; for a claim, its kind
    message: int = 0  # the message responsible, if any, counted among those that the agent spoke

    @property
    def place(self) -> str:
        """Such as `tickets[T-104].status`. Empty for a finding about what was said."""
        return row_place(self.table, self.key) + (f".{self.field}" if self.field else "")

    @property
    def cause(self) -> str:
        if self.call:
            return f"call {self.call}, {self.tool}"
        return f"message {self.message}" if self.message else ""

    def __str__(self) -> str:
        return "   ".join(filter(None, (f"{self.kind:<7}", self.place, self.text, self.cause and f"({self.cause})")))


class Verdict(Struct):
    """A trial passes exactly when there are no findings."""

    findings: list[Finding]
    silent: bool = False
    signature: Signature | None = None

    @property
    def kinds(self) -> tuple[FindingKind, ...]:
        return tuple(sorted({finding.kind for finding in self.findings}))

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(sorted({f"{f.table}.{f.field}" for f in self.findings if f.kind == "wrong"}))


class Trial(Struct, kw_only=True, omit_defaults=True, gc=False):
    """The slim record. Of those for one (model, task, repeat), the highest (attempt, revision) counts.

    None means unknown: an imported run lacks whatever its source did.
    """

    format: int
    model: str
    task: str
    repeat: int  # from 0
    attempt: int  # from 1; rises when an errored trial is run again
    revision: int  # from 0; rises when the same conversation is graded again
    status: Status
    domain: str
    family: str
    ending: str
    silent: bool | None  # False for a pass or an error
    signature: Signature | None
    kinds: tuple[FindingKind, ...] | None  # the distinct kinds of its findings, sorted
    turns: int | None  # messages from the user
    tool_calls: int | None
    seconds: float | None  # the agent's working time, without queues, back-off or the user
    finished: float | None  # Unix time
    grader: int  # the version of the grading rules; 0 for another harness's verdict
    agent: Spend
    user: Spend | None = None
    judge: Spend | None = None
    approver: Spend | None = None
    fields: tuple[str, ...] = ()  # each `table.column` with a wrong value
    served: tuple[str, ...] = ()  # who answered the agent's calls, as `model` or `model via provider`
    flags: tuple[str, ...] = ()  # what a reader should know besides the verdict, such as unjudged or detour
    claims: tuple[str, ...] | None = None  # the kinds of faulty claim that the judge found; None if it was not asked
    counts: dict[str, int] = {}  # faults met, and what guards did: faults, retries, read_backs, rollbacks, approvals
    error: str = ""  # one line; the detail has the traceback
    gradable: bool = False  # an error in grading alone: the stored conversation is graded again, not rerun
    detail: tuple[int, int, int] | None = None  # offset, size and CRC-32 of its line in `details/<log>.jsonl`
    log: str = ""

    @property
    def label(self) -> str:
        return f"{self.task}   {self.model} #{self.repeat}"

    @property
    def crashed(self) -> bool:
        """Whether the agent did, during its conversation or after it."""
        return self.ending == "agent_crash" or "late_crash" in self.flags

    @property
    def left_unanswered(self) -> bool:
        """It failed with nothing done wrongly, after a question that the scripted user had no answer to."""
        asked = self.status == "fail" and "unanswered_question" in self.flags
        return asked and {"wrong", "extra"}.isdisjoint(self.kinds or ())

    @property
    def known_usd(self) -> float:
        """In all roles."""
        return sum(spend.usd or 0.0 for spend in (self.agent, self.user, self.judge, self.approver) if spend)

    @property
    def conversed(self) -> bool:
        """Its conversation ran to an end, so it is a result: graded, or waiting only to be."""
        return self.status != "error" or self.gradable


class Detail(Struct, kw_only=True, omit_defaults=True):
    """The full record: everything needed to explain a verdict, or to grade the trial again."""

    format: int
    model: str
    task: str
    repeat: int
    attempt: int
    revision: int
    prompt: str  # names `prompts/<prompt>.json`: the system prompt and tools. Empty when unknown
    history: list[Message] = []  # the task's earlier turns, which are not the agent's work
    messages: list[Message]
    effects: list[Effect]  # call by call, ignored fields included
    packed_effects: bytes = b""  # on disk only: very many effects are stored here instead, compressed
    findings: list[Finding]
    violations: list[Finding] = []  # found in the sandbox before it closed, such as broken invariants
    answers: dict[str, bool] = {}  # the judge's answer to each rubric
    reasons: dict[str, str] = {}  # and its reason for each
    claims: list[Finding] | None = None  # the faulty claims that it found; None if it has not been asked
    judge: str = ""  # a hash of that judge's pin
    notes: list[Finding] = []  # what did not fail the trial, such as a write that was undone
    slips: list[str] = []  # the mistakes that a simulated model was seeded to make
    model_calls: list[ModelCall] = []  # those that an agent made through its model address
    # These three are for reading. They stand apart from `messages`, so that no user, check, judge or export gets them.
    reasoning: dict[int, str] = {}  # behind each reply of the agent, by the number of messages before that reply
    usage: dict[int, ReplyUsage] = {}  # likewise. A reply that was cut short may have left no message
    call_ms: list[int | None] = []  # each tool call's time, rounded down, from call 1 on; None if it reached no tool
    traceback: str = ""
