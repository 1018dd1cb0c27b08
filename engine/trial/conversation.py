"""The rules of a trial's conversation: who speaks next, and when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import anyio

from engine.records.markup import ends_with_marker, spells_a_call, split_reasoning
from engine.records.transcript import DONE, Message, ModelCall, Prompt, ReplyUsage, ToolCall
from engine.records.trial import NO_SANDBOX
from engine.redact import without_secrets
from engine.sandbox.protocol import ToolResult
from engine.suites.protocol import Case, Limits
from engine.suites.users import User
from engine.trial.clock import Clock
from engine.trial.environment import Environment
from engine.trial.guards import Guards
from engine.trial.meter import TrialMeter
from engine.trial.strays import STRAYS, as_error


@dataclass(eq=False, kw_only=True)
class Conversation:
    """An agent calls `step` with each of its messages, until there is an `ending`."""

    case: Case
    prompt: Prompt
    limits: Limits
    environment: Environment
    guards: Guards
    user: User
    meter: TrialMeter
    seed: int  # for an agent that draws at random

    def __post_init__(self) -> None:
        self.messages: list[Message] = []
        self.model_url: str | None = None  # for an agent that makes its own model calls through the engine
        self.model_calls: list[ModelCall] = []
        self.reasoning: dict[int, str] = {}  # these two are as in `Detail`
        self.usage: dict[int, ReplyUsage] = {}
        self.request = ""  # the user's first message, after any history of the task's
        self.clock = Clock()
        self.ending: str | None = None
        self.failure: BaseException | None = None  # ours or a provider's: kept here, since an agent may swallow it
        self.crash = ""  # the traceback or last output of an agent that crashed
        self.slips: Sequence[str] = ()  # the mistakes that a simulated agent was seeded to make
        self.flags: set[str] = set()
        self.turns, self.steps, self.agent_calls = 1, 0, 0
        self.turn = anyio.Lock()  # for an agent whose messages may overlap
        self.agent_runs_code = False  # of its own, between its steps
        self.history_read = False  # by an agent that has to ask for it
        self._last_call = 0
        self._user_has_left = False

    @property
    def opening(self) -> list[Message]:
        """What the agent's history starts with."""
        greeting = [Message("assistant", self.case.suite.greeting)] if self.case.suite.greeting else []
        return [*self.case.history, *greeting, Message("user", self.request)]

    @property
    def _with_history(self) -> Sequence[Message]:
        return [*self.case.history, *self.messages] if self.case.history else self.messages

    async def start(self) -> None:
        if greeting := self.case.suite.greeting:
            self.messages.append(Message("assistant", greeting))
        with self.clock.paused():
            await self._open_sandbox()
            self.request, self._user_has_left = await self.user.speak(self.messages, self._call_for_user)
        self.messages.append(Message("user", self.request))
        if limit := self.user.limit_reached(self.messages):
            self.end(limit)
        elif self._user_has_left and not self.user.waits_for_answer:
            self.end("user_done")

    async def _open_sandbox(self) -> None:
        try:
            await self.environment.reset()
        except Exception:
            self.flags.add(NO_SANDBOX)
            raise

    def end(self, ending: str) -> None:
        self.ending = self.ending or ending

    async def step(
        self, text: str, calls: Sequence[ToolCall] = (), key: str | None = None, sent_at: int = 0
    ) -> list[Message]:
        """Take one message from the agent, and give what comes back: a result for each call, or else a reply."""
        text = text and self.set_reasoning_aside(text)
        if not calls and spells_a_call(text, self.case.agent_tools):
            self.flags.add("call_as_text")
        message = Message("assistant", text, tuple(map(self._numbered, calls)))
        if sent_at < len(self.messages):
            message.sent_at = sent_at
        self.messages.append(message)
        self.steps += 1
        self.agent_calls += len(calls)
        try:
            news = await self._answer(message, key)
        except (Exception, *STRAYS) as caught:
            self._fail(caught)
        if limit := self.limit_reached():
            self.end(limit)
        return news

    def set_reasoning_aside(self, text: str) -> str:
        """What the agent's next message says, without any reasoning in tags, which is kept for the record."""
        said, reasoning = split_reasoning(text)
        if reasoning and self.model_url is None:  # otherwise its model call holds the reasoning already
            self.reasoning[len(self.messages)] = without_secrets(reasoning)
        return said

    async def leave(self) -> None:
        """The agent has finished without a last message."""
        try:
            await self._close("done")
        except (Exception, *STRAYS) as caught:
            self._fail(caught)

    def _fail(self, caught: BaseException) -> NoReturn:
        self.failure, self.ending = as_error(caught), "error"
        raise self.failure

    async def _close(self, ending: str) -> list[Message]:
        """End normally, unless a guard objects while the agent still has the steps and the time to answer."""
        if not self.limit_reached() and (objection := await self.guards.objection()):
            self.messages.append(objection)
            return [objection]
        self.end(ending)
        return []

    async def _answer(self, message: Message, key: str | None) -> list[Message]:
        if self.case.ending_tools and any(call.name in self.case.ending_tools for call in message.calls):
            self.end("end_tool")
            return []
        results = []
        for call in message.calls:
            refusal = self.case.refusal(call, "assistant")
            result = refusal or await self.guards.call(call, key, self._with_history, self.clock)
            results.append(self._record(call, result))
        if message.text and ends_with_marker(message.text, DONE):
            return results + await self._close("done")
        if results:
            return results
        if not message.text:
            self.end("empty_reply")
        elif self._user_has_left:  # only now, since the user's last message may have asked for something
            return await self._close("user_done")
        elif self.turns > self.limits.turns:
            self.end("turn_limit")
        else:
            return await self._hear_user()
        return []

    async def _hear_user(self) -> list[Message]:
        with self.clock.paused():
            text, self._user_has_left = await self.user.speak(self._with_history, self._call_for_user)
        if text:
            self.turns += 1
            self.messages.append(Message("user", text))
        if limit := self.user.limit_reached(self.messages):
            self.end(limit)
            return []
        if not text or (self._user_has_left and not self.user.waits_for_answer):
            self._user_has_left = True
            return await self._close("user_done")
        return self.messages[-1:]

    async def _call_for_user(self, call: ToolCall) -> ToolResult:
        """The user's calls meet no faults or guards, and the agent never hears of them."""
        call = self._numbered(call)
        self.messages.append(Message("user", calls=(call,)))
        result = self.case.refusal(call, "user") or await self.environment.run(call)
        self._record(call, result)
        return result

    def _numbered(self, call: ToolCall) -> ToolCall:
        self._last_call += 1
        return ToolCall(call.name, call.arguments, self._last_call)

    def _record(self, call: ToolCall, result: ToolResult) -> Message:
        skipped = call.number not in self.environment.sandbox.ran
        self.messages.append(Message("tool", result.text, (), call.number, result.error, skipped))
        return self.messages[-1]

    def limit_reached(self) -> str | None:
        if limit := self.user.limit_reached(self.messages):
            return limit
        if self.steps >= self.limits.steps:
            return "step_limit"
        if self.limits.usd and (spent := self.meter.spent.get("agent")) and (spent.usd or 0.0) >= self.limits.usd:
            return "cost_limit"
        return "time_limit" if self.clock.seconds >= self.limits.seconds else None
