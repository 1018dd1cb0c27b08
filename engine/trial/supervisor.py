"""Naming and ending a trial's code when it is stuck, whether it holds the loop, a thread or an await.

An agent is ended at its time limit, even if it swallows cancellation or is in a thread. A tool or a check is ended once
it has blocked the loop for 60 seconds, or has run for five seconds longer than the whole time limit.

Code that blocks the loop can be ended only when the engine runs in the main thread, and not if it never returns from C.
Neither such code nor a tool can be ended if it catches every BaseException.
"""

import asyncio
import contextlib
import traceback
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

from engine.errors import Stuck
from engine.redact import without_secrets
from engine.terminal import say
from engine.trial.conversation import Conversation
from engine.trial.threads import busy_threads, interrupt, outer_frames

NAMED_AFTER_SECONDS = 10.0
MOST_BLOCKING_SECONDS = 60.0  # for which a tool, a check or a reset may hold the loop
SLACK_SECONDS = 5.0  # by which one may outlast the agent's whole time limit
_LEAST_BLOCKING_SECONDS = 1.0  # below which code is not interrupted, since it may be the engine's own
_POLL_SECONDS = 2.0
_SHOWN_FRAMES = 6

SUPERVISOR: ContextVar["Supervisor | None"] = ContextVar("supervisor", default=None)


class Supervisor:
    """A context manager around one trial. A stuck agent has run out of time, and anything else is an error."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation: Conversation | None = conversation  # only while it runs: a context can outlive a trial
        self.innermost = self._task = asyncio.current_task()  # the task to ask for a stack
        meter = conversation.meter
        self._trial = meter.task, meter.model, meter.repeat
        self._error: Stuck | None = None
        self._cancellations = 0
        self._named = False
        self._progress, self._waited = 0, 0.0

    def __enter__(self) -> Self:
        self._token = SUPERVISOR.set(self)
        self._timer = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._poll)
        return self

    def __exit__(self, *_: object) -> None:
        assert self.conversation
        self._timer.cancel()
        if self.conversation.ending == "time_limit" and (frames := self._end_threads()):
            self.name("is out of time, and its thread is ended", frames, "The agent")
        SUPERVISOR.reset(self._token)
        for _cancellation in range(self._cancellations):
            assert self._task
            self._task.uncancel()
        self.conversation = self.innermost = self._task = None
        if self._error:
            raise self._error from None

    def holds_the_loop(self, seconds: float, in_a_row: float, frame: FrameType | None) -> None:
        """Called from a signal handler, on top of this trial's own code, which has blocked for `seconds` more."""
        if (conversation := self.conversation) is None:
            return
        if conversation.clock.running:
            conversation.clock.add(seconds)
        if in_a_row < _LEAST_BLOCKING_SECONDS:
            return
        what = f"has blocked every trial in its process for {in_a_row:.0f} s"
        if _is_agents_turn(conversation):
            if conversation.clock.seconds >= conversation.limits.seconds:
                conversation.end("time_limit")
                raise self.name(f"{what}, and is out of time", outer_frames(frame))
        elif in_a_row >= min(MOST_BLOCKING_SECONDS, _patience(conversation)):
            self._error = self.name(f"{what}, and is ended", outer_frames(frame))
            raise self._error
        if in_a_row >= NAMED_AFTER_SECONDS and not self._named:
            self.name(f"{what}. Slow code belongs in a thread", outer_frames(frame))

    def name(self, what: str, frames: Iterable[FrameType], culprit: str = "") -> Stuck:
        """Tell the user what is stuck, and where. The frames go from the outermost."""
        culprit = culprit or _culprit(self.conversation)
        message = f"{culprit} {what}:\n{stack_text(frames)}"
        task, model, repeat = self._trial
        self._named = True
        with contextlib.suppress(RuntimeError):  # the stuck code may itself be printing
            say(f"{task}   {model} #{repeat}: {message}")
        return Stuck(message)

    def _poll(self) -> None:
        conversation = self.conversation
        assert conversation and self._task
        self._timer = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._poll)
        if self._error:  # anyio's cancellation would wait for a thread, or for a shielded hook
            self._cancellations += self._task.cancel()
            return
        waits_for_others = _is_agents_turn(conversation) or not (
            conversation.clock.running or _is_opening(conversation)
        )
        if waits_for_others or self._progress != len(conversation.messages):
            self._progress, self._waited = len(conversation.messages), 0.0
            return
        self._waited += _POLL_SECONDS
        if self._waited >= _patience(conversation):
            self._end_what_waits()

    def _end_what_waits(self) -> None:
        frames = self._end_threads() or (awaited_frames(self.innermost.get_coro()) if self.innermost else ())
        self._error = self.name(f"has not returned after {self._waited:.0f} s, and is ended", frames)

    def _end_threads(self) -> list[FrameType]:
        """End all that threads are doing for this trial, and give the stack of one of them."""
        stack: list[FrameType] = []
        for thread, context, frames in busy_threads():
            if context.get(SUPERVISOR) is self:
                interrupt(thread)
                stack = frames
        return stack


def stack_text(frames: Iterable[FrameType]) -> str:
    """The innermost few, as in a traceback."""
    stack = traceback.StackSummary.extract((frame, frame.f_lineno) for frame in list(frames)[-_SHOWN_FRAMES:])
    return without_secrets("".join(stack.format()).rstrip())


@contextlib.contextmanager
def asked_for_its_stack() -> Iterator[None]:
    """For a task that does a part of the trial's work, and so is where that would be stuck."""
    supervisor = SUPERVISOR.get()
    assert supervisor
    outer, supervisor.innermost = supervisor.innermost, asyncio.current_task()
    try:
        yield
    finally:
        supervisor.innermost = outer


def awaited_frames(coroutine: Any) -> Iterator[FrameType]:
    """Where a suspended coroutine is, from the outermost frame."""
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame
        coroutine = getattr(coroutine, "cr_await", None) or frame.f_locals.get("coroutine")


def _is_agents_turn(conversation: Conversation) -> bool:
    return conversation.agent_runs_code and not conversation.turn.locked()


def _is_opening(conversation: Conversation) -> bool:
    return not conversation.environment.is_open


def _patience(conversation: Conversation) -> float:
    """A system may be slow to start, however little time its agents are given."""
    patience = conversation.limits.seconds + SLACK_SECONDS
    return max(patience, MOST_BLOCKING_SECONDS) if _is_opening(conversation) else patience


def _culprit(conversation: Conversation | None) -> str:
    assert conversation
    if _is_agents_turn(conversation):
        return "The agent"
    if _is_opening(conversation):
        return "The backend"
    answered = {message.call for message in conversation.messages}
    last = next((message for message in reversed(conversation.messages) if message.role != "tool"), None)
    waiting = [call for call in (last.calls if last else ()) if call.number not in answered]
    if waiting:
        return f'The tool "{waiting[0].name}"'
    return "The agent" if conversation.agent_runs_code else "A check"
