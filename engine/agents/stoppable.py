"""Running someone else's coroutine so that it stops when it is cancelled, even if it swallows the cancellation."""

import asyncio
import types
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

import anyio

from engine.exiting import never_collect
from engine.trial.strays import as_error
from engine.trial.supervisor import SUPERVISOR, Supervisor, awaited_frames

T = TypeVar("T")

_TRIES, _TRY_SECONDS = 4, 0.5
_given_up: set[Coroutine[Any, Any, Any]] = set()


async def stoppable(coroutine: Coroutine[Any, Any, T]) -> T:
    task, supervisor = asyncio.create_task(_run(coroutine)), SUPERVISOR.get()
    assert supervisor
    outer, supervisor.innermost = supervisor.innermost, task
    try:
        await asyncio.wait([task])
        return task.result()
    finally:
        supervisor.innermost = outer
        await _stop(task, coroutine, supervisor)
        del task  # it holds the agent's exception, whose traceback holds this frame


async def _stop(task: "asyncio.Task[T]", coroutine: Coroutine[Any, Any, T], supervisor: Supervisor) -> None:
    try:
        with anyio.CancelScope(shield=True):
            for _ in range(_TRIES):
                if task.cancel():
                    await asyncio.wait([task], timeout=_TRY_SECONDS)
    finally:  # the supervisor's own cancellation goes through that shield
        if not task.done():
            supervisor.name("ignores its cancellation, and is ended", awaited_frames(coroutine), "The agent")
            _given_up.add(coroutine)
            never_collect(coroutine)
            task.cancel()
        elif not task.cancelled():
            task.exception()  # what it raised as it was stopped is of no interest


async def _run(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        return await _until_given_up(coroutine)
    except (Exception, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as stray:  # a SystemExit would leave this task, and end the loop
        raise as_error(stray) from stray


@types.coroutine
def _until_given_up(coroutine: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
    """What `await` does, with a way out."""
    thrown: BaseException | None = None
    while coroutine not in _given_up:
        try:
            awaited = coroutine.throw(thrown) if thrown else coroutine.send(None)
        except StopIteration as done:
            result: T = done.value
            return result
        try:
            thrown = None
            yield awaited
        except BaseException as error:
            thrown = error
    raise asyncio.CancelledError
