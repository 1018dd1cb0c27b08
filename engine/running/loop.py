"""The event loop."""

import asyncio
import inspect
import traceback
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import uvloop

from engine.errors import ungrouped
from engine.exiting import never_collect

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LOOP_OPTIONS = {"use_uvloop": True}
_LEFTOVER_SECONDS = 2.0


def run_loop(function: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
    """Like `asyncio.run`, but tasks and threads that other people's code has left behind can't keep it waiting."""

    async def start() -> T:
        return await function(*arguments)

    async def wait() -> T:
        return await work

    runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
    loop = runner.get_loop()
    work = loop.create_task(start())
    try:
        with ungrouped(SystemExit):
            while True:
                try:
                    return runner.run(wait())
                except SystemExit as stray:  # it stops the loop, though whoever awaits its task gets it too
                    if work.done() or not _came_from_a_task(stray):
                        raise
    finally:
        leftovers = asyncio.all_tasks(loop)
        for task in leftovers:
            task.cancel()
        if leftovers:  # first, so that each closes its own generators
            loop.run_until_complete(asyncio.wait(leftovers, timeout=_LEFTOVER_SECONDS))
        if all(task.done() for task in leftovers):  # a generator that a task is still running can't be closed
            closing = loop.create_task(loop.shutdown_asyncgens())
            loop.run_until_complete(asyncio.wait([closing], timeout=_LEFTOVER_SECONDS))
        for task in asyncio.all_tasks(loop):
            never_collect(task)
        loop.close()


def _came_from_a_task(error: BaseException) -> bool:
    """And not from a signal handler of the program that called us."""
    return any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame, _ in traceback.walk_tb(error.__traceback__))
