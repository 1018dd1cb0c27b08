"""The built-in agent: a loop around a provider's model."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import AgentSettings
from engine.models.protocol import Chat
from engine.models.providers import Providers
from engine.models.resolved import ResolvedModel
from engine.records.transcript import Message
from engine.redact import redact
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation


async def converse(conversation: Conversation, chat: Chat) -> None:
    news = conversation.opening
    while conversation.ending is None:
        with conversation.clock.paused():  # queues and back-off are not the agent's working time
            reply = await chat.reply(news)
        conversation.clock.add(reply.seconds)
        if reply.usage:
            conversation.usage[len(conversation.messages)] = reply.usage
        if reply.reasoning:
            conversation.reasoning[len(conversation.messages)] = reply.reasoning
        if reply.stop == "complete":
            news = await conversation.step(reply.text, reply.calls)
        else:
            if reply.text:
                conversation.messages.append(Message("assistant", reply.text))
            conversation.end(reply.stop)


class ModelAgent(Agent):
    model: ResolvedModel
    repeatable = True

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        self.model = settings.resolve(context.endpoints, context.folder, context.where)

    @asynccontextmanager
    async def started(self, providers: Providers, cases: Collection[Case]) -> AsyncIterator[None]:
        self._client = providers.model(self.model)
        self._hidden = self.secrets(*self._client.secrets)
        yield

    async def act(self, conversation: Conversation) -> None:
        try:
            await converse(conversation, self._client.start(conversation.prompt, conversation.meter.role("agent")))
        finally:
            if conversation.reasoning:
                self._hide_keys(conversation.reasoning)

    def _hide_keys(self, reasoning: dict[int, str]) -> None:
        key_command = self._client.client.key_command
        hidden = [*self._hidden, *key_command.issued] if key_command else self._hidden
        for place, text in reasoning.items():
            reasoning[place] = redact(text, hidden)

    def behavior(self) -> dict[str, Any]:
        return self.model.pin() | self.version
