"""What the engine knows of a check, whatever its kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import orjson

from engine.records.transcript import Effect, Message
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend, Sandbox


class Judge(Protocol):
    async def answer(self, rubric: str, evidence: "Evidence", *, show_calls: bool) -> tuple[bool, str]:
        """Yes or no, and the reason."""

    async def faulty_claims(self, evidence: "Evidence") -> list[Finding]: ...


@dataclass(frozen=True)
class MadeCall:
    """One of the agent's tool calls."""

    number: int
    tool: str
    arguments: dict[str, Any]  # empty if they were not a JSON object
    result: str
    succeeded: bool  # it was answered with no error, or else it changed something all the same
    sent_at: int  # the place in the transcript of the message that held it


@dataclass(kw_only=True)
class Evidence:
    """What happened in one trial. A check may add to the fields from `answers` on, which are stored."""

    messages: Sequence[Message]
    effects: Sequence[Effect]
    ending: str = "done"
    sandbox: Sandbox | None = None  # only for the checks that ask for it
    violations: Sequence[Finding] = ()  # what those checks found, once it is closed
    judge: Judge | None = None
    failed: bool = False  # an earlier check has a finding
    answers: dict[str, bool] = field(default_factory=dict)  # the judge's so far, which are not paid for again
    reasons: dict[str, str] = field(default_factory=dict)
    claims: list[Finding] | None = None
    flags: set[str] = field(default_factory=set)
    notes: list[Finding] = field(default_factory=list)

    @cached_property
    def tool_names(self) -> dict[int, str]:
        """By the number of the call."""
        return {call.number: call.name for message in self.messages for call in message.calls}

    @cached_property
    def calls(self) -> list[MadeCall]:
        results = {message.call: message for message in self.messages if message.role == "tool"}
        wrote, unanswered = {effect.call for effect in self.effects}, Message("tool", error=True)
        calls = []
        for place, message in enumerate(self.messages):
            for call in message.calls if message.role == "assistant" else ():
                result = results.get(call.number, unanswered)
                succeeded = not result.error or call.number in wrote
                calls.append(MadeCall(call.number, call.name, _parsed(call.arguments), result.text, succeeded, place))
        return calls


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        parsed = orjson.loads(arguments)
    except orjson.JSONDecodeError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


class Check(Protocol):
    needs_sandbox: bool = False
    """Such a check runs before the sandbox closes, and a regrade replays the trial's calls for it."""

    async def findings(self, evidence: Evidence) -> list[Finding]:
        """The reasons why the trial fails, if any."""

    def pin(self) -> Any:
        """Plain data that changes whenever the check does, so that a run asks for a regrade. None is left out."""

    def lint(self, backend: Backend) -> Iterable[str]:
        """What is wrong with the check itself."""
        return ()
