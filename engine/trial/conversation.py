"""The rules of a trial's conversation: who speaks next, and when it ends."""

from collections.abc import Sequence

from engine.records.markup import ends_with_marker, without_reasoning
from engine.records.transcript import DONE, Message, Prompt, ToolCall
from engine.suites.suite import Limits
from engine.trial.clock import Clock
from engine.trial.faults import World
from engine.trial.guards import Guards
from engine.trial.strays import STRAYS, as_bug
from engine.trial.tab import Tab
from engine.trial.user import User


class Conversation:
    def __init__(
        self, prompt: Prompt, request: str, limits: Limits, world: World, guards: Guards | None, user: User, tab: Tab
    ) -> None:
        self.prompt, self.limits, self.world, self.tab = prompt, limits, world, tab
        self._guards, self._user = guards, user
        self.messages = [Message("user", request)]
        self.clock = Clock()
        self.ending: str | None = None
        self.failure: Exception | None = None  # ours or a provider's: kept here, since an agent may swallow it
        self.crash = ""  # the traceback or last output of an agent that crashed
        self.turns, self.steps, self.calls = 1, 0, 0
        self._user_has_left = False

    def end(self, ending: str) -> None:
        self.ending = self.ending or ending

    async def step(self, text: str, calls: Sequence[ToolCall] = (), key: str | None = None) -> list[Message]:
        """Take one message from the agent, and give what comes back: a result for each call, or else a reply."""
        text = without_reasoning(text)
        numbered = tuple(ToolCall(call.name, call.arguments, n) for n, call in enumerate(calls, self.calls + 1))
        self.steps += 1
        self.calls += len(numbered)
        self.messages.append(Message("assistant", text, numbered))
        start = len(self.messages)
        try:
            await self._answer(text, numbered, key)
        except Exception as failure:
            self.failure, self.ending = failure, "error"
            raise
        except STRAYS as stray:
            self.failure, self.ending = as_bug(stray), "error"
            raise self.failure from stray
        if self.steps >= self.limits.steps:
            self.end("step_limit")
        elif self.clock.seconds >= self.limits.seconds:
            self.end("time_limit")
        return self.messages[start:]

    async def _answer(self, text: str, calls: Sequence[ToolCall], key: str | None) -> None:
        tools = self.world.backend.tools
        if any(call.name in tools and tools[call.name].ends for call in calls):
            self.end("end_tool")
            return
        for call in calls:
            if self._guards:
                result = await self._guards.call(call, key, self.messages, self.clock)
            else:
                result = await self.world.call(call, key)
            skipped = call.number not in self.world.sandbox.ran
            self.messages.append(Message("tool", result.text, (), call.number, result.error, skipped))
        if ends_with_marker(text, DONE):
            await self._close("done")
        elif calls:
            return
        elif not text:
            self.end("empty_reply")
        elif self._user_has_left:  # only now, since the user's last message may have asked for something
            await self._close("user_done")
        elif self.turns > self.limits.turns:
            self.end("turn_limit")
        else:
            await self._hear_user()

    async def _hear_user(self) -> None:
        with self.clock:
            text, self._user_has_left = await self._user.answer(self.messages)
        if text:
            self.turns += 1
            self.messages.append(Message("user", text))
        else:
            self._user_has_left = True
            await self._close("user_done")

    async def _close(self, ending: str) -> None:
        if self._guards and (objection := await self._guards.objection()):
            self.messages.append(objection)
        else:
            self.end(ending)
