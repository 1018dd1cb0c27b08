"""An episode, for an agent whose calls come from outside this process."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from contextvars import copy_context
from typing import Any, Protocol, TypeVar

import anyio
import msgspec
from anyio.abc import TaskGroup

from engine.errors import InputError
from engine.models.settings import Price
from engine.records.transcript import DONE, ToolSpec
from engine.records.values import clean
from engine.sandbox.protocol import ToolResult
from engine.stalls import STALLS
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation
from engine.trial.episode import Episode
from engine.trial.supervisor import asked_for_its_stack

T = TypeVar("T")

RESERVED_PREFIX = "statecheck_"
SAY = ToolSpec(
    "statecheck_say",
    f"Send a message to the user, and get the reply. End your last message with {DONE}.",
    {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
)
REPORT_USAGE = ToolSpec(
    "statecheck_report_usage",
    "For the program that runs the model: add tokens spent, with input not counting the cached ones.",
    {
        "type": "object",
        "properties": {name: {"type": "integer", "minimum": 0} for name in ("input", "cached_input", "output")}
        | {"usd": {"type": "number", "minimum": 0}},
    },
)
_GONE = ToolResult.failure("This trial has ended.")


class _Said(msgspec.Struct, forbid_unknown_fields=True):
    message: str


class _Usage(msgspec.Struct, forbid_unknown_fields=True):
    input: int = 0
    cached_input: int = 0
    output: int = 0
    usd: float | None = None


class Toolset(Protocol):
    """What answers at one MCP address."""

    @property
    def tools(self) -> Sequence[ToolSpec]: ...

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult: ...


class RemoteEpisode:
    """Requests come on the server's tasks, but run in the trial's own, so that none can outlive the sandbox."""

    def __init__(self, conversation: Conversation, price: Price | None, group: TaskGroup) -> None:
        self.conversation, self.episode = conversation, Episode(conversation, price)
        self.tools = (*self.episode.tools, SAY, REPORT_USAGE)
        self.open = True
        self._group, self._steps_before = group, conversation.steps
        self._context = copy_context()  # by which the trial's supervisor knows its code
        self._now = STALLS.get().loop_time
        self._busy, self._heard = 0, self._now()

    @property
    def used(self) -> bool:
        return self.conversation.steps > self._steps_before

    @property
    def idle_seconds(self) -> float:
        return 0.0 if self._busy else self._now() - self._heard

    @property
    def briefing(self) -> dict[str, Any]:
        """All that an agent is told. The task's id is not in it, because a name can give the answer away."""
        episode = self.episode
        briefing = {"instructions": episode.instructions, "request": episode.request, "seed": episode.seed}
        optional = {
            "history": episode.history,
            "objection": episode.objection,
            "database_url": episode.database_url,
            "model_url": episode.model_url,
        }
        return briefing | {name: value for name, value in optional.items() if value}

    async def run(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """None if the trial ended first. If the work raises, that is the trial's error."""
        results: list[T] = []
        finished = anyio.Event()
        first = not self._busy  # the others wait for their turn

        async def in_trial() -> None:
            try:
                with asked_for_its_stack() if first else nullcontext():
                    results.append(await work())
            finally:
                self._busy, self._heard = self._busy - 1, self._now()
                finished.set()

        if self.open:
            self._busy += 1
            self._context.run(self._group.start_soon, in_trial)
            await finished.wait()
        return results[0] if results else None

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if not self.open:
            return _GONE
        try:
            if name == REPORT_USAGE.name:
                self.episode.report_usage(**msgspec.structs.asdict(msgspec.convert(arguments, _Usage)))
                return ToolResult("{}")
            text = msgspec.convert(arguments, _Said).message if name == SAY.name else as_json(arguments)
        except (ValueError, RecursionError) as error:
            return ToolResult.failure(f"The arguments can't be used: {error}")
        if name == SAY.name:
            return await self.run(lambda: self._say(text)) or _GONE
        return await self.call_tool(name, text)

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str | None, key: str | None = None
    ) -> ToolResult:
        """One of the backend's own tools."""
        return await self.run(lambda: self.episode.call_tool(name, arguments, key=key)) or _GONE

    async def say(self, text: str) -> str | None:
        return await self.run(lambda: self.episode.say(text))

    async def _say(self, text: str) -> ToolResult:
        return ToolResult(as_json({"reply": await self.episode.say(text), "over": self.episode.over}))


@asynccontextmanager
async def open_remote(conversation: Conversation, price: Price | None = None) -> AsyncIterator[RemoteEpisode]:
    """Leaving it refuses new calls, and waits for those under way, even if the agent has crashed."""
    crash = None
    async with anyio.create_task_group() as group:
        remote = RemoteEpisode(conversation, price, group)
        try:
            yield remote
        except Exception as error:
            crash = error
        finally:
            remote.open = False
    if crash:
        raise crash


def check_tool_names(cases: Iterable[Case]) -> None:
    for backend in {case.backend for case in cases}:
        if taken := [name for name in backend.tools if name.startswith(RESERVED_PREFIX)]:
            raise InputError(
                f'The backend "{backend.name}" has a tool "{taken[0]}", but over MCP the names that start with '
                f'"{RESERVED_PREFIX}" are reserved. Rename it.'
            )


def as_json(value: Any) -> str:
    """By the standard library, which takes all that a model can write: lone surrogates, huge numbers and NaN."""
    return clean(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
