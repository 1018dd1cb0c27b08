"""One stable address, for a hosted agent that can be given only one."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio
from msgspec.structs import replace

from engine.errors import ModelStopped
from engine.records.transcript import DONE, ToolSpec
from engine.sandbox.protocol import ToolResult
from engine.serve.line import REPORT_USAGE, SAY, Line, as_json, open_line
from engine.trial.episode import Episode

POLL_SECONDS = 20.0
TICKET = "statecheck_trial"
BEGIN = ToolSpec(
    "statecheck_begin",
    f"Begin the next trial. Gives its instructions, the user's request, and the {TICKET} that every other tool needs. "
    'If the status is "waiting", call this again. If it is "finished", stop.',
    {"type": "object", "properties": {}},
)


@dataclass
class _Offer:
    line: Line
    ticket: str = field(default_factory=lambda: secrets.token_hex(6))  # short, because a model has to copy it
    begun: anyio.Event = field(default_factory=anyio.Event)
    left: anyio.Event = field(default_factory=anyio.Event)


class ConnectorDesk:
    """Every call names its trial, so that a late one can't land in the next."""

    def __init__(self, url: str, tools: Sequence[ToolSpec], wait_seconds: float) -> None:
        self._url, self._wait_seconds = url, wait_seconds
        self._tools: Sequence[ToolSpec] = (*tools, SAY, REPORT_USAGE)  # of the latest trial
        self._offer: _Offer | None = None
        self._news = anyio.Event()
        self._one_at_a_time = anyio.Lock()
        self._finished = False

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return (BEGIN, *map(_ticketed, self._tools))

    async def agent(self, episode: Episode) -> None:
        async with open_line(episode) as line:
            offer = _Offer(line)
            with line.conversation.clock:
                await self._one_at_a_time.acquire()
            try:
                await self._hand_over(offer)
                await offer.left.wait()  # meanwhile it may report its usage
            finally:
                self._offer = None
                self._one_at_a_time.release()

    async def _hand_over(self, offer: _Offer) -> None:
        self._offer, self._tools = offer, offer.line.tools
        self._news.set()
        with offer.line.conversation.clock, anyio.move_on_after(self._wait_seconds):
            await offer.begun.wait()
        if not offer.begun.is_set():
            raise ModelStopped(f"no agent called {BEGIN.name} at {self._url} in {self._wait_seconds:g} s.")

    def finish(self) -> None:
        self._finished = True
        self._news.set()

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name == BEGIN.name:
            return await self._begin()
        if not (offer := self._offer) or arguments.get(TICKET) != offer.ticket:
            return ToolResult.failure(f"{TICKET} names no trial under way. Give the one from {BEGIN.name}.")
        return await offer.line.call(name, {key: value for key, value in arguments.items() if key != TICKET})

    async def _begin(self) -> ToolResult:
        with anyio.move_on_after(POLL_SECONDS):
            while not self._finished:
                if (offer := self._offer) and offer.line.episode.over:
                    offer.left.set()
                elif offer and offer.line.used:
                    return ToolResult.failure(f"A trial is under way. End it first, by saying {DONE}.")
                elif offer:  # perhaps for the second time, if the first answer was lost
                    offer.begun.set()
                    return ToolResult(as_json({"status": "begun", TICKET: offer.ticket, **offer.line.briefing}))
                if self._news.is_set():
                    self._news = anyio.Event()
                await self._news.wait()
        return ToolResult(as_json({"status": "finished" if self._finished else "waiting"}))


def _ticketed(tool: ToolSpec) -> ToolSpec:
    schema = tool.parameters
    properties = {TICKET: {"type": "string", "description": f"From {BEGIN.name}."}, **schema.get("properties", {})}
    return replace(
        tool, parameters=schema | {"properties": properties, "required": [TICKET, *schema.get("required", ())]}
    )
