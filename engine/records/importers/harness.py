"""What every harness's rows are read into."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from engine.records.manifest import MAX_REPEATS, TaskPin
from engine.records.markup import without_reasoning
from engine.records.spend import Spend
from engine.records.transcript import Effect, Message, ToolCall
from engine.records.trial import Finding, Status, Verdict

Repeat = Annotated[int, Meta(ge=0, lt=MAX_REPEATS)]
Tokens = Annotated[int, Meta(ge=0, le=10**12)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Call = tuple[str, str, str]
"""Its id, the tool's name and the arguments."""

REWARD_TOLERANCE = 1e-6
"""How near to 1 a reward must be for tau-bench and tau2-bench to count a pass."""


def unmetered() -> Spend:
    return Spend(None, None, unmetered=1)


class ImportedTrial(Struct, kw_only=True):
    task: str
    pin: TaskPin
    repeat: int | None  # None where the source doesn't number them
    status: Status
    ending: str
    messages: list[Message]
    findings: list[Finding] = []
    error: str = ""
    traceback: str = ""
    seconds: float | None = None
    agent: Spend
    user: Spend = field(default_factory=unmetered)
    judge: Spend | None = None
    answers: dict[str, bool] = {}  # the source's judge's, by rubric
    # A replay adds the rest.
    verdict: Verdict | None = None
    effects: list[Effect] = []
    flags: tuple[str, ...] = ()
    notes: list[Finding] = []


class Results(Struct, kw_only=True):
    """One source's file. Its trials are read as they are asked for."""

    source: str
    trials: Iterable[tuple[str, ImportedTrial]]  # each after its place, for a message to name
    model: str = ""  # the agent, if the source names it
    settings: dict[str, Any] = {}
    tasks: dict[str, Any] = {}  # those that the source lists, by our id, each as the source states it
    notes: list[str] = []


class Harness(Struct, frozen=True):
    """A format with one trial in each row."""

    name: str
    keys: frozenset[str]  # a row that has them all is one of its own
    read: Callable[[Any, str], ImportedTrial]  # from a row, and its place for a message to name


class TranscriptBuilder:
    """Builds messages, giving calls the numbers that a run knows them by."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._calls = 0
        self._unanswered: list[tuple[str, int]] = []

    def user(self, text: str) -> None:
        self.messages.append(Message("user", text))

    def user_calls(self, calls: list[Call]) -> None:
        self.messages.append(Message("user", calls=self._numbered(calls)))

    def agent(self, text: str, calls: list[Call]) -> None:
        made = self._numbered(calls)
        if (said := without_reasoning(text)) or made:
            self.messages.append(Message("assistant", said, made))

    def _numbered(self, calls: list[Call]) -> tuple[ToolCall, ...]:
        numbered = list(enumerate(calls, self._calls + 1))
        if calls:
            self._calls += len(calls)
            self._unanswered = [(call_id, number) for number, (call_id, _, _) in numbered]
        return tuple(ToolCall(name, arguments, number) for number, (_, name, arguments) in numbered)

    def result(self, call_id: str, text: str, *, error: bool) -> None:
        """Ids can repeat, so this answers the first of the latest calls that has the id and no answer yet."""
        number = next((number for known, number in self._unanswered if known == call_id), 0)
        if number:
            self._unanswered.remove((call_id, number))
        self.messages.append(Message("tool", text, call=number, error=error))
