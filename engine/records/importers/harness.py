"""What every harness's rows are read into."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct

from engine.records.manifest import MAX_REPEATS, TaskPin
from engine.records.markup import without_reasoning
from engine.records.spend import Spend
from engine.records.transcript import Message, ToolCall
from engine.records.trial import Finding, Status

Repeat = Annotated[int, Meta(ge=0, lt=MAX_REPEATS)]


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
    judge: Spend | None = None


class Harness(Struct, frozen=True):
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

    def agent(self, text: str, calls: list[tuple[str, str, str]]) -> None:
        """Each call is its id, the tool's name and the arguments."""
        numbered = list(enumerate(calls, self._calls + 1))
        if calls:
            self._calls += len(calls)
            self._unanswered = [(call_id, number) for number, (call_id, _, _) in numbered]
        made = tuple(ToolCall(name, arguments, number) for number, (_, name, arguments) in numbered)
        if (said := without_reasoning(text)) or made:
            self.messages.append(Message("assistant", said, made))

    def result(self, call_id: str, text: str, *, error: bool) -> None:
        """Ids can repeat, so this answers the first of the latest calls that has the id and no answer yet."""
        number = next((number for known, number in self._unanswered if known == call_id), 0)
        if number:
            self._unanswered.remove((call_id, number))
        self.messages.append(Message("tool", text, call=number, error=error))
