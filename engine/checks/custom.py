"""A check that a task names in its `checks`, and that its author wrote in Python."""

import inspect
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from engine.checks.protocol import Check, Evidence, MadeCall
from engine.records.transcript import Effect, Message, agent_words
from engine.records.trial import Finding
from engine.records.values import clean
from engine.sandbox.protocol import State
from engine.usercode import file_digest, function_digest, load_function


@dataclass(frozen=True)
class Outcome:
    """A finished trial, as a Python check sees it."""

    messages: Sequence[Message]
    """The whole transcript. Each has a `role` and its `text`."""
    calls: Sequence[MadeCall]
    """The agent's calls. Each has a `number`, `tool`, `arguments`, `result`, and whether it `succeeded`."""
    effects: Sequence[Effect]
    """What each call wrote. Each has a `table`, `op`, `key`, `row`, the former values in `was`, and its `call`."""
    before: State
    after: State
    history: Sequence[Message] = ()
    """The turns before `messages`, if the task starts in mid-conversation. They are not the agent's work."""


class CheckError(Exception):
    """A Python check has a bug, so the trial has no verdict yet."""


class FunctionCheck(Check):
    """The function returns or yields what is wrong, each alone or with the call, effect or message at fault."""

    needs_sandbox = True

    def __init__(self, name: str, function: Callable[..., Any], code: str) -> None:
        self._name, self._function, self._code = name, function, code

    async def findings(self, evidence: Evidence) -> list[Finding]:
        assert evidence.sandbox
        with evidence.sandbox.states() as (before, after):
            messages, history = tuple(evidence.messages), tuple(evidence.history)
            outcome = Outcome(messages, evidence.calls, tuple(evidence.effects), before, after, history)
            try:
                return [self._finding(fault, evidence) for fault in await self._faults(outcome)]
            except (KeyboardInterrupt, anyio.get_cancelled_exc_class()):
                raise
            except BaseException as bug:  # which takes in an exit, and pytest.fail
                raise CheckError(f"the check {self._name} raised {type(bug).__name__}: {bug}") from bug

    def pin(self) -> Any:
        return self._name, self._code

    async def _faults(self, outcome: Outcome) -> list[Any]:
        try:
            result = self._function(outcome)
            if inspect.isasyncgen(result):
                return [fault async for fault in result]
            return list(_faults_in(await result if inspect.isawaitable(result) else result))
        except AssertionError as failure:
            return [str(failure) or "an assertion failed"]

    def _finding(self, fault: Any, evidence: Evidence) -> Finding:
        culprit, reason = fault if isinstance(fault, tuple) else (None, fault)
        if not isinstance(reason, str) or not isinstance(culprit, MadeCall | Effect | Message | None):
            raise TypeError("each fault must be a reason, or a call, an effect or a message and then a reason")
        finding = Finding("check", clean(f"{reason} ({self._name})"), check=self._name)
        if isinstance(culprit, MadeCall):
            finding.call = culprit.number
        elif isinstance(culprit, Effect):
            finding.table, finding.key, finding.call = culprit.table, culprit.key, culprit.call
        elif culprit and not any(message is culprit for message in evidence.history):
            place = next(n for n, message in enumerate(evidence.messages) if message is culprit)
            finding.call, finding.message = culprit.call, len(agent_words(evidence.messages[: place + 1]))
        return finding


def _faults_in(result: Any) -> Iterator[Any]:
    if isinstance(result, Generator):
        result = yield from result  # it may return a reason too
    if result is False:
        yield "did not hold"
    elif isinstance(result, str | tuple):
        yield from [result] if result else []
    elif isinstance(result, Iterable):
        yield from result
    elif result is not None and result is not True:
        raise TypeError(f"it returned {result!r}, which is neither a reason nor None")


def load_check(name: str, folder: Path, where: str) -> Check:
    """The name is that of a function, or of a class that implements Check."""
    named = load_function(name, folder, where)
    if isinstance(named, type) and Check in named.__mro__:
        check: Check = named()
        return check
    module, _, attribute = name.rpartition(":")
    # The file that is named, since the function may have been made there from one that is defined elsewhere.
    code = file_digest(folder / module) if module.endswith(".py") else function_digest(named, where)
    return FunctionCheck(attribute, named, code)
