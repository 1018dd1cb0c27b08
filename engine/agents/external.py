"""Someone else's agent, which drives an episode itself and may crash or hang.

The agent gets the instructions, the tools, the request and a seed, but never the task's id or its checks. Once the
conversation is over, it has 10 seconds to report its usage.
"""

import traceback
from abc import abstractmethod

import anyio

from engine.agents.protocol import Agent
from engine.errors import Interruption, ProviderError, find_error
from engine.records.transcript import DONE
from engine.records.trial import NORMAL_ENDINGS
from engine.records.values import clean
from engine.redact import without_secrets
from engine.trial.conversation import Conversation
from engine.trial.strays import STRAYS, as_error

GRACE_SECONDS = 10.0
"""How long an agent may go on after a normal ending, to report its usage and tidy up."""

_WATCH_SECONDS = 0.25


class AgentCrash(Exception):
    """An agent outside this process died. The message is what it left to explain that."""


class ExternalAgent(Agent):
    metered = False

    @abstractmethod
    async def work(self, conversation: Conversation) -> str | None:
        """Run the agent until it finishes, and give its last message, if it has one."""

    async def act(self, conversation: Conversation) -> None:
        """A crash or a hang is the agent's own outcome, and is graded. ProviderError marks an outage, which is not."""
        conversation.agent_runs_code = True
        async with anyio.create_task_group() as group:
            group.start_soon(_watch, conversation, group.cancel_scope)
            try:
                while conversation.ending is None:  # more than once only if a guard objects
                    await self._work_and_close(conversation)
            except Exception as error:
                conversation.failure = conversation.failure or find_error(error, Interruption, ProviderError)
                crash = str(error) if isinstance(error, AgentCrash) else traceback.format_exc()
                conversation.crash = without_secrets(clean(crash), self.secrets())
                if conversation.ending in NORMAL_ENDINGS:
                    conversation.flags.add("late_crash")
                conversation.end("agent_crash")
            group.cancel_scope.cancel()
        conversation.agent_runs_code = False
        if conversation.failure:
            raise conversation.failure

    async def _work_and_close(self, conversation: Conversation) -> None:
        first = conversation.messages[-1]
        if first.role == "guard":
            conversation.guards.restart(conversation.messages)
        try:
            last_words = await self.work(conversation)
        except STRAYS as stray:
            raise as_error(stray) from stray
        async with conversation.turn:
            last = conversation.messages[-1]
            if conversation.ending or (last.rollback and last is not first):
                return  # an agent that left as soon as its work was undone has yet to answer that
            if isinstance(last_words, str):
                said = conversation.set_reasoning_aside(clean(last_words))
                await conversation.step(f"{said.removesuffix(DONE)} {DONE}")
            else:
                await conversation.leave()


async def _watch(conversation: Conversation, scope: anyio.CancelScope) -> None:
    while conversation.ending is None:
        await anyio.sleep(_WATCH_SECONDS)
        # A step under way checks the limits as it ends. If it never does, that is the tool's fault.
        if not conversation.turn.locked() and (limit := conversation.limit_reached()):
            conversation.end(limit)
    await anyio.sleep(GRACE_SECONDS if conversation.ending in NORMAL_ENDINGS else _WATCH_SECONDS)
    scope.cancel()
