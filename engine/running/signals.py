"""Ctrl-C, SIGTERM and a closed terminal."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_EXIT_SECONDS = 5.0
_INTERRUPTED = 130


@contextmanager
def heeding_signals(interrupt: Callable[[], None]) -> Iterator[None]:
    """Call `interrupt` on the loop for each signal. A second one ends the process, even if the loop is stuck."""
    loop, heard = asyncio.get_running_loop(), False
    last_resort = threading.Timer(_EXIT_SECONDS, _exit)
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


def _exit() -> None:
    """Every record is in its file already."""
    with suppress(OSError):
        os.write(2, b"Stopped without waiting for code that is stuck. Run the same command to resume.\n")
    os._exit(_INTERRUPTED)
