"""The event loop."""

import asyncio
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

    async def main() -> T:
        return await function(*arguments)

    runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
    loop = runner.get_loop()
    try:
        with ungrouped():
            return runner.run(main())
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
