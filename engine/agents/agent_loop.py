"""A second event loop, for Python agents that call the engine's own model address.

On the engine's loop, a synchronous SDK would wait for ever for a server that it was itself blocking.

An agent's trials share the second loop, because the clients and locks that they share are bound to one loop.

A synchronous SDK works here, and no trial is charged for the time that another blocks. But the trials take turns,
unless the agent calls its SDK in a thread. Stuck code is named and ended when it next runs Python. If it stays in one
blocking call, such as a socket read with no timeout, its trial is graded and the entry stops.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import anyio

from engine.agents.stoppable import stoppable
from engine.errors import ModelStopped, Stuck
from engine.mcp.episode import RemoteEpisode, open_remote
from engine.models.settings import Price
from engine.records.spend import Spend
from engine.sandbox.protocol import ToolResult
from engine.stalls import BEAT_SECONDS
from engine.trial.conversation import Conversation
from engine.trial.episode import Episode
from engine.trial.supervisor import NAMED_AFTER_SECONDS, SUPERVISOR, Supervisor
from engine.trial.threads import interrupt, lift_thread_limits, thread_frames

T = TypeVar("T")
_Function = Callable[[Episode], Coroutine[Any, Any, str | None]]

STUCK_SECONDS = 10.0
"""How long a task that a finished trial left may block the loop, and how long code may take to obey an interruption."""

_CLEAN_UP_SECONDS = 1.0  # for which a cancelled agent may block it


class _Work:
    """One run of an agent's function, as the engine's loop sees it."""

    _task: "asyncio.Task[str | None]"

    def __init__(self, loop: asyncio.AbstractEventLoop, function: _Function, episode: Episode) -> None:
        self.settled = anyio.Event()  # it has finished, or it never will
        self._loop, self._engine_loop = loop, asyncio.get_running_loop()
        self._finished = False
        loop.call_soon_threadsafe(self._start, function, episode)

    async def result(self) -> str | None:
        try:
            await self.settled.wait()
        finally:
            if not self._finished:
                self._loop.call_soon_threadsafe(self._cancel)
        if not self._finished:
            raise ModelStopped(
                "The agent's code blocks the event loop of its trials, and can't be ended. "
                "Give that call a timeout or send it to a thread, then resume."
            )
        return self._task.result()

    def _start(self, function: _Function, episode: Episode) -> None:
        async def work() -> str | None:
            return await stoppable(function(episode))

        self._task = self._loop.create_task(work())
        self._task.add_done_callback(self._finish)

    def _cancel(self) -> None:
        self._task.cancel()

    def _finish(self, task: "asyncio.Task[str | None]") -> None:
        self._finished = True
        if not task.cancelled():
            task.exception()  # or asyncio would log the crash of an agent that had just run out of time
        with suppress(RuntimeError):  # the engine's loop has closed
            self._engine_loop.call_soon_threadsafe(self.settled.set)


@dataclass
class _Trial:
    conversation: Conversation
    work: _Work | None = None
    over: bool = False  # and its code has yet to stop


class AgentLoop:
    """One agent's trials share it, so they can share clients and locks."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(self._new_task)
        self._thread = threading.Thread(target=self._serve, name="agents", daemon=True)
        self._closing = False
        self._owners: WeakKeyDictionary[asyncio.Future[Any], Supervisor | None] = WeakKeyDictionary()
        self._trials: dict[Supervisor | None, _Trial] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._thread.start()
        try:
            await _on_loop(self._loop, lift_thread_limits())
            async with anyio.create_task_group() as group:
                group.start_soon(self._watch)
                yield
                group.cancel_scope.cancel()
        finally:
            self._loop.call_soon_threadsafe(self._close)
            await anyio.to_thread.run_sync(self._thread.join, 1)

    @asynccontextmanager
    async def trial(self, conversation: Conversation) -> AsyncIterator[None]:
        """`run` is called inside this. Leaving it waits for the agent to stop, so that it writes nothing afterwards."""
        trial = self._trials[SUPERVISOR.get()] = _Trial(conversation)
        try:
            yield
        finally:
            trial.over = True
            try:
                if trial.work:
                    with conversation.clock.paused():
                        await trial.work.settled.wait()
            finally:
                del self._trials[SUPERVISOR.get()]

    async def run(self, function: _Function, price: Price | None) -> str | None:
        trial = self._trials[SUPERVISOR.get()]
        async with open_remote(trial.conversation) as remote:
            trial.work = _Work(self._loop, function, _EpisodeFromThread(remote, price))
            return await trial.work.result()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):  # on leaving, it cancels the tasks that are left
            while not self._closing:
                with suppress(SystemExit, Stuck):  # whoever awaits the task that raised it gets it too
                    self._loop.run_forever()

    def _close(self) -> None:
        self._closing = True
        self._loop.stop()

    def _new_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> "asyncio.Task[Any]":
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = SUPERVISOR.get()
        return task

    async def _watch(self) -> None:
        """A stall lasts until the loop answers within a beat, so that a run of short ones counts as one."""
        stalled = False
        while True:
            free = threading.Event()
            self._loop.call_soon_threadsafe(free.set)
            if stalled:
                await self._tick(self._owner(asyncio.current_task(self._loop)))
            else:
                await anyio.sleep(BEAT_SECONDS)
            stalled = not free.is_set()
            while not free.is_set():
                await self._watch_task(asyncio.current_task(self._loop), free)

    def _owner(self, task: "asyncio.Task[Any] | None") -> Supervisor | None:
        return self._owners.get(task) if task else None

    async def _watch_task(self, task: "asyncio.Task[Any] | None", free: threading.Event) -> None:
        """For as long as this task, or a callback, holds the loop. Time goes by ticks, which a suspension stops."""
        owner, thread = self._owner(task), self._thread.ident
        assert thread
        held = overdue = 0.0
        warned = ended = False
        while asyncio.current_task(self._loop) is task and (task or not free.is_set()):
            trial = self._trials.get(owner)
            if owner and trial and not trial.over:
                held = held + BEAT_SECONDS if trial.conversation.clock.running else 0.0
                if held > NAMED_AFTER_SECONDS and not warned:
                    warned = True
                    what = f"has blocked its other trials for {held:.0f} s. Slow code belongs in a thread"
                    owner.name(what, thread_frames(thread), "The agent")
            else:
                overdue += BEAT_SECONDS
                patience = _CLEAN_UP_SECONDS if trial else STUCK_SECONDS
                if overdue > patience:
                    frames = thread_frames(thread)
                    interrupt(thread)  # before printing, during which the loop could go on to another task
                    if owner and not ended:
                        owner.name("blocks its other trials after its own, and is ended", frames, "The agent")
                    ended = True
                if overdue > patience + STUCK_SECONDS:
                    self._give_up()
            await self._tick(owner)

    async def _tick(self, blocker: Supervisor | None) -> None:
        """The other trials' clocks stand still."""
        with ExitStack() as pauses:
            for owner, trial in self._trials.items():
                if owner is not blocker:
                    pauses.enter_context(trial.conversation.clock.paused())
            await anyio.sleep(BEAT_SECONDS)

    def _give_up(self) -> None:
        for trial in self._trials.values():
            if trial.work:
                trial.work.settled.set()


class _EpisodeFromThread(Episode):
    """All that changes the trial is done on the engine's loop."""

    def __init__(self, remote: RemoteEpisode, price: Price | None) -> None:
        super().__init__(remote.conversation, price)
        self._remote = remote
        self._engine_loop = asyncio.get_running_loop()

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, *, key: str | None = None
    ) -> ToolResult:
        return await _on_loop(self._engine_loop, self._remote.call_tool(name, arguments, key))

    async def say(self, text: str) -> str | None:
        return await _on_loop(self._engine_loop, self._remote.say(text))

    def _charge(self, spend: Spend) -> None:
        self._engine_loop.call_soon_threadsafe(super()._charge, spend)


async def _on_loop(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
