"""Exits and cancellations that escape from other people's code, and would take every trial in the process along."""

import asyncio
import math

import anyio

STRAYS = (SystemExit, asyncio.CancelledError)


def as_bug(stray: BaseException) -> RuntimeError:
    """An ordinary error to raise in its place. A cancellation that was meant for this task goes on instead."""
    if isinstance(stray, asyncio.CancelledError):
        task = asyncio.current_task()
        if (task and task.cancelling()) or anyio.current_effective_deadline() == -math.inf:
            raise stray
    bug = RuntimeError(f"{stray!r} was raised inside the trial")
    bug.__cause__ = stray
    return bug
