"""Exits and cancellations that escape from other people's code, and would take every trial in the process along."""

import asyncio
import math

import anyio

from engine.errors import Stuck

STRAYS = (SystemExit, asyncio.CancelledError, Stuck)


def as_error(caught: BaseException) -> Exception:
    """An ordinary error in place of a stray. A cancellation that was meant for this task is raised again instead."""
    if isinstance(caught, Exception):
        return caught
    if isinstance(caught, asyncio.CancelledError):
        task = asyncio.current_task()
        if (task and task.cancelling()) or anyio.current_effective_deadline() == -math.inf:
            raise caught
    error = RuntimeError(str(caught) if isinstance(caught, Stuck) else f"{caught!r} was raised inside the trial")
    error.__cause__ = caught
    return error
