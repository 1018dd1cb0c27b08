"""What was said and done in a trial."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, json

from engine.records.markup import without_call_markup, without_marker

Row = dict[str, Any]
"""A row of a table: column name to value."""

DONE = "<DONE>"
"""An agent message that ends with this ends the conversation."""


class ToolSpec(Struct, frozen=True, omit_defaults=True):
    """A tool as an agent meets it."""

    name: str
    description: str
    parameters: dict[str, Any]
    writes: bool = False
    irreversible: bool = False
    ends: bool = False  # calling it ends the conversation, and no call of that batch runs


class Prompt(Struct, frozen=True, eq=False, weakref=True):
    """The part of a request that every trial repeats. Compared by identity, so that its encodings can be cached."""

    system: tuple[str, ...]
    tools: tuple[ToolSpec, ...] = ()


class ToolCall(Struct, gc=False):
    name: str
    arguments: str  # exactly as the agent wrote them, so not always valid JSON
    number: int = 0  # from 1 within the trial, given by the episode: providers' own ids can repeat


class Message(Struct, omit_defaults=True, gc=False):
    """One entry of a transcript. A guard speaks to the agent as a user would, but the user never sees it."""

    role: Literal["user", "assistant", "tool", "guard"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call: int = 0  # tool: the number of the call that this answers
    error: bool = False  # tool: the agent was told that the call failed
    skipped: bool = False  # tool: the sandbox did not run it, because of a fault, a guard or a repeated key
    rollback: bool = False  # guard: the sandbox was replaced by a clean clone
    sent_at: int = 0  # assistant: if it had to wait for its turn, how many messages there were when it was sent
    result: str = ""  # on disk only: a long tool result or request is stored once in `results/`, and this is its id


class ReplyUsage(Struct, array_like=True, frozen=True, gc=False):
    """What one reply of a model took. The tokens are None if the provider did not count them."""

    input: int | None  # cached tokens included
    output: int | None  # reasoning included
    ms: int  # of the attempt that succeeded, without queues or back-off


class ModelCall(Struct, omit_defaults=True, gc=False):
    """An agent's own call to its model. It is for reading: the user does not hear it, and no check grades it."""

    after: int  # how many messages there were when it was answered
    results: list[str] = []  # of the agent's own tools, which the request brought to the model
    text: str = ""
    calls: list[str] = []  # the tools that the model asked for, each as its name and its arguments
    problem: str = ""  # why the reply is not complete
    reasoning: str = ""
    usage: ReplyUsage | None = None


class Result(Struct, gc=False):
    """A long tool result or request, which many trials may share. Its id is the hash of its text."""

    id: str
    text: str


class Effect(Struct, omit_defaults=True, gc=False):
    """What one call did to one row. Values are JSON: see `engine.records.values`."""

    table: str
    op: Literal["insert", "update", "delete"]
    key: Row
    row: Row  # the whole row afterwards; for a delete, the row that was removed. A null column may be left out
    was: Row = {}  # update: the former value of each column that changed
    call: int = 0  # 0 where only the states before and after are known

    @property
    def place(self) -> str:
        return row_place(self.table, self.key)

    def __str__(self) -> str:
        changes = ", ".join(f"{name}: {_json(was)} → {_json(self.row.get(name))}" for name, was in self.was.items())
        return f"{self.op} {self.table}[{', '.join(map(str, self.key.values()))}] {changes or _json(self.row)}"


def row_place(table: str, key: Row) -> str:
    """Such as `tickets[T-104]`."""
    return f"{table}[{', '.join(map(str, key.values()))}]" if key else table


def _json(value: object) -> str:
    return json.encode(value).decode()


def exchanges(messages: Iterable[Message]) -> Iterator[tuple[ToolCall, Message]]:
    """Each answered call with its result, in the order answered."""
    calls: dict[int, ToolCall] = {}
    for message in messages:
        for call in message.calls:
            calls[call.number] = call
        if message.role == "tool" and message.call in calls:
            yield calls[message.call], message


def earlier_call_id(number: int) -> str:
    """For a call in a task's history, whose number is below 0. Some chat templates insist on nine characters."""
    return f"past{-number:05}"


def without_user_calls(messages: Sequence[Message]) -> list[Message]:
    """The conversation as the agent knows it."""
    hidden = {call.number for message in messages if message.role == "user" for call in message.calls}
    return [m for m in messages if m.call not in hidden and not (m.role == "user" and m.calls)]


def agent_words(messages: Iterable[Message]) -> list[str]:
    """The text of each message that the agent spoke. Findings count messages by their place here, from 1."""
    return [message.text for message in messages if message.role == "assistant" and message.text]


def spoken(messages: Iterable[Message]) -> list[Message]:
    """The conversation as the user knows it: no tool traffic, no guards and no end marker."""
    return [
        Message(message.role, text)
        for message in messages
        if message.role in ("user", "assistant") and (text := without_marker(without_call_markup(message.text), DONE))
    ]
