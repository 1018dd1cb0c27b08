"""Rates: keeping to one, and finding one that nobody stated. Time is passed in, as monotonic seconds."""

import math

from msgspec import Struct

HEADROOM = 0.985  # of a stated limit, since requests don't arrive as evenly as they leave
BURST_SECONDS = 0.1


class Pace:
    """A token bucket that may run into debt, so that a call of any size passes in the end.

    Its rate is this process's share of the lower of two: one that was configured, and one that was learned. The
    learned rate creeps up, then races up and is forgotten, unless it is learned again.
    """

    def __init__(self, per_minute: float | None = None) -> None:
        self.rate = self._configured = per_minute / 60 * HEADROOM if per_minute else math.inf
        self.burst = BURST_SECONDS
        self._learned = math.inf
        self._learned_at = 0.0
        self._calm = 0.0
        self._level = 0.0
        self._filled_at = 0.0

    def learn(self, rate: float, now: float, calm: float = 10.0) -> None:
        """Keep to `rate` per second. It will have grown by a quarter after `calm` seconds."""
        self._learned, self._learned_at, self._calm = rate, now, calm
        self.rate = min(self._configured, rate)

    def delay(self, now: float, share: float) -> float:
        """Seconds until the next call may go."""
        if self._learned != math.inf:
            growth = 1 + ((now - self._learned_at) / self._calm) ** 3 / 4
            self._learned = self._learned if growth < 100 else math.inf
            self.rate = min(self._configured, self._learned * growth)
        if self.rate == math.inf:
            self._level = 0.0
            return 0.0
        rate = self.rate * share
        self._level = min(self._level + (now - self._filled_at) * rate, rate * self.burst)
        self._filled_at = now
        return max(0.0, -self._level / rate)

    def take(self, amount: float) -> None:
        """A negative amount gives back what was reserved and not used."""
        if self.rate != math.inf:
            self._level -= amount


class Ticket(Struct, gc=False):
    """One admitted call."""

    number: int  # calls admitted before it
    at: float
    tokens: float


class Discovery:
    """Finds a limit from refusals alone.

    The provider's allowance is empty at each refusal, so what it accepted between two of them is its rate.
    """

    def __init__(self) -> None:
        self.pace = Pace()
        self._first: Ticket | None = None
        self._refused = 0
        self._was_cut = False

    def refused(self, ticket: Ticket, now: float, share: float) -> None:
        first = self._first = self._first or ticket
        if ticket.number < first.number:
            return
        sent, seconds = ticket.number - first.number, ticket.at - first.at
        if seconds >= 1 and (sent >= 30 or self._refused >= 10):
            self._judge(max(sent - self._refused, 1) / seconds / share, self._refused / sent, seconds, now)
            self._first, self._refused = ticket, 0
        self._refused += 1

    def _judge(self, accepted: float, refused_share: float, seconds: float, now: float) -> None:
        rate = self.pace.rate
        if refused_share > 1 / 3:
            rate, self._was_cut = accepted * 0.97, True
        elif rate == math.inf:
            return  # backing off copes with so few, and they may have nothing to do with our rate
        elif self._was_cut and seconds < 3 and refused_share > 0.02:
            # Slowing down was no cure. Without this, refusals that come at any rate would bring it to nothing.
            rate, self._was_cut = rate * 1.5, False
        else:
            rate, self._was_cut = max(accepted * 0.97, rate * 0.6), True
        self.pace.learn(rate, now, calm=max(10.0, min(50 / rate, 60.0)))
