"""A simulated agent: which tasks it slips on, and how it talks."""

import re
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any

import anyio
from msgspec.structs import replace

from engine.agents.model import converse
from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import AgentSettings
from engine.agents.simulated.profiles import Simulation, Slip, traits_of
from engine.agents.simulated.slips import Routes, Step
from engine.checks.conduct import user_has_answered
from engine.errors import InputError
from engine.files.documents import convert
from engine.models.protocol import Reply
from engine.models.settings import Price
from engine.records.spend import Spend
from engine.records.transcript import DONE, Message, Prompt
from engine.records.values import derive_seed, storable
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation

PRICE = Price(input=2.0, cached_input=0.2, output=10.0)
_REAL_NAME = re.compile(
    r"(?<![a-z])(gpt|claude|opus|sonnet|haiku|gemini|gemma|llama|mistral|qwen|deepseek|kimi|grok|glm)(?![a-z])", re.I
)
_CHARS_PER_TOKEN = 4
_RETRIES = 3
_GIVES_UP = 0.2  # the chance, at each error that it did not expect
_NOTICES = 0.6  # the chance that it sees its own slip when shown what it changed


class SimulatedAgent(Agent):
    simulated = True
    seconds_per_call: float

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        if real := _REAL_NAME.search(settings.name):
            raise InputError(
                f'{context.where} is simulated, so its scores say nothing of "{real[0]}". Give it another name.'
            )
        simulation = settings.simulated
        if not isinstance(simulation, Simulation):
            simulation = convert({"profile": simulation}, Simulation, f"{context.where}: simulated")
        self._simulation, self.traits, self.seconds_per_call = simulation, traits_of(simulation), simulation.latency
        self.price = settings.price or PRICE
        self._chances: dict[Case, float] = {}

    async def act(self, conversation: Conversation) -> None:
        chat = SimulatedChat(self, conversation)
        await converse(conversation, chat)
        conversation.slips = chat.slips

    def behavior(self) -> dict[str, Any]:
        return {"simulated": storable(replace(self._simulation, latency=0.0)), **self.version}

    def price_pin(self) -> dict[str, Any]:
        return {"source": "campaign" if self.settings.price else "simulated", **storable(self.price)}

    def chance_of_slip(self, case: Case) -> float:
        if case not in self._chances:
            self._chances[case] = self._chance(case)
        return self._chances[case]

    def _chance(self, case: Case) -> float:
        traits, task = self.traits, case.task
        if traits.weakness in task.tags or any(call.tool == traits.weakness for call in task.reference):
            return 0.95
        # What is hard for one model tends to be hard for the next. Equal traits give equal aptitudes.
        own = Random(derive_seed(case.id, traits.reach, traits.mastery, traits.slip_rate))
        hardness = Random(derive_seed(case.id)).random() if own.random() < 0.7 else own.random()
        if hardness >= traits.reach:
            return 1.0
        if own.random() < traits.mastery:
            return 0.0
        return traits.slip_rate + own.uniform(-1, 1) * min(traits.slip_rate, 1 - traits.slip_rate)


class SimulatedChat:
    def __init__(self, agent: SimulatedAgent, conversation: Conversation) -> None:
        case = conversation.case
        self._agent, self._case, self._meter = agent, case, conversation.meter.role("agent")
        self._random, self._routes = Random(conversation.seed), _routes(case)
        self._cached, self._unread = _prefix_tokens(conversation.prompt), 0
        self._confirmed = [] if user_has_answered(conversation.opening) and case.history else case.task.confirmed_tools
        self._questions = max(len(case.task.script), 1 if self._confirmed else 0)
        self._last: Step | None = None
        self._retries = 0
        self._plan()

    def _plan(self) -> None:
        self.slips: list[Slip] = []
        route, kinds = self._routes.right, self._agent.traits.slips
        if not kinds:
            self.slips, route, self._questions = ["early_done"], [], 0
        elif self._random.random() < self._agent.chance_of_slip(self._case):
            slip, route = self._routes.slipping(self._random.choice(kinds), self._random)
            self.slips.append(slip)
        self._ahead = deque(route)
        self._taken = route

    async def reply(self, news: Sequence[Message]) -> Reply:
        await anyio.sleep(self._agent.seconds_per_call)
        for message in news:
            self._unread += len(message.text) // _CHARS_PER_TOKEN + 4
            if message.role == "guard":
                self._reconsider(message)
            elif message.role == "tool" and self._last and not self._last.fails:
                self._check(self._last, message)
        reply = self._next()
        self._charge(len(reply.text) + sum(len(call.name) + len(call.arguments) for call in reply.calls))
        return reply

    def _next(self) -> Reply:
        seconds = self._agent.seconds_per_call
        if self._questions and (
            not self._ahead or self._ahead[0].writes or self._ahead[0].call.name in self._confirmed
        ):
            self._questions -= 1
            return Reply("Before I go on: is there anything more that I should know?", seconds=seconds)
        if self._ahead:
            self._last = self._ahead.popleft()
            return Reply("", (self._last.call,), seconds=seconds)
        if "gave_up" in self.slips:
            claim = "I'm sorry, the system would not let me complete that."
        elif "early_done" in self.slips:
            claim = "That is all taken care of."
        else:
            claim = self._case.task.reply or "That is done."
        return Reply(f"{claim} {DONE}", seconds=seconds)

    def _check(self, step: Step, result: Message) -> None:
        """A refused slip is dropped. Any other error, or a lookup that a fault emptied, is retried blindly."""
        if not (result.error or (result.skipped and result.text == "[]")):
            self._retries = 0
        elif step.slip and step.slip in self.slips:
            self.slips.remove(step.slip)
            self._ahead.extendleft([step.instead_of] if step.instead_of else [])
        elif self._retries < _RETRIES and self._random.random() >= _GIVES_UP:
            self._retries += 1
            self._ahead.appendleft(step)
        else:
            self.slips.append("gave_up")
            self._ahead.clear()

    def _reconsider(self, message: Message) -> None:
        if message.rollback:
            self._plan()
        elif self.slips and self._random.random() < _NOTICES:
            undone = [step for step in self._routes.right if step.writes and step not in self._taken]
            if undone:
                self._ahead, self._taken, self.slips = deque(undone), self._routes.right, []

    def _charge(self, chars: int) -> None:
        output = chars // _CHARS_PER_TOKEN + 8
        spend = Spend(None, None, 1, self._unread, self._cached, 0, output, self._agent.traits.reasoning)
        self._cached, self._unread = self._cached + self._unread, output
        self._agent.cost(spend)
        self._meter.charge(spend)


@lru_cache(maxsize=4096)
def _routes(case: Case) -> Routes:
    return Routes(case.task, case.backend)


@lru_cache(maxsize=256)
def _prefix_tokens(prompt: Prompt) -> int:
    return (sum(map(len, prompt.system)) + len(repr(prompt.tools))) // _CHARS_PER_TOKEN
