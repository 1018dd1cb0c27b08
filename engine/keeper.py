"""Runs one command, and leaves none of its processes behind. A script: keeper.py LIFELINE COMMAND...

LIFELINE is the descriptor of a socket to the engine. When that closes, as it does even if the engine is killed, the
command is ended. The keeper's last act is to write there the command's exit status, or why it could not start.
It imports only the standard library, so that it starts in milliseconds.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

COMMAND = (sys.executable, "-I", "-S", __file__)
_PR_SET_CHILD_SUBREAPER = 36


def _keep(lifeline: int, command: list[str]) -> str:
    if sys.platform == "linux":  # orphans then fall to this process, even those that left its group
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(command)
    except OSError as error:
        return f"unstarted {error.errno}"
    threading.Thread(target=_end_with, args=(lifeline, child), daemon=True).start()
    status = child.wait()
    _end_orphans()
    return f"exited {status}"


def _end_with(lifeline: int, child: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        waiting = select.poll()  # a read would not wait, if the command shares the socket and has unblocked it
        waiting.register(lifeline, select.POLLIN)
        waiting.poll()
    child.kill()


def _end_orphans() -> None:
    with contextlib.suppress(ChildProcessError, PermissionError):  # none is left, or none that we may end
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in _children():
                    os.kill(pid, signal.SIGKILL)
                os.wait()


def _children() -> Iterator[int]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)


if __name__ == "__main__":
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: None)  # a script may signal its whole group, which this process leads
    try:
        os.write(int(sys.argv[1]), _keep(int(sys.argv[1]), sys.argv[2:]).encode())
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
