"""Ctrl-C, SIGTERM and a closed terminal."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine.exiting import forced_exit

_INTERRUPTED = 130


@contextmanager
def heeding_signals(interrupt: Callable[[], None]) -> Iterator[None]:
    """Call `interrupt` on the loop for each signal. A second one ends the process, even if the loop is stuck."""
    loop, heard = asyncio.get_running_loop(), False
    last_resort = forced_exit(_INTERRUPTED)
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle(number: int, _: object) -> None:
        nonlocal heard
        if number == signal.SIGHUP:
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            if heard:  # both the terminal and the shell send one
                return
        elif heard and not last_resort.is_alive():
            last_resort.start()
        heard = True
        loop.call_soon_threadsafe(interrupt)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        last_resort.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
