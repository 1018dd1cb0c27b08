"""Reading a slow stream in batches, because waking for each token costs more than all else in a trial.

While a socket's SO_RCVLOWAT is high, the kernel collects what arrives and wakes nobody, unless the connection ends.
Linux reports the waiting bytes as soon as the option is lowered again. Other systems read each token as it comes.
"""

import asyncio
import socket
import sys

# The end of a reply is noticed late by at most one pause.
SHORTEST_PAUSE_SECONDS = 0.03
LONGEST_PAUSE_SECONDS = 1.0
PAUSE_SHARE = 0.015  # of the call's time so far

_SMALL_READ_BYTES = 1200  # less than a full packet, so a long reply that is merely in transit is never paused
_PROMPT_READS = 32  # a reply that ends within this many small reads is not delayed at all
_BATCH_BYTES = 1 << 15  # a higher mark would make the kernel enlarge the socket's buffer


class ReadBatching:
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._socket = transport.get_extra_info("socket") if sys.platform == "linux" else None
        self._small_reads = 0
        self._timer: asyncio.TimerHandle | None = None
        self._resume_at = 0.0

    def after_read(self, size: int, now: float, sent_at: float) -> float:
        """Pause if the reply comes token by token. Gives the seconds until reading goes on."""
        if size < _SMALL_READ_BYTES:
            self._small_reads += 1
        if self._small_reads < _PROMPT_READS or self._socket is None:
            return 0.0
        if self._timer is None:
            pause = min(max(SHORTEST_PAUSE_SECONDS, PAUSE_SHARE * (now - sent_at)), LONGEST_PAUSE_SECONDS)
            # Pauses end on a common beat, so that one wake-up serves many connections.
            self._resume_at = now + pause - (now + pause) % SHORTEST_PAUSE_SECONDS
            self._timer = asyncio.get_running_loop().call_later(self._resume_at - now, self._resume)
            self._wake_at(_BATCH_BYTES)
        return max(0.0, self._resume_at - now)

    def reset(self) -> None:
        """The reply has ended, and the next begins without a pause."""
        self._small_reads = 0
        if self._timer:
            self._timer.cancel()
            self._resume()

    def _resume(self) -> None:
        self._timer = None
        self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        if self._socket and not self._transport.is_closing():
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
