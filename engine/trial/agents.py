"""Driving a conversation: the built-in loop for a model, and a watch over anyone else's agent."""

import traceback
from collections.abc import Sequence

import anyio

from engine.errors import Interruption, ProviderError
from engine.models.protocol import Chat
from engine.records.transcript import DONE, Message
from engine.records.trial import NORMAL_ENDINGS
from engine.records.values import clean
from engine.trial.conversation import Conversation
from engine.trial.episode import Agent, Episode

GRACE_SECONDS = 10.0
"""How long an agent may go on after a normal ending, to report its usage and tidy up."""

_WATCH_SECONDS = 0.25


class AgentCrash(Exception):
    """An agent outside this process died. The message is what it left to explain that."""


async def converse(conversation: Conversation, chat: Chat) -> None:
    news: Sequence[Message] = conversation.messages[:1]
    while conversation.ending is None:
        with conversation.clock:  # queues and back-off are not the agent's working time
            reply = await chat.reply(news)
        conversation.clock.add(reply.seconds)
        if reply.stop == "complete":
            news = await conversation.step(reply.text, reply.calls)
        else:
            conversation.messages += [Message("assistant", reply.text)] if reply.text else []
            conversation.end(reply.stop)


async def supervise(conversation: Conversation, agent: Agent, episode: Episode) -> None:
    """A crash or a hang is the agent's own outcome, and is graded. ProviderError marks an outage, which is not."""
    async with anyio.create_task_group() as group:
        group.start_soon(_watch, conversation, group.cancel_scope)
        try:
            last_words = await agent(episode)
            if isinstance(last_words, str):
                await episode.say(f"{last_words.rstrip().removesuffix(DONE)} {DONE}")
            conversation.end("done")
        except Exception as error:
            ours = (error if isinstance(error, ExceptionGroup) else ExceptionGroup("", [error])).subgroup(
                (Interruption, ProviderError)
            )
            while isinstance(ours, ExceptionGroup):
                ours = ours.exceptions[0]  # type: ignore[assignment]
            conversation.failure = conversation.failure or ours
            conversation.crash = clean(str(error) if isinstance(error, AgentCrash) else traceback.format_exc())
            conversation.end("agent_crash")
        group.cancel_scope.cancel()
    if conversation.failure:
        raise conversation.failure


async def _watch(conversation: Conversation, scope: anyio.CancelScope) -> None:
    while conversation.ending is None:
        await anyio.sleep(_WATCH_SECONDS)
        if conversation.clock.seconds >= conversation.limits.seconds:
            conversation.end("time_limit")
    await anyio.sleep(GRACE_SECONDS if conversation.ending in NORMAL_ENDINGS else _WATCH_SECONDS)
    scope.cancel()
