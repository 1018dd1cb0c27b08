"""What the engine knows of a check, whatever its kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from engine.errors import ToolError
from engine.records.transcript import Effect, Message, ToolCall
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend, Sandbox, parse_arguments


class Judge(Protocol):
    async def answer(self, rubric: str, evidence: "Evidence", *, show_calls: bool) -> tuple[bool, str]:
        """Yes or no, and the reason."""

    async def faulty_claims(self, evidence: "Evidence") -> list[Finding]: ...


@dataclass(frozen=True)
class MadeCall:
    """One of the agent's tool calls."""

    number: int
    tool: str
    arguments: dict[str, Any]  # as the tool read them; empty if they were not a JSON object
    result: str
    succeeded: bool  # the tool ran it with no error, or else it changed something all the same
    sent_at: int  # how much of the transcript there was when the agent sent it
    answered_at: int  # the place of its result


@dataclass(kw_only=True)
class Evidence:
    """What happened in one trial. A check may add to the fields from `answers` on, which are stored."""

    messages: Sequence[Message]
    effects: Sequence[Effect]
    history: Sequence[Message] = ()  # the task's earlier turns, which are not the agent's work
    ending: str = "done"
    backend: Backend | None = None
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
        answered_at = {message.call: n for n, message in enumerate(self.messages) if message.role == "tool"}
        wrote, calls = {effect.call for effect in self.effects}, []
        for place, message in enumerate(self.messages):
            for call in message.calls if message.role == "assistant" else ():
                answer = answered_at.get(call.number)
                result = Message("tool", skipped=True) if answer is None else self.messages[answer]
                made = MadeCall(
                    number=call.number,
                    tool=call.name,
                    arguments=self._arguments(call),
                    result=result.text,
                    succeeded=call.number in wrote or not (result.error or result.skipped),
                    sent_at=message.sent_at or place,
                    answered_at=answer or len(self.messages),
                )
                calls.append(made)
        return calls

    def _arguments(self, call: ToolCall) -> dict[str, Any]:
        try:
            arguments = parse_arguments(call.arguments)
        except ToolError:
            return {}
        return self.backend.as_read(call.name, arguments) if self.backend else arguments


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
