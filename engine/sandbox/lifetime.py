"""Keeping a context manager open from one call to the next."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import Generic, TypeVar

import anyio

from engine.errors import sole_error

T = TypeVar("T")
_tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references


class Lifetime(Generic[T]):
    """A context manager that is entered and left in a task of its own, as any that opens a task group must be.

    Neither step is cut short by the caller's cancel scope. One that is still open when the loop ends is left then.
    """

    value: T

    def __init__(self, manager: AbstractAsyncContextManager[T]) -> None:
        self._manager = manager
        self._settled, self._leave, self._left = anyio.Event(), anyio.Event(), anyio.Event()
        self._error: BaseException | None = None

    @property
    def is_open(self) -> bool:
        return not self._left.is_set()

    async def enter(self) -> T:
        task = asyncio.create_task(self._hold())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        try:
            await self._wait_for(self._settled)
        except asyncio.CancelledError:  # it was given up as stuck, and must not go on beside a later one
            task.cancel()
            raise
        return self.value

    async def leave(self) -> None:
        """Raises whatever went wrong since it was entered, such as the crash of a background task."""
        self._leave.set()
        await self._wait_for(self._left)

    async def _hold(self) -> None:
        try:
            async with self._manager as self.value:
                self._settled.set()
                await self._leave.wait()
        except asyncio.CancelledError:
            self._error = RuntimeError("The backend was cancelled from within.")
        except BaseException as error:
            self._error = error
        finally:
            self._settled.set()
            self._left.set()

    async def _wait_for(self, event: anyio.Event) -> None:
        with anyio.CancelScope(shield=True):
            await event.wait()
        error, self._error = self._error, None
        if error:
            raise sole_error(error)
