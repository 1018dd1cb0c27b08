"""One trial, as an agent meets it."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import orjson

from engine.models.dialects.openai_chat import OpenAIChat
from engine.models.settings import Price
from engine.records.spend import Spend
from engine.records.transcript import ToolCall, ToolSpec, spoken
from engine.records.values import clean, storable
from engine.redact import without_password_of
from engine.sandbox.protocol import ToolResult
from engine.trial.conversation import Conversation

_OVER = ToolResult.failure("The conversation is over, and nothing was changed.")


class Episode:
    """The tools and the user of one trial. An agent is an async function of this."""

    def __init__(self, conversation: Conversation, price: Price | None = None) -> None:
        self._conversation, self._price = conversation, price
        self._turn = conversation.turn
        self.instructions: str = "\n\n".join(conversation.prompt.system)
        """The system prompt: the agent's own instructions, then the backend's policy."""
        self.tools: tuple[ToolSpec, ...] = conversation.prompt.tools
        """Each has a `name`, a `description` and a JSON Schema of its `parameters`."""
        last = conversation.messages[-1]
        self.objection: str | None = last.text if last.role == "guard" else None
        """Set when the agent had finished, and is being run again because a guard objected."""
        self.request: str = _recap(conversation, self.objection) if self.objection else conversation.request
        """The user's first message, or the one that follows `history`. After an objection, it adds all said since."""
        self.seed = conversation.seed
        """For an agent that draws at random. It depends on the campaign's seed, the agent, the task and the repeat."""
        self.model_url: str | None = conversation.model_url
        """A base URL for the agent's own OpenAI or Anthropic SDK. None unless its entry has an `endpoint`."""

    @property
    def history(self) -> list[dict[str, Any]]:
        """The turns before the request, as OpenAI chat messages. Empty unless the task starts in mid-conversation."""
        self._conversation.history_read = True
        history = self._conversation.case.history
        return OpenAIChat().entries(history, ()) if history else []

    @property
    def database_url(self) -> str | None:
        """The trial's database, for an agent's own tools. None unless backend.toml sets `share_database`."""
        return self._conversation.environment.sandbox.address

    @property
    def over(self) -> bool:
        return self._conversation.ending is not None

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, *, key: str | None = None
    ) -> ToolResult:
        """Call a tool, with a mapping or JSON text. A call that is repeated under the same `key` applies once."""
        text = arguments if isinstance(arguments, str) else orjson.dumps(storable(dict(arguments or {}))).decode()
        call, sent_at = ToolCall(clean(name), self._storable(text)), len(self._conversation.messages)
        async with self._turn:
            news = [] if self.over else await self._conversation.step("", (call,), key, sent_at)
        return ToolResult(news[0].text, news[0].error) if news else _OVER

    async def say(self, text: str) -> str | None:
        """Speak to the user, and get the reply, or None once the conversation is over. End with <DONE> to close it."""
        async with self._turn:
            news = [] if self.over else await self._conversation.step(self._storable(text))
        return news[0].text if news else None

    def report_usage(self, *, input: int = 0, cached_input: int = 0, output: int = 0, usd: float | None = None) -> None:
        """Add tokens that the agent spent, with `input` not counting the cached ones. Without this, cost is unknown."""
        if not all(type(count) is int and 0 <= count < 10**12 for count in (input, cached_input, output)):
            raise ValueError("Token counts must be whole numbers, from 0.")
        if usd is not None and not 0 <= usd < 1e9:
            raise ValueError("usd must be an amount, from 0.")
        spend = Spend(usd, usd, 1, input, cached_input, 0, output)
        if usd is None and self._price:
            self._price.charge(spend)
        self._charge(spend)

    def _storable(self, text: str) -> str:
        url = self.database_url if self._conversation.environment.is_open else None
        return without_password_of(url or "", clean(text))

    def _charge(self, spend: Spend) -> None:
        self._conversation.meter.role("agent").charge(spend)


def _recap(conversation: Conversation, objection: str) -> str:
    """An agent that starts anew may remember nothing of its first try."""
    said = [f"{'You' if m.role == 'assistant' else 'User'}: {m.text}" for m in spoken(conversation.messages)[1:]]
    return "\n\n".join([conversation.request, "You have already worked on this request.", *said, objection])


AgentFunction = Callable[[Episode], Awaitable[str | None]]
"""What it returns, if anything, is its last message."""
