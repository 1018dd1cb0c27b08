"""Finding a trial's threads depends on how anyio starts them, so a release that changes this must fail a test."""

import asyncio
import threading
from contextvars import ContextVar

import anyio.to_thread
import pytest

from engine.trial.threads import busy_threads, unlimited_threads

OWNER = ContextVar("owner", default=None)


@pytest.mark.anyio
@pytest.mark.parametrize("to_thread", [anyio.to_thread.run_sync, asyncio.to_thread])
async def test_a_thread_is_found_with_the_context_of_its_task(to_thread):
    def is_found():
        found = [thread for thread, context, _ in busy_threads() if context.get(OWNER) is to_thread]
        return found == [threading.get_ident()]

    OWNER.set(to_thread)
    async with unlimited_threads():
        assert await to_thread(is_found)
