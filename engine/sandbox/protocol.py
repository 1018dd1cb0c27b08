"""What every kind of backend offers: a template per task, and from it a sandbox per trial."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any, Protocol

import orjson
from msgspec import Struct

from engine.errors import ToolError, suggest
from engine.files.documents import is_deeper_than
from engine.grading.expectation import Invariant, Schema
from engine.records.transcript import Effect, Row, ToolCall, ToolSpec
from engine.records.trial import Finding
from engine.records.values import clean
from engine.sandbox.guidance import PinParts

MAX_ARGUMENT_CHARS = 1_000_000
MAX_ARGUMENT_DEPTH = 64
MAX_RESULT_CHARS = 200_000
NO_CALL = 0
"""The call number of an effect that no call made: an agent's own tool did, or a background job."""
DEFINITION = "(definition)"
"""The field of an effect which says that a table was made, altered or dropped."""
REFERENCE_SQL = "reference_sql"
"""The tool with which a reference solution writes to a backend that has no others. No agent is offered it."""


class ToolResult(Struct, frozen=True, gc=False):
    """What the agent reads: JSON text, and whether the call failed."""

    text: str
    error: bool = False

    @classmethod
    def failure(cls, message: str) -> "ToolResult":
        return cls(orjson.dumps({"error": clean(message)}).decode(), error=True)


def unknown_tool(name: str, known: Iterable[str]) -> ToolResult:
    return ToolResult.failure(f'There is no tool "{name[:80]}". {suggest(name[:80], known)}')


class State(Protocol):
    """The rows at one moment, for a check to read."""

    def get(self, table: str, key: Any, /) -> Row: ...
    def find(self, table: str, /, **where: Any) -> list[Row]: ...


class Sandbox(ABC):
    """One trial's world. Calls take turns, and one that is repeated under the same key applies once."""

    address: str | None = None
    """The URL of its database, if agents may write there with tools of their own."""

    def __init__(self, tools: Mapping[str, ToolSpec]) -> None:
        self.tools = tools
        self.effects: list[Effect] = []
        self.ran: set[int] = set()  # the numbers of the calls that reached a tool
        self._answered: dict[tuple[str | int, str, str], ToolResult] = {}
        self._turn = asyncio.Lock()  # anyio's costs several times as much, on every call

    async def call(self, call: ToolCall, key: str | None = None) -> ToolResult:
        """Run a call. With no key, only the very same call, by number, counts as a repeat."""
        identity = (call.number if key is None else key, call.name, call.arguments)
        async with self._turn:
            if identity in self._answered:
                return self._answered[identity]
            if call.name not in self.tools:
                return unknown_tool(call.name, self.tools)
            try:
                arguments = parse_arguments(call.arguments)
                self.ran.add(call.number)
                result = await self._run(call.name, arguments, call.number)
            except ToolError as refusal:
                return ToolResult.failure(str(refusal))
            if len(result.text) > MAX_RESULT_CHARS:
                notice = f"\n[cut: the result has {len(result.text):,} characters; the limit is {MAX_RESULT_CHARS:,}]"
                result = ToolResult(result.text[:MAX_RESULT_CHARS] + notice, result.error)
            if not result.error:
                self._answered[identity] = result
            return result

    @abstractmethod
    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        """Run a known tool, and add what it changed to `effects`. Any exception but ToolError is a trial error."""

    async def read_state(self) -> None:  # noqa: B027
        """Add to `effects` whatever has changed since the last call. This comes before anything judges the state."""

    async def restore(self, effects: Sequence[Effect]) -> bool:
        """Take on the state that a stored trial left. False means that making its calls again gives that state."""
        return False

    async def start_over(self) -> None:
        """Undo everything, and keep the `address`. Only a sandbox that has one is asked to."""
        raise NotImplementedError

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        """The invariants that the present state breaks."""
        if invariants:
            raise NotImplementedError("This kind of backend can't check invariants.")
        return []

    def states(self) -> AbstractContextManager[tuple[State, State]]:
        """Copies of the first state and the present one."""
        raise NotImplementedError("This kind of backend can't show its state to a Python check.")

    @abstractmethod
    async def close(self) -> None: ...


class Template(Protocol):
    """A backend's data with one task's rows on top."""

    async def open(self, seed: int) -> Sandbox: ...


class Backend(Hashable, Protocol):
    """A domain's system: its data, tools and policy."""

    name: str
    instructions: tuple[str, ...]  # system messages, the policy among them
    tools: Mapping[str, ToolSpec]
    schema: Schema
    ignore: frozenset[str]
    invariants: Sequence[Invariant]
    detours: str  # "note" or "fail", for the tasks that don't say
    digest: str  # of all that an agent can meet; not of `ignore`, `invariants` and `detours`
    max_open: int | None  # a cap on its trials in flight, over all workers, which the queue keeps
    in_memory: bool  # so that a trial can have a second sandbox for a moment, outside that cap

    def template(self, rows: Mapping[str, Sequence[Row]]) -> Template: ...

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments as its tool takes them, if it does."""


def shares_database(backend: Backend) -> bool:
    """Its agents may write with tools of their own, whose calls the engine never sees. Few kinds have the setting."""
    return getattr(backend, "share_database", False)


def in_utc(moment: datetime) -> datetime:
    """A time with no zone is taken as UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def time_statement(now: datetime) -> str:
    """How a backend's instructions tell the agent the time."""
    return f"It is now {now:%A, %Y-%m-%d %H:%M} UTC."


def parts_of(backend: Backend) -> PinParts | None:
    """Only a backend that is read from a folder can tell its guidance from its system."""
    return getattr(backend, "parts", None)


def parse_arguments(arguments: str) -> dict[str, Any]:
    if len(arguments) > MAX_ARGUMENT_CHARS:
        raise ToolError(f"The arguments are longer than {MAX_ARGUMENT_CHARS:,} characters.")
    try:
        parsed = orjson.loads(arguments.strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise ToolError("The arguments must be a JSON object.")
    brackets = arguments.count("[") + arguments.count("{")  # much quicker to count than levels
    if brackets > MAX_ARGUMENT_DEPTH and is_deeper_than(parsed, MAX_ARGUMENT_DEPTH):
        raise ToolError(f"The arguments are nested more than {MAX_ARGUMENT_DEPTH} levels deep.")
    return parsed
