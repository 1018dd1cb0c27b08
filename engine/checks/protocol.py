"""What the engine knows of a check, whatever its kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from engine.records.transcript import Effect, Message
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend, Sandbox


class Judge(Protocol):
    async def ask(self, rubric: str, transcript: Sequence[Message]) -> bool: ...


@dataclass(kw_only=True)
class Evidence:
    """What happened in one trial."""

    messages: Sequence[Message]
    effects: Sequence[Effect]
    ending: str = "done"
    sandbox: Sandbox | None = None  # only for the checks that ask for it
    violations: Sequence[Finding] = ()  # what those checks found, once it is closed
    judge: Judge | None = None
    answers: dict[str, bool] = field(default_factory=dict)  # the judge's so far, which are not paid for again
    failed: bool = False  # an earlier check has a finding
    flags: set[str] = field(default_factory=set)  # doubts to record beside the verdict

    @cached_property
    def tool_names(self) -> dict[int, str]:
        """By the number of the call."""
        return {call.number: call.name for message in self.messages for call in message.calls}


class Check(Protocol):
    needs_sandbox: bool = False
    """Such a check runs before the sandbox closes, and a regrade replays the trial's calls for it."""

    async def findings(self, evidence: Evidence) -> list[Finding]:
        """The reasons why the trial fails, if any."""

    def pin(self) -> Any:
        """Plain data that changes whenever the check does, so that a run knows to ask for a regrade."""

    def lint(self, backend: Backend) -> Iterable[str]:
        """What is wrong with the check itself."""
        return ()
