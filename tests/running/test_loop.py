from contextlib import asynccontextmanager

import anyio

from engine.running import loop
from engine.sandbox.lifetime import Lifetime


def test_a_backend_that_is_still_closing_when_the_loop_ends_logs_no_error(monkeypatch, caplog):
    monkeypatch.setattr(loop, "_LEFTOVER_SECONDS", 0.01)

    @asynccontextmanager
    async def slow_to_close():
        try:
            yield
        finally:
            await anyio.sleep_forever()

    loop.run_loop(Lifetime(slow_to_close()).enter)
    assert caplog.messages == []
