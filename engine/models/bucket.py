"""Keeping to a rate. Time is passed in, as monotonic seconds."""

import math

HEADROOM = 0.99  # of a stated limit, since requests don't arrive as evenly as they leave
BURST_SECONDS = 0.25
CATCH_UP_SECONDS = 1.0  # what is made up when calls were waiting and the event loop came late
FORGOTTEN_AT_GROWTH = 100


class TokenBucket:
    """A bucket that may run into debt, so that a call of any size passes in the end.

    Its rate is this process's share of the lower of two: one that was configured, and one that was learned. The
    learned rate grows slowly, then quickly, and is then forgotten, unless it is learned again.
    """

    def __init__(self, per_minute: float | None = None) -> None:
        self.rate = self._configured = per_minute / 60 * HEADROOM if per_minute else math.inf
        self._learned = math.inf
        self._grows_from = 0.0
        self._hold_seconds = 0.0
        self._level = 0.0
        self._filled_at = 0.0

    @property
    def in_debt(self) -> bool:
        return self._level < 0

    @property
    def at_configured_rate(self) -> bool:
        return self.rate == self._configured

    def learn(self, rate: float, grows_from: float, hold_seconds: float = 10.0) -> None:
        """Keep to `rate` per second. It will have grown by a quarter `hold_seconds` after `grows_from`."""
        self._learned, self._grows_from, self._hold_seconds = rate, grows_from, hold_seconds
        self.rate = min(self._configured, rate)

    def restart_growth(self, grows_from: float) -> None:
        self._grows_from = grows_from

    def delay(self, now: float, share: float) -> float:
        """Seconds until the next call may go."""
        if self._learned != math.inf:
            self._grow(now)
        if self.rate == math.inf:
            self._level = 0.0
            return 0.0
        if now < self._filled_at:
            return self._filled_at - now
        rate = self.rate * share
        most = rate * (CATCH_UP_SECONDS if self._level < 0 else BURST_SECONDS)
        filled = min(self._level + (now - self._filled_at) * rate, most)
        self._level = max(filled, min(self._level, rate * CATCH_UP_SECONDS))
        self._filled_at = now
        return max(0.0, -self._level / rate)

    def drain(self, until: float) -> None:
        """Save nothing up before then: calls that were held back must not all leave at once."""
        self._level, self._filled_at = min(self._level, 0.0), until

    def take(self, amount: float) -> None:
        """A negative amount gives back what was reserved and not used."""
        if self.rate != math.inf:
            self._level -= amount

    def _grow(self, now: float) -> None:
        growth = 1 + (max(now - self._grows_from, 0.0) / self._hold_seconds) ** 3 / 4
        if growth >= FORGOTTEN_AT_GROWTH:
            self._learned = math.inf
        self.rate = min(self._configured, self._learned * growth)
