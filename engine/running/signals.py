"""Ctrl-C, SIGTERM and a closed terminal.

After the first signal, the trials under way finish. A second Ctrl-C stops the run within five seconds, even if code is
stuck, unless C code holds the GIL.
"""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from engine.exiting import forced_exit
from engine.output import output_descriptors

_INTERRUPTED = 130

os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))  # or a child's signals would count as ours


@contextmanager
def heeding_signals(interrupt: Callable[[], None]) -> Iterator[None]:
    """Call `interrupt` on the loop for each signal. A second one ends the process, even if the loop is stuck."""
    loop, heard = asyncio.get_running_loop(), False
    terminals = [descriptor for descriptor in output_descriptors() if os.isatty(descriptor)]

    def handle(number: int, _: object) -> None:
        nonlocal heard
        if number == signal.SIGHUP:
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            if heard:  # both the terminal and the shell send one
                return
        heard = True
        loop.call_soon_threadsafe(interrupt)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        with _last_resort(numbers):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _last_resort(numbers: Collection[int]) -> Iterator[None]:
    """No handler runs while the main thread is stuck in C, but each signal still reaches the wakeup descriptor."""
    timer, (reader, writer) = forced_exit(_INTERRUPTED), socket.socketpair()

    def listen() -> None:
        heard = False
        with reader:
            while received := reader.recv(1):
                if heard and received[0] in (signal.SIGINT, signal.SIGTERM) and timer.ident is None:
                    timer.start()
                heard = heard or received[0] in numbers

    threading.Thread(target=listen, name="statecheck-signals", daemon=True).start()
    with writer:
        writer.setblocking(False)
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before, warn_on_full_buffer=False)
            timer.cancel()
