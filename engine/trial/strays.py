"""Exits and cancellations that escape from other people's code, and would take every trial in the process along."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio


@contextmanager
def strays_as_errors() -> Iterator[None]:
    """Raise an ordinary error in their place. A cancellation that was meant for this task goes on."""
    try:
        yield
    except (SystemExit, asyncio.CancelledError) as stray:
        if isinstance(stray, asyncio.CancelledError) and _is_cancelled():
            raise
        raise RuntimeError(f"{stray!r} was raised inside the trial") from stray


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling()) or anyio.current_effective_deadline() == -math.inf
