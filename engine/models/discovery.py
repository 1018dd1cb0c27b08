"""Finding a limit that nobody stated, from the provider's refusals alone."""

import math

from msgspec import Struct

from engine.models.bucket import TokenBucket
from engine.models.counting import Amounts, Unit

OVERLOADED_FROM = 5  # refusals, if they are most of the calls, after which the rate is cut without delay
DEEPEST_CUT = 8  # times, at one go: a provider that counts refusals accepts nothing while it is overloaded


class Batch(Struct, gc=False):
    """Calls that left together, and so are answered in any order."""

    at: float
    sent_before: Amounts


class Permit(Struct, gc=False):
    """One admitted call."""

    batch: Batch
    reserved: Amounts
    number: float  # in the order of admission


class RateDiscovery:
    """The provider's allowance is empty at each refusal, so what it accepted between two of them is its rate."""

    def __init__(self, unit: Unit, now: float) -> None:
        self.bucket = TokenBucket()
        self._unit = unit
        self._created_at = now
        self._start: Batch | None = None  # of the window that is being measured
        self._latest_refused_at = 0.0
        self._latest_refused_number = 0.0
        self._refusals_in_a_row = 0
        self._refusals = 0
        self._refused_amount = 0.0
        self._used_before = 0.0
        self._last_measured = math.inf
        self._useless_cuts: list[float] = []

    def refused(self, permit: Permit, used: float, present: Batch, pause: float, share: float) -> None:
        """`used` is the amount of all the calls that have ended in anything but a refusal."""
        self._slow_down_if_in_a_row(permit, present.at, pause, share)
        batch, start = permit.batch, self._start
        if start is None:
            self._begin_window(batch, used)
        elif batch.at < start.at:
            return
        elif batch.at > self._latest_refused_at and self._window_is_long_enough(start, batch):
            self._measure(start, permit, used, present.at, pause, share)
            self._begin_window(present, used)  # calls that have already left say nothing of the new rate
            return
        self._latest_refused_at = max(self._latest_refused_at, batch.at)
        self._refusals += 1
        self._refused_amount += permit.reserved[self._unit]

    def _slow_down_if_in_a_row(self, permit: Permit, now: float, pause: float, share: float) -> None:
        """Where refusals count against the quota, waiting for a measurement would only add to the debt."""
        if permit.number > self._latest_refused_number + 1:
            self._refusals_in_a_row = 0
        self._refusals_in_a_row += 1
        self._latest_refused_number = max(self._latest_refused_number, permit.number)
        if self._refusals_in_a_row >= OVERLOADED_FROM and self.bucket.rate == math.inf:
            sent = max(permit.batch.sent_before[self._unit], permit.reserved[self._unit], 1)
            mean_rate = sent / max(now - self._created_at, 2)
            self.bucket.learn(mean_rate / share, now + pause, hold_seconds=1)
        elif self._refusals_in_a_row > 1:
            self.bucket.restart_growth(now + pause)

    def _window_is_long_enough(self, start: Batch, end: Batch) -> bool:
        calls = end.sent_before.requests - start.sent_before.requests
        if self._refusals >= OVERLOADED_FROM and self._refusals > calls / 2:
            return True
        return end.at - start.at >= 1 and (calls >= 30 or self._refusals >= 10)

    def _measure(self, start: Batch, permit: Permit, used: float, now: float, pause: float, share: float) -> None:
        end, unit = permit.batch, self._unit
        calls, seconds = end.sent_before.requests - start.sent_before.requests, end.at - start.at
        not_refused = end.sent_before[unit] - start.sent_before[unit] - self._refused_amount
        answered = used - self._used_before
        call_size = max((self._refused_amount + permit.reserved[unit]) / (self._refusals + 1), 1)
        # Either count can fall short: one when calls are slow to arrive, and one when they are slow to end.
        accepted = max(not_refused, answered, call_size, call_size * calls / DEEPEST_CUT)
        # The window opened with a pause, during some of which a small allowance was full and wasted.
        measured = accepted / (seconds - min(pause, seconds) / 2) / share
        rate = self._new_rate(measured, self._refusals / max(calls, 1))
        if rate is None:
            return
        confirmed = answered > 0 and 0.8 < measured / self._last_measured < 1.25
        self._last_measured = measured if answered > 0 else math.inf
        self.bucket.learn(rate, now + pause, _hold_seconds(confirmed, call_size / rate, pause, seconds))

    def _begin_window(self, batch: Batch, used: float) -> None:
        self._start = batch
        self._used_before = used
        self._refusals = 0
        self._refused_amount = 0.0

    def _new_rate(self, measured: float, refused_share: float) -> float | None:
        many = refused_share > 1 / 3 or (refused_share > 0.15 and self._refusals >= OVERLOADED_FROM)
        if not many and self.bucket.rate == math.inf:
            return None  # backing off copes with so few, and they may have nothing to do with our rate
        if many or refused_share <= 0.02:
            self._useless_cuts = []
        else:
            self._useless_cuts.append(self.bucket.rate)
        if len(self._useless_cuts) > 3:
            # Slowing down has not helped. Without this, refusals that come at any rate would bring it to nothing.
            rate_before_cuts, self._useless_cuts = self._useless_cuts[0], []
            return rate_before_cuts * 1.25
        return measured * 0.97 if many else max(measured * 0.97, self.bucket.rate * 0.6)


def _hold_seconds(confirmed: bool, call_seconds: float, pause: float, window_seconds: float) -> float:
    """A rate is held for long once a second measurement agrees with it, and the longer the more a refusal costs."""
    if confirmed:
        return min(max(10.0, 50 * call_seconds, 20 * pause), 60.0)
    return max(1.5 * min(max(window_seconds, 1), 3), min(10 * call_seconds, 10.0))
