"""A second event loop, for Python agents that call the engine's own model address.

On the engine's loop, a synchronous SDK would wait for ever for a server that it was itself blocking.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import anyio

from engine.errors import ModelStopped, Stuck
from engine.mcp.episode import RemoteEpisode, open_remote
from engine.models.settings import Price
from engine.records.spend import Spend
from engine.sandbox.protocol import ToolResult
from engine.trial.conversation import Conversation
from engine.trial.episode import AgentFunction, Episode
from engine.trial.strays import STRAYS, as_error
from engine.trial.supervisor import SUPERVISOR

T = TypeVar("T")

STUCK_SECONDS = 10.0
"""How long the code of a trial that has ended may go on blocking the loop."""

_TICK_SECONDS = 0.05
_TRIAL: ContextVar[Conversation | None] = ContextVar("trial", default=None)


class AgentLoop:
    """One agent's trials share it, so they can share clients and locks."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(self._new_task)
        self._thread = threading.Thread(target=self._serve, name="agents", daemon=True)
        self._blocker: Conversation | None = None
        self._owners: WeakKeyDictionary[asyncio.Future[Any], Conversation | None] = WeakKeyDictionary()
        self._trials: dict[Conversation, anyio.CancelScope] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._thread.start()
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._watch)
                yield
                group.cancel_scope.cancel()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            await anyio.to_thread.run_sync(self._thread.join, 1)

    async def run(self, function: AgentFunction, conversation: Conversation, price: Price | None) -> str | None:
        _TRIAL.set(conversation)
        async with open_remote(conversation) as remote:
            work = _work(function, _EpisodeFromThread(remote, price))
            with anyio.CancelScope() as self._trials[conversation]:
                try:
                    return await _on_loop(self._loop, work)
                finally:
                    del self._trials[conversation]
                    self._end_if_stuck(conversation)
            raise ModelStopped(
                "The code of a trial that has ended still blocks the event loop. Send blocking work to a thread."
            )

    def _end_if_stuck(self, conversation: Conversation) -> None:
        supervisor, thread = SUPERVISOR.get(), self._thread.ident
        assert supervisor and thread
        if conversation.ending == "time_limit" and conversation is self._blocker is self._running_trial():
            supervisor.end_thread(thread, "has blocked its other trials, and is out of time")

    def _running_trial(self) -> Conversation | None:
        task = asyncio.current_task(self._loop)
        return self._owners.get(task) if task else None

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):  # on leaving, it cancels the tasks that are left
            self._loop.run_forever()

    def _new_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> "asyncio.Task[Any]":
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = _TRIAL.get()
        return task

    async def _watch(self) -> None:
        """While one trial blocks the loop, the others' clocks are paused."""
        while True:
            self._blocker, free = None, threading.Event()
            self._loop.call_soon_threadsafe(free.set)
            await anyio.sleep(_TICK_SECONDS)
            stuck_at = monotonic() + STUCK_SECONDS
            while not free.is_set():
                self._blocker = self._running_trial()
                if self._blocker in self._trials:
                    stuck_at = monotonic() + STUCK_SECONDS
                with ExitStack() as pauses:
                    for conversation, scope in self._trials.items():
                        if monotonic() > stuck_at:
                            scope.cancel()
                        elif conversation is not self._blocker:
                            pauses.enter_context(conversation.clock.paused())
                    await anyio.sleep(_TICK_SECONDS)


async def _work(function: AgentFunction, episode: Episode) -> str | None:
    try:
        return await function(episode)
    except STRAYS as stray:
        raise as_error(stray) from stray
    except Stuck:
        return None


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
