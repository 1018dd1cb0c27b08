"""Safeguards around an agent. They are given the backend and the transcript, and never the task.

A function, command or webhook that has finished is run again to hear an objection. Its `request` then ends with what
was said since and the objection, which it is also given alone as `objection`. No guard objects when the agent has no
step or time left. A format 1 run did not run such an agent again, so measure `read_back` and `state_check` on it in a
fresh run.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Literal

from engine.grading.effects import net
from engine.grading.state import ignored
from engine.grading.values import show
from engine.records.transcript import DONE, Effect, Message, ToolCall, exchanges
from engine.sandbox.protocol import ToolResult
from engine.trial.clock import Clock
from engine.trial.environment import Environment

GuardName = Literal["retry", "read_back", "state_check", "approval"]
Approve = Callable[[ToolCall, Sequence[Message]], Awaitable[bool]]

RETRIES = 3
READ_BACKS = 2
ROLLBACKS = 2
_SHOWN_EFFECTS = 50
_RECOVERABLE = re.compile(
    r"timed? ?out|temporar(il)?y (unavailable|failure|error)|service unavailable|bad gateway|rate.?limit"
    r"|too many requests|connection (reset|refused|lost)|deadlock|database is (locked|busy)",
    re.IGNORECASE,
)
_DECLINED = ToolResult.failure("An approver declined this action, and nothing was changed.")


class Guards:
    def __init__(self, names: Collection[GuardName], environment: Environment, approve: Approve | None) -> None:
        self._names, self._environment, self._approve, self._counts = names, environment, approve, environment.counts
        self._read_back: str | None = None
        self._made: dict[tuple[str, str], list[ToolResult]] = {}  # writes that a restarted agent may send again
        self._unsettled: dict[tuple[str, str], str] = {}

    async def call(self, call: ToolCall, key: str | None, transcript: Sequence[Message], clock: Clock) -> ToolResult:
        if self._made and (results := self._made.get((call.name, call.arguments))):
            return results.pop(0)
        tool = self._environment.backend.tools[call.name]
        if "approval" in self._names and self._approve and tool.irreversible:
            self._counts["approvals"] += 1
            with clock.paused():  # the approver's queues and outages are not the agent's working time
                approved = await self._approve(call, transcript)
            if not approved:
                self._counts["declined"] += 1
                return _DECLINED
        if "retry" in self._names:
            return await self._retrying(call, key)
        return await self._environment.call(call, key)

    async def _retrying(self, call: ToolCall, key: str | None) -> ToolResult:
        """Every try has one key, so a write that did land is not redone. So has the agent's own, if these all fail."""
        key = self._unsettled.pop((call.name, call.arguments), None) or key or f"guard-{call.number}"
        for tries in range(RETRIES + 1):
            if tries:
                self._counts["retries"] += 1
            result = await self._environment.call(call, key)
            if not (result.error and _RECOVERABLE.search(result.text)):
                return result
        self._unsettled[call.name, call.arguments] = key
        return result

    def restart(self, transcript: Sequence[Message]) -> None:
        """An agent that is run again may remember nothing, so each write of its own that still stands applies once."""
        effects, self._made = self._environment.sandbox.effects, {}
        for call, result in exchanges(transcript):
            own = [effect for effect in effects if effect.call == call.number]
            if own and not all(_overwritten(effect, effects) for effect in own):
                self._made.setdefault((call.name, call.arguments), []).append(ToolResult(result.text, result.error))

    async def objection(self) -> Message | None:
        """What the agent must hear before it is allowed to be done."""
        if "read_back" in self._names:
            await self._environment.sandbox.read_state()
        return await self._check_state() or self._read_changes_back()

    async def _check_state(self) -> Message | None:
        if "state_check" not in self._names or self._counts["rollbacks"] >= ROLLBACKS:
            return None
        if not (broken := await self._environment.sandbox.violations(self._environment.backend.invariants)):
            return None
        self._counts["rollbacks"] += 1
        self._made = {}
        await self._environment.reset()
        rules = "".join(f"\n- {finding.text}" for finding in broken)
        text = f"Your changes broke these rules, and were all undone:{rules}\nHandle the request again."
        return Message("guard", text, rollback=True)

    def _read_changes_back(self) -> Message | None:
        if "read_back" not in self._names or self._counts["read_backs"] >= READ_BACKS:
            return None
        if (changes := self._changes()) == self._read_back:
            return None
        self._counts["read_backs"] += 1
        self._read_back = changes
        advice = f"If that is not what the request and the policy call for, correct it. Then end with {DONE}"
        return Message("guard", f"Before you finish, this is all that you have changed:\n{changes}\n{advice}")

    def _changes(self) -> str:
        lines = list(filter(None, map(self._describe, net(self._environment.sandbox.effects))))
        more = [f"- and {len(lines) - _SHOWN_EFFECTS} more"] if len(lines) > _SHOWN_EFFECTS else []
        return "\n".join(lines[:_SHOWN_EFFECTS] + more) or "- nothing"

    def _describe(self, effect: Effect) -> str:
        columns = effect.was if effect.op == "update" else effect.row
        shown = {
            c: effect.row.get(c) for c in columns if not ignored(self._environment.backend.ignore, effect.table, c)
        }
        return f"- {effect.op} {effect.place}: {show(shown, 600)}" if shown else ""


def _overwritten(effect: Effect, effects: Sequence[Effect]) -> bool:
    later = [e for e in effects if e.call > effect.call and (e.table, e.key) == (effect.table, effect.key)]
    return any(each.op == "delete" or not effect.was.keys().isdisjoint(each.was) for each in later)
