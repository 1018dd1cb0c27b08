"""Rates: keeping to one, and finding one that nobody stated. Time is passed in, as monotonic seconds."""

import math

from msgspec import Struct

HEADROOM = 0.99  # of a stated limit, since requests don't arrive as evenly as they leave
BURST_SECONDS = 0.25
CATCH_UP_SECONDS = 1.0  # what is made up when calls were waiting and the event loop came late
SWAMPED_FROM = 5  # refusals, if they are most of the calls, after which the pace is cut without delay
DEEPEST_CUT = 8  # times, at one go: a provider that counts refusals accepts nothing while it is swamped


class Pace:
    """A token bucket that may run into debt, so that a call of any size passes in the end.

    Its rate is this process's share of the lower of two: one that was configured, and one that was learned. The
    learned rate creeps up, then races up and is forgotten, unless it is learned again.
    """

    def __init__(self, per_minute: float | None = None) -> None:
        self.rate = self._configured = per_minute / 60 * HEADROOM if per_minute else math.inf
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


class Batch(Struct, gc=False):
    """Calls that left together, and so are answered in any order."""

    at: float
    calls_before: int
    tokens_before: float


class Ticket(Struct, gc=False):
    """One admitted call."""

    batch: Batch
    tokens: float  # as reserved


class Estimate:
    """A call's tokens from its size, going by recent calls."""

    def __init__(self) -> None:
        self._tokens = 1.0
        self._bytes = 4.0

    def tokens(self, size: int) -> float:
        return size * self._tokens / self._bytes

    def learn(self, size: int, tokens: int) -> None:
        self._tokens = self._tokens * 0.95 + tokens
        self._bytes = self._bytes * 0.95 + size


class Discovery:
    """Finds a limit on requests, or on tokens, from refusals alone.

    The provider's allowance is empty at each refusal, so what it accepted between two of them is its rate.
    """

    def __init__(self, of_tokens: bool) -> None:
        self.pace = Pace()
        self._of_tokens = of_tokens
        self._first: Batch | None = None
        self._latest = 0.0
        self._refused = 0
        self._refused_tokens = 0.0
        self._used_before = 0.0
        self._last_finding = math.inf
        self._vain_cuts: list[float] = []

    def refused(self, ticket: Ticket, used: float, present: Batch, pause: float, share: float) -> None:
        """`used` is all the requests, or tokens, of the calls that have ended in anything but a refusal."""
        batch, first = ticket.batch, self._first
        if first is None:
            self._begin(batch, used)
        elif batch.at < first.at:
            return
        elif batch.at > self._latest:
            sent, seconds = batch.calls_before - first.calls_before, batch.at - first.at
            swamped = self._refused >= SWAMPED_FROM and self._refused > sent / 2
            if swamped or (seconds >= 1 and (sent >= 30 or self._refused >= 10)):
                tokens = batch.tokens_before - first.tokens_before - self._refused_tokens
                # Either count can fall short: one when calls are slow to arrive, and one when they are slow to end.
                accepted = max(tokens if self._of_tokens else sent - self._refused, used - self._used_before)
                size = max((self._refused_tokens + ticket.tokens) / (self._refused + 1), 1) if self._of_tokens else 1
                # The window opened with a pause, during some of which a small allowance was full and wasted.
                found = max(accepted, size, size * sent / DEEPEST_CUT) / (seconds - min(pause, seconds) / 2) / share
                if rate := self._judge(found, self._refused / max(sent, 1)):
                    self.pace.learn(rate, present.at, self._calm(found, size / rate, pause, seconds))
                self._begin(present, used)  # calls that have already left say nothing of the new pace
                return
        self._latest = max(self._latest, batch.at)
        self._refused += 1
        self._refused_tokens += ticket.tokens

    def _begin(self, batch: Batch, used: float) -> None:
        self._first, self._used_before, self._refused, self._refused_tokens = batch, used, 0, 0.0

    def _judge(self, found: float, refused_share: float) -> float | None:
        """The rate to keep to, if any."""
        many = refused_share > 1 / 3 or (refused_share > 0.15 and self._refused >= SWAMPED_FROM)
        if not many and self.pace.rate == math.inf:
            return None  # backing off copes with so few, and they may have nothing to do with our rate
        rate = found * 0.97 if many else max(found * 0.97, self.pace.rate * 0.6)
        self._vain_cuts = [*self._vain_cuts, self.pace.rate] if refused_share > 0.02 and not many else []
        if len(self._vain_cuts) > 3:
            # Slowing down is no cure. Without this, refusals that come at any rate would bring it to nothing.
            rate, self._vain_cuts = self._vain_cuts[0] * 1.25, []
        return rate

    def _calm(self, found: float, call_seconds: float, pause: float, seconds: float) -> float:
        """A finding is held for long once a second one agrees with it, and the longer the more a refusal costs."""
        confirmed = 0.8 < found / self._last_finding < 1.25
        self._last_finding = found
        return min(max(10.0, 50 * call_seconds, 20 * pause), 60.0) if confirmed else 1.5 * min(max(seconds, 1), 3)
