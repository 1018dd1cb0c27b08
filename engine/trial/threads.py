"""The threads in which trials run blocking code: having enough of them, finding them and ending them.

No trial waits for a free thread, because asyncio's and anyio's default limits are lifted on the engine's loop.
"""

import asyncio
import ctypes
import math
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass
from functools import partial
from threading import Thread
from types import FrameType
from typing import ParamSpec, TypeVar

import anyio.to_thread

from engine.errors import Stuck

T = TypeVar("T")
P = ParamSpec("P")


@dataclass
class _Limits:
    """A loop's own, while they are lifted."""

    executor: ThreadPoolExecutor
    tokens: float
    borrowers: int = 0


_LIFTED: dict[asyncio.AbstractEventLoop, _Limits] = {}


async def lift_thread_limits() -> None:
    """For the running loop. A trial's wait for a free thread would count as its agent's time."""
    asyncio.get_running_loop().set_default_executor(_UnlimitedThreads())
    anyio.to_thread.current_default_thread_limiter().total_tokens = math.inf


@asynccontextmanager
async def unlimited_threads() -> AsyncIterator[None]:
    """For a loop that may be our caller's. It gets its limits back when the last of the runs on it ends."""
    loop, limiter = asyncio.get_running_loop(), anyio.to_thread.current_default_thread_limiter()
    if loop not in _LIFTED:
        executor = getattr(loop, "_default_executor", None)  # no public call gives it, and uvloop hides it
        _LIFTED[loop] = _Limits(executor or ThreadPoolExecutor(thread_name_prefix="asyncio"), limiter.total_tokens)
        await lift_thread_limits()
    limits = _LIFTED[loop]
    limits.borrowers += 1
    try:
        yield
    finally:
        limits.borrowers -= 1
        if not limits.borrowers:
            del _LIFTED[loop]
            loop.set_default_executor(limits.executor)
            limiter.total_tokens = limits.tokens


class _UnlimitedThreads(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(max_workers=sys.maxsize)

    def submit(self, function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> Future[T]:
        def run(context: Context) -> T:  # `busy_threads` looks for these two names
            return work()

        work = partial(function, *arguments, **options)
        return super().submit(run, copy_context())


def busy_threads() -> Iterator[tuple[int, Context, list[FrameType]]]:
    """Each thread that works for a task: its id, that task's context, and the frames of the work."""
    for thread, innermost in sys._current_frames().items():
        frames = outer_frames(innermost)
        for place, frame in enumerate(frames):
            if _starts_work(frame) and isinstance(context := frame.f_locals.get("context"), Context):
                yield thread, context, frames[place:]
                break


def _starts_work(frame: FrameType) -> bool:
    """Which method of anyio's worker thread holds the context differs between its releases."""
    return frame.f_code.co_name == "run" or isinstance(frame.f_locals.get("self"), Thread)


def interrupt(thread: int) -> None:
    """Raise Stuck in a thread, as soon as it next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stuck))


def thread_frames(thread: int) -> list[FrameType]:
    return outer_frames(sys._current_frames().get(thread))


def outer_frames(frame: FrameType | None) -> list[FrameType]:
    """A stack, from the outermost frame."""
    return [each for each, _ in traceback.walk_stack(frame)][::-1] if frame else []
