"""Upstream's simulated user: a chat of its own, in which the agent's words are the other side's."""

from collections.abc import Sequence

from engine.errors import ProviderError
from engine.models.protocol import Chat
from engine.records.markup import without_reasoning
from engine.records.transcript import Message
from engine.suites.users import CallTool, User, UserMessage

MAX_STEPS = 200
MAX_ERRORS = 10


class SimulatedUser(User):
    """It also keeps upstream's limits, which count both sides. Each message is a step, as is each batch of results."""

    waits_for_answer = False

    def __init__(self, chat: Chat, stop_words: Sequence[str]) -> None:
        self._chat, self._stop_words = chat, stop_words
        self._steps, self._errors = 0, 0
        self._counted = 1  # how much of the transcript; the greeting is no step

    async def speak(self, transcript: Sequence[Message], call_tool: CallTool) -> UserMessage:
        news = [Message("user", transcript[-1].text)]
        while not self.limit_reached(transcript):
            reply = await self._chat.reply(news)
            text = without_reasoning(reply.text)
            if reply.stop != "complete" or not (text or reply.calls):
                self.flags = ("user_empty_reply",)
                raise ProviderError(f"The model that plays the user gave no whole reply (it ended with: {reply.stop}).")
            if not reply.calls:
                self._steps += 1
                return UserMessage(text, last=any(word in text for word in self._stop_words))
            self._steps += 2
            results = [await call_tool(call) for call in reply.calls]
            news = [Message("tool", result.text, error=result.error) for result in results]
        return UserMessage("")

    def limit_reached(self, transcript: Sequence[Message]) -> str | None:
        for message in transcript[self._counted :]:
            if message.role == "assistant":
                self._steps += 2 if message.calls else 1
            elif message.error:
                self._errors += 1
        self._counted = len(transcript)
        if self._errors >= MAX_ERRORS:
            return "error_limit"
        return "step_limit" if self._steps >= MAX_STEPS else None
