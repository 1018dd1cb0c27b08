"""One writer at a time for each run."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engine.errors import InputError
from engine.files.writing import as_input_error

_WORKER_EXIT_SECONDS = 10.0


@contextmanager
def locked(run: Path) -> Iterator[int]:
    """Hold the run's lock. Workers inherit the descriptor, so it is free only when the last of them is gone."""
    with ExitStack() as stack:
        with as_input_error(f"{run} can't be written to", "Choose another output folder."):
            run.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(run / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            _take(run, descriptor)
        yield descriptor


def _take(run: Path, descriptor: int) -> None:
    deadline = time.monotonic() + _WORKER_EXIT_SECONDS
    while not _try_lock(descriptor):
        if _holder_is_running(run / ".lock") or time.monotonic() > deadline:
            raise InputError(f"{run} is being written by another process. Wait for it, or choose another output.")
        time.sleep(0.05)  # the workers of a killed run are on their way out
    os.write(descriptor, b"%-12d" % os.getpid())


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _holder_is_running(path: Path) -> bool:
    try:
        os.kill(int(path.read_bytes()), 0)
    except (ProcessLookupError, ValueError):
        return False
    except PermissionError:
        pass
    return True
