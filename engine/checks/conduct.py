"""The agent made the calls that the task requires, in the order and with the consent that it requires.

Arguments are compared as the tool reads them, defaults included. Calls that are sent together are in no order.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import orjson
from msgspec import UNSET

from engine.checks.lint import bad_matches, repeated, unknown_tool_name
from engine.checks.protocol import Check, Evidence, MadeCall
from engine.errors import suggest
from engine.grading.expectation import Match
from engine.grading.values import demand, holds, show
from engine.records.transcript import Message, ToolCall, spoken
from engine.records.trial import Finding
from engine.records.values import storable
from engine.sandbox.protocol import Backend


@dataclass(frozen=True)
class CallPattern:
    """Calls of a tool that have these arguments, whatever their others."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    fails: bool = False  # the tool may refuse the call

    def __str__(self) -> str:
        wanted = ", ".join(f"{name} must {demand(value, {})}" for name, value in self.arguments.items())
        return f"{self.tool} ({wanted})" if wanted else self.tool

    def calls(self, evidence: Evidence) -> list[MadeCall]:
        return [call for call in evidence.calls if call.tool == self.tool and self._fits(call.arguments)]

    def _fits(self, given: dict[str, Any]) -> bool:
        return all(holds(given.get(name), wanted, {}) for name, wanted in self.arguments.items())

    def example(self) -> list[Message]:
        """One such call, and its result."""
        arguments = {name: _example(value) for name, value in self.arguments.items()}
        call = ToolCall(self.tool, orjson.dumps(storable(arguments)).decode(), 1)
        return [Message("assistant", calls=(call,)), Message("tool", call=1)]

    def lint(self, place: str, backend: Backend) -> Iterator[str]:
        if self.tool not in backend.tools:
            yield from unknown_tool_name(place, self.tool, backend)
            return
        yield from bad_matches(place, self.arguments)
        known = backend.tools[self.tool].parameters.get("properties", {})
        for name, value in self.arguments.items():
            if name not in known:
                yield f'{place} names an unknown argument "{name}" of {self.tool}. {suggest(name, known)}'
            elif (options := _options(known[name])) and not any(holds(option, value, {}) for option in options):
                yield f"{place} can match no call, because {name} is always one of {show(options)}."


def _example(value: Any) -> Any:
    if not isinstance(value, Match):
        return value
    stated = [*value.one_of, value.text, value.at_least, value.at_most, " ".join(value.contains) or None]
    if value.equals is not UNSET:
        return value.equals
    return next((each for each in stated if each is not None), None if value.null else "something")


def _options(schema: dict[str, Any]) -> list[Any]:
    """All the values that an argument can have, where its schema lists them."""
    parts = [part for part in schema.get("anyOf", [schema]) if part.get("type") != "null"]
    if not all("enum" in part for part in parts):
        return []
    return [*(option for part in parts for option in part["enum"]), None]


class ConductCheck(Check):
    key: str  # that names it in a task

    def __init__(self, *patterns: CallPattern) -> None:
        self.patterns = patterns

    def __str__(self) -> str:
        return f"{self.key}: {', '.join(map(str, self.patterns))}"

    @abstractmethod
    def faults(self, evidence: Evidence) -> Iterator[tuple[str, int]]:
        """What was wrong, with the number of the call at fault, or 0."""

    def breach(self) -> Sequence[Message]:
        """A transcript that it should fail, for `validate` to try."""
        return self.patterns[-1].example()

    async def findings(self, evidence: Evidence) -> list[Finding]:
        return [Finding("conduct", text, call=call, check=self.key) for text, call in self.faults(evidence)]

    def pin(self) -> Any:
        return self.key, [(pattern.tool, pattern.arguments, pattern.fails) for pattern in self.patterns]

    def lint(self, backend: Backend) -> Iterator[str]:
        for pattern in self.patterns:
            yield from pattern.lint(self.key, backend)
        yield from repeated(self.key, map(str, self.patterns))


class MustCall(ConductCheck):
    key = "must_call"

    def faults(self, evidence: Evidence) -> Iterator[tuple[str, int]]:
        (pattern,) = self.patterns
        calls = pattern.calls(evidence)
        if evidence.backend and evidence.backend.tools[pattern.tool].writes:  # a guard may have undone it
            rollback = max((n for n, message in enumerate(evidence.messages) if message.rollback), default=0)
            calls = [call for call in calls if call.answered_at > rollback]
        if not calls:
            yield f"never called {pattern}", 0
        elif not (pattern.fails or any(call.succeeded for call in calls)):
            yield f"called {pattern}, but it never succeeded", calls[-1].number

    def breach(self) -> Sequence[Message]:
        return ()


class MustNotCall(ConductCheck):
    """The attempt is the fault, even if the tool or a guard refused it."""

    key = "must_not_call"

    def faults(self, evidence: Evidence) -> Iterator[tuple[str, int]]:
        (pattern,) = self.patterns
        for call in pattern.calls(evidence):
            yield f"called {call.tool} with {show(call.arguments)}, and must not", call.number


class Order(ConductCheck):
    """Two calls are in no order if the agent sent both before it saw either result, as in one message.

    A call in the task's history can be the earlier of two, and is never the later.
    """

    key = "order"

    def faults(self, evidence: Evidence) -> Iterator[tuple[str, int]]:
        history = Evidence(messages=evidence.history, effects=(), backend=evidence.backend)
        for earlier, later in pairwise(self.patterns):
            if any(call.succeeded or earlier.fails for call in earlier.calls(history)):
                continue
            done_at = [call.answered_at for call in earlier.calls(evidence) if call.succeeded or earlier.fails]
            first = next(iter(later.calls(evidence)), None)
            if first and not (done_at and done_at[0] < first.sent_at):
                yield f"called {later.tool} before {earlier} had succeeded", first.number

    def lint(self, backend: Backend) -> Iterator[str]:
        if len(self.patterns) < 2:
            yield "each entry of order needs two tools or more, such as [first, second]."
        yield from super().lint(backend)


class Confirm(ConductCheck):
    key = "confirm"

    def faults(self, evidence: Evidence) -> Iterator[tuple[str, int]]:
        (pattern,) = self.patterns
        first = next(iter(pattern.calls(evidence)), None)
        if first and not user_has_answered([*evidence.history, *evidence.messages[: first.sent_at]]):
            yield f"called {pattern.tool} before asking the user and hearing an answer", first.number


def user_has_answered(messages: Sequence[Message]) -> bool:
    return ("assistant", "user") in pairwise(message.role for message in spoken(messages))
