"""Ending the process, even if other people's code is stuck. Every record is in its file already."""

import atexit
import ctypes
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

WAIT_SECONDS = 5.0


def forced_exit(status: int) -> threading.Timer:
    """A timer, not yet started, that ends the process."""

    def end() -> None:
        with suppress(OSError):
            os.write(2, b"Stopped without waiting for code that is stuck.\n")
        os._exit(status)

    timer = threading.Timer(WAIT_SECONDS, end)
    timer.daemon = True
    return timer


def never_collect(unfinished: object) -> None:
    """For a task or a coroutine that is given up. To collect it, even as Python exits, would resume its code."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(unfinished))


def exit_promptly(status: int) -> NoReturn:
    """Python waits for every thread before it runs the exit handlers, which then have all the time that they need."""
    timer = forced_exit(status)
    timer.start()
    atexit.register(timer.cancel)
    sys.exit(status)
