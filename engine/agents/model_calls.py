"""The model calls that an agent makes through its trial's address, and whose doing it is when one goes wrong.

A call that fails for good makes the trial an error, and so does an SDK that gives up because a call waited for quota.
If the provider finds a request invalid or too long, the agent is told, and it is an error only if no request was
accepted. An agent that makes no call is graded, and flagged `no_model_call`.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from time import monotonic

import anyio
from anyio.abc import TaskGroup

from engine.errors import ProviderError
from engine.models.dialects.wire import Json
from engine.models.forwarding import ForwardedRequest, Forwarder, Response, last_tool_results
from engine.models.protocol import Reply
from engine.models.settings import Api
from engine.records.transcript import ModelCall
from engine.records.trial import CUT_SHORT
from engine.records.values import clean
from engine.redact import redact
from engine.trial.conversation import Conversation

_RESULT_CHARS = 4_000


@dataclass(eq=False)
class Call:
    fields: Json
    request: ForwardedRequest
    matters: bool  # to the verdict, which it does not once the conversation is over
    ended: anyio.Event = field(default_factory=anyio.Event)
    response: Response | None = None
    answered_at: float = 0.0
    abandoned_at: float | None = None  # when the agent stopped waiting for it


class ModelCalls:
    """Calls run in the trial's own task group, and go on if the agent stops waiting, so that its retry can join one."""

    def __init__(
        self, conversation: Conversation, forwarder: Forwarder, secrets: Sequence[str], group: TaskGroup
    ) -> None:
        self._conversation, self._forwarder, self._secrets, self._group = conversation, forwarder, secrets, group
        self.agent_scope = anyio.CancelScope()
        self._context = copy_context()  # the trial's, where requests come in the server's
        self._meter = conversation.meter.role("agent")
        self._undelivered: list[Call] = []
        self._any_reply = False
        self._rejection = ""
        self._waited = 0.0  # in queues, back-off and failed attempts
        self._worked: list[tuple[float, float]] = []  # the spans in which the model was at work, apart and in order

    def begin(self, api: Api, fields: Json, headers: Mapping[str, str]) -> Call | None:
        """None if the agent has reached one of the trial's limits."""
        conversation = self._conversation
        if not (conversation.ending or conversation.turn.locked()) and (limit := conversation.limit_reached()):
            conversation.end(limit)
        if _is_at_limit(conversation):
            self.agent_scope.cancel()
            return None
        for call in self._undelivered:
            if call.abandoned_at is not None and call.fields == fields:
                call.abandoned_at = None
                return call
        request = self._forwarder.request(api, fields, headers, self._meter, first=not self._any_reply)
        call = Call(fields, request, matters=conversation.ending is None)
        self._undelivered.append(call)
        self._context.run(self._group.start_soon, self._send, call)
        return call

    def delivered(self, call: Call) -> None:
        self._undelivered.remove(call)

    def abandoned(self, call: Call) -> None:
        if call.abandoned_at is None:
            call.abandoned_at = monotonic()
            if _is_at_limit(self._conversation):
                call.matters = False  # the agent was cut off, and did not give up

    def fail(self, error: Exception) -> None:
        """End the trial at once, so that the agent can't swallow the error or crash on it."""
        self._conversation.failure = self._conversation.failure or error
        self._group.cancel_scope.cancel()

    async def settle(self) -> None:
        """Once the agent has finished: wait for the calls that will be billed, and raise if it was let down."""
        calls = list(self._undelivered)
        for call in calls:
            self.abandoned(call)
        for call in calls:
            if call.request.in_flight:
                await call.ended.wait()
            if call.matters and self._late_by_waiting(call):
                raise ProviderError(
                    "The agent gave up on a model call that was waiting for quota or for the provider. "
                    "Raise the timeout of its SDK, or lower its concurrency."
                )
        if self._rejection and not self._any_reply:
            raise ProviderError(f"{self._rejection} None of the agent's requests was accepted.")
        if not self._conversation.model_calls:
            self._conversation.flags.add("no_model_call")

    def _late_by_waiting(self, call: Call) -> bool:
        if call.abandoned_at is None:
            return False
        return call.response is None or call.answered_at - self._waited <= call.abandoned_at

    async def _send(self, call: Call) -> None:
        began = monotonic()
        try:
            with self._conversation.clock.paused():
                call.response = await call.request.send()
            call.answered_at = monotonic()
            if reply := call.response.reply:
                self._any_reply = True
                self._keep(call, call.response, reply.seconds, began)
            elif call.matters:
                self._rejection = call.response.rejection
            self._record(call.fields, reply or Reply(""), call.response.rejection)
        except Exception as error:
            if call.matters:
                self.fail(error)
            else:
                self.agent_scope.cancel()
        finally:
            call.ended.set()

    def _keep(self, call: Call, response: Response, seconds: float, began: float) -> None:
        """Only the attempt that succeeded is the agent's time. A replayed reply counts for what it did at first."""
        if not response.replayed:
            self._waited += call.answered_at - began - seconds
            seconds = self._add_span(call.answered_at - seconds, call.answered_at)
            call.request.save(response, seconds)
        self._conversation.clock.add(seconds)

    def _add_span(self, start: float, end: float) -> float:
        """The seconds of it that no earlier attempt overlaps."""
        counted = 0.0
        while self._worked and self._worked[-1][1] > start:
            earlier_start, earlier_end = self._worked.pop()
            counted += earlier_end - earlier_start
            start = min(start, earlier_start)
        self._worked.append((start, end))
        return end - start - counted

    def _record(self, fields: Json, reply: Reply, rejection: str) -> None:
        conversation = self._conversation
        shown = {message.text for message in conversation.messages if message.role == "tool"}
        results = [text for text in last_tool_results(fields) if text not in shown]
        reply.move_tagged_reasoning()
        conversation.model_calls.append(
            ModelCall(
                after=len(conversation.messages),
                results=[redact(clean(text), self._secrets)[:_RESULT_CHARS] for text in results],
                text=redact(reply.text, self._secrets),
                calls=[redact(f"{call.name} {call.arguments}", self._secrets) for call in reply.calls],
                problem=rejection or ("" if reply.stop == "complete" else reply.stop),
                reasoning=redact(reply.reasoning, self._secrets),
                usage=reply.usage,
            )
        )


def _is_at_limit(conversation: Conversation) -> bool:
    return CUT_SHORT.get(conversation.ending or "") == "limit"


@asynccontextmanager
async def open_calls(
    conversation: Conversation, forwarder: Forwarder, secrets: Sequence[str]
) -> AsyncIterator[ModelCalls]:
    """The agent acts inside this. Leaving it raises whatever made the trial an error or an interruption."""
    async with anyio.create_task_group() as group:
        calls = ModelCalls(conversation, forwarder, secrets, group)
        try:
            with calls.agent_scope:
                yield calls
            await calls.settle()
        except Exception as error:
            calls.fail(error)
        group.cancel_scope.cancel()
    if conversation.failure:
        raise conversation.failure
