"""Finding out when the loop is blocked, and by which trial.

While the loop turns, it keeps putting off an alarm. So that rings only in a stall, on top of the code that causes it.
"""

import asyncio
import signal
import threading
from time import monotonic
from types import FrameType
from typing import Self

from engine.stalls import BEAT_SECONDS, STALLS, Stalls
from engine.trial.supervisor import SUPERVISOR, Supervisor

_LONGEST_SAMPLE_SECONDS = 0.25  # a longer gap between alarms means that the process was suspended


class Watchdog:
    """A context manager, for the trials that are started within it.

    Off the main thread, or where other code uses SIGALRM, stalls are still left out of clocks, but nobody is blamed.
    """

    def __enter__(self) -> Self:
        self._stalls = Stalls()
        self._token = STALLS.set(self._stalls)
        self._handler = self._sample
        unused = signal.getsignal(signal.SIGALRM) == signal.SIG_DFL and not any(signal.getitimer(signal.ITIMER_REAL))
        if unused and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGALRM, self._handler)
        self._beat()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._has_the_alarm():
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
        STALLS.reset(self._token)

    def _has_the_alarm(self) -> bool:
        return signal.getsignal(signal.SIGALRM) is self._handler

    def _beat(self) -> None:
        pause = self._stalls.beat()
        self._holder: Supervisor | None = None
        self._held, self._sampled = 0.0, self._stalls.stalled_from
        if self._has_the_alarm():
            signal.setitimer(signal.ITIMER_REAL, pause + 2 * BEAT_SECONDS, BEAT_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(pause, self._beat)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        now, supervisor = monotonic(), SUPERVISOR.get()
        seconds, self._sampled = min(max(now - self._sampled, 0.0), _LONGEST_SAMPLE_SECONDS), now
        self._held = self._held + seconds if supervisor is self._holder else seconds
        self._holder = supervisor
        if supervisor:
            try:
                supervisor.holds_the_loop(seconds, self._held, frame)
            except BaseException:
                self._held = 0.0  # which leaves it time to clean up
                raise
