"""Reading slow streams in batches, because waking for each token costs more than all else in a trial.

While a socket's SO_RCVLOWAT is high, the kernel collects what arrives, and wakes the reader only for a full batch or a
lost connection. A reply that has ended stops growing, so a timer counts each paused socket's unread bytes, and lowers
the option when the count stands still. Linux then reports those bytes at once. Other systems read each token.
"""

import asyncio
import socket
import sys
import time

if sys.platform == "linux":
    from fcntl import ioctl
    from termios import FIONREAD

# The end of a reply is noticed at the second check after it, so at most twice these late.
CHECK_SECONDS = 0.02
CHECK_SHARE = 0.008  # of the call's time so far, if that is longer
LONGEST_CHECK_SECONDS = 0.5

_SMALL_READ_BYTES = 1200  # less than a full packet, so a long reply that is merely in transit is never paused
_PROMPT_READS = 32  # a reply that ends within this many small reads is not delayed at all
_BATCH_BYTES = 1 << 15  # a higher mark would make the kernel enlarge the socket's buffer
_ZERO = bytes(4)  # as a C int


class BatchedSocket:
    def __init__(self, transport: asyncio.Transport, checker: "PauseChecker") -> None:
        self.paused = False
        self.grew_at = 0.0
        self.check_at = 0.0
        self._transport = transport
        self._socket = transport.get_extra_info("socket")
        self._checker = checker
        self._small_reads = 0
        self._sent_at = 0.0
        self._unread = _ZERO

    def after_read(self, size: int, sent_at: float) -> None:
        """Pause if the reply comes token by token."""
        if size < _SMALL_READ_BYTES:
            self._small_reads += 1
        self._sent_at, self._unread = sent_at, _ZERO
        if self._small_reads >= _PROMPT_READS and not self.paused and sys.platform == "linux":
            self.paused = True
            self._wake_at(_BATCH_BYTES)
            self._plan_check(time.monotonic())
            self._checker.add(self)

    def reset(self) -> None:
        """The reply has ended, and the next begins without a pause."""
        self._small_reads = 0
        if self.paused:
            self._resume()

    def check(self, now: float) -> None:
        unread = self._unread if self._transport.is_closing() else ioctl(self._socket, FIONREAD, _ZERO)
        if unread == self._unread:
            self._resume()
        else:
            self._unread, self.grew_at = unread, now
            self._plan_check(now)

    def _plan_check(self, now: float) -> None:
        self.check_at = now + min(CHECK_SHARE * (now - self._sent_at), LONGEST_CHECK_SECONDS)

    def _resume(self) -> None:
        self.paused = False
        self._checker.remove(self)
        self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        if not self._transport.is_closing():
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)


class PauseChecker:
    """One timer for all the paused sockets of a pool."""

    def __init__(self) -> None:
        self._paused: set[BatchedSocket] = set()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, paused: BatchedSocket) -> None:
        self._paused.add(paused)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)

    def remove(self, paused: BatchedSocket) -> None:
        self._paused.remove(paused)
        if self._timer and not self._paused:
            self._timer.cancel()
            self._timer = None

    def _check(self) -> None:
        """A socket whose turn would come before the next round is checked in this one."""
        now = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)
        next_round = now + CHECK_SECONDS
        for due in [paused for paused in self._paused if paused.check_at < next_round]:
            due.check(now)
