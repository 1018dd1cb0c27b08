"""One endpoint's quota of requests, tokens and connections, and the queue for it.

Calls are paced evenly at 99% of `rpm`, `tpm` and `output_tpm`. Tokens are estimated before a call and settled after it.
The unused part of an output cap is given back, except for a minute after a refusal for tokens.

Without `rpm`, each worker starts with 16 calls in flight, and doubles that four times a second. Calls are paced once
the provider's headers say that a limit is nearly spent, or it refuses more than 15% of them or five in a row. The pace
is then the stated limit, or the rate that was accepted, and it climbs again until the next refusal.

`Retry-After` holds the whole endpoint, in every worker. Trials under way go before new ones. Waiting is not charged to
a trial's time limit.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Literal

import httpx
from msgspec import Struct

from engine.models import hints
from engine.models.bucket import HEADROOM, TokenBucket
from engine.models.counting import Amounts, Unit
from engine.models.discovery import Batch, Permit, RateDiscovery
from engine.models.protocol import Meter
from engine.models.settings import Endpoint

BATCH_SECONDS = 0.02
HINT_SECONDS = 0.05  # headers are read no more often, as that costs more than the rest of the limiter
FIRST_IN_FLIGHT = 16  # with no limit stated, as a provider may count the requests that it refuses
DOUBLING_SECONDS = 0.25  # long enough for a refusal to come back
CAP_COUNTED_SECONDS = 60.0  # after a refusal for tokens, which may mean that unused output caps are not refunded

Obstacle = Literal["connections", "rpm", "tpm", "output_tpm", "provider"]
"""What calls are waiting for: one of the endpoint's settings, or a lower limit that the provider has shown."""

_SETTINGS: tuple[Obstacle, ...] = ("rpm", "tpm", "output_tpm")  # by unit
_NOTHING = Amounts(0, 0, 0)


class Waiter(Struct, gc=False):
    meter: Meter
    model: str
    estimate: Callable[[], Amounts]
    future: "asyncio.Future[Permit | None]"


class _Limit:
    """The limit on one unit: as the campaign or the provider's headers state it, and as refusals show it."""

    def __init__(self, unit: Unit, per_minute: float | None, headers: tuple[tuple[str, str], ...]) -> None:
        self.unit = unit
        self.headers = headers
        self.stated = TokenBucket(per_minute)
        self.discovery = RateDiscovery(unit, time.monotonic())

    def take(self, amounts: Amounts) -> None:
        amount = amounts[self.unit]
        self.stated.take(amount)
        self.discovery.bucket.take(amount)


class Limiter:
    def __init__(self, endpoint: Endpoint, share: float) -> None:
        self.connections = endpoint.connections
        self.in_flight = 0
        self._limits = (
            _Limit(Unit.REQUESTS, endpoint.rpm, hints.REQUESTS),
            _Limit(Unit.TOKENS, endpoint.tpm, hints.TOKENS),
            _Limit(Unit.OUTPUT_TOKENS, endpoint.output_tpm, hints.OUTPUT_TOKENS),
        )
        self._buckets = [bucket for limit in self._limits for bucket in (limit.stated, limit.discovery.bucket)]
        self._sent = _NOTHING  # calls in flight count for what they reserved
        self._used = _NOTHING  # by the calls that have ended in anything but a refusal
        self._paced = bool(endpoint.rpm or endpoint.tpm or endpoint.output_tpm)
        self._ramp = math.inf if endpoint.rpm else float(FIRST_IN_FLIGHT)
        self._ramp_doubles_at = 0.0
        self._under_way: deque[Waiter] = deque()
        self._new: deque[Waiter] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._paused_until = 0.0
        self._told_until = 0.0
        self._hinted_at = 0.0
        self._cap_counted_until = 0.0
        self._batch = Batch(-math.inf, _NOTHING)
        self.set_share(share)

    @property
    def paused_for(self) -> float:
        """Leaves out pauses that were only joined, or processes would pass one back and forth for ever."""
        return max(0.0, self._told_until - time.monotonic())

    @property
    def cap_refunded(self) -> bool:
        """Whether the provider seems to give back the unused part of a call's output cap. None of them says."""
        return time.monotonic() > self._cap_counted_until

    @property
    def obstacle(self) -> Obstacle | None:
        """What keeps the calls in the queue there, unless it is only the gradual start."""
        if not (self._under_way or self._new):
            return None
        if self.in_flight >= self._slots:
            return "connections"
        if time.monotonic() < self._paused_until or any(limit.discovery.bucket.in_debt for limit in self._limits):
            return "provider"
        for limit in self._limits:
            if limit.stated.in_debt:
                return _SETTINGS[limit.unit] if limit.stated.at_configured_rate else "provider"
        return None

    def set_share(self, share: float) -> None:
        """Use this fraction of every limit. Any share above none has at least one connection."""
        self._share = max(share, 1e-6)
        if self.connections is None:
            self._slots = math.inf
        else:
            self._slots = max(int(self.connections * share + 1e-9), 1 if share > 0 else 0)
        self._admit_waiting()

    def try_enter(self, estimate: Amounts) -> Permit | None:
        """Admit a call at once if it need not wait. Every permit goes back through `leave`."""
        now = time.monotonic()
        if self._under_way or self._new or self.in_flight >= self._slots or self._delay(now):
            return None
        return self._admit(estimate, now)

    async def enter(self, meter: Meter, model: str, estimate: Callable[[], Amounts]) -> Permit | None:
        """Wait in the queue. None means that the call was sent away by `dismiss`."""
        future: asyncio.Future[Permit | None] = asyncio.get_running_loop().create_future()
        queue = self._under_way if meter.under_way else self._new
        queue.append(Waiter(meter, model, estimate, future))
        if self._timer is None:
            self._admit_waiting()
        try:
            return await future
        except asyncio.CancelledError:
            if not future.cancelled() and (permit := future.result()):
                self.leave(permit, _NOTHING)
            raise

    def leave(self, permit: Permit, used: Amounts) -> None:
        """End a call, and settle what it reserved against what it really used."""
        held_by_ramp = self.in_flight >= self._ramp
        self.in_flight -= 1
        self._used += used
        extra = used - permit.reserved
        self._take(extra)
        refunded = extra.tokens < 0 or extra.output_tokens < 0
        if (self._under_way or self._new) and (self._timer is None or refunded or held_by_ramp):
            self._admit_waiting(soon=True)

    def dismiss(self, chosen: Callable[[Waiter], bool]) -> None:
        for queue in (self._under_way, self._new):
            for waiter in queue:
                if not waiter.future.done() and chosen(waiter):
                    waiter.future.set_result(None)
        self._admit_waiting()

    def pause(self, seconds: float) -> None:
        self._told_until = max(self._told_until, time.monotonic() + seconds)
        self.join_pause(seconds)

    def join_pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        if seconds:
            self._drain(self._paused_until)

    def refused(self, permit: Permit, unit: Unit) -> None:
        """Learn from a call that has left, and that the provider found over its limit on `unit`."""
        now = time.monotonic()
        self._paced = True
        self._used -= permit.reserved
        if unit == Unit.TOKENS:
            self._cap_counted_until = now + CAP_COUNTED_SECONDS
        discovery = self._limits[unit].discovery
        discovery.refused(permit, self._used[unit], Batch(now, self._sent), self.paused_for, self._share)
        self._drain(max(now, self._paused_until))

    def wants_headers(self, now: float) -> bool:
        return now - self._hinted_at >= HINT_SECONDS

    def observe(self, headers: httpx.Headers, now: float) -> None:
        self._hinted_at = now
        fields = dict(headers.items())
        for limit in self._limits:
            if per_minute := hints.pressing_limit(fields, limit.headers):
                self._paced = True
                limit.stated.learn(per_minute / 60 * HEADROOM, now)

    def close(self) -> None:
        self.dismiss(lambda _: True)

    def _delay(self, now: float) -> float:
        delay = self._paused_until - now if now < self._paused_until else 0.0
        if self._paced:
            delay = max(delay, *[bucket.delay(now, self._share) for bucket in self._buckets])
        if not delay and self.in_flight >= self._ramp:
            return self._ramp_delay(now)
        return delay

    def _ramp_delay(self, now: float) -> float:
        """The calls that may be in flight double when they have been too few for a while."""
        if not self._ramp_doubles_at:
            self._ramp_doubles_at = now + DOUBLING_SECONDS
        if now < self._ramp_doubles_at:
            return self._ramp_doubles_at - now
        self._ramp *= 2
        self._ramp_doubles_at = 0.0
        return 0.0

    def _admit(self, estimate: Amounts, now: float) -> Permit:
        if now - self._batch.at > BATCH_SECONDS:
            self._batch = Batch(now, self._sent)
        self._take(estimate)
        self.in_flight += 1
        return Permit(self._batch, estimate, self._sent.requests)

    def _take(self, amounts: Amounts) -> None:
        self._sent += amounts
        if self._paced:
            for limit in self._limits:
                limit.take(amounts)

    def _drain(self, until: float) -> None:
        for bucket in self._buckets:
            bucket.drain(until)

    def _admit_waiting(self, soon: bool = False) -> None:
        """With `soon`, a trial whose call has just ended has time to join the queue ahead of new ones."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while queue := self._under_way or self._new:
            waiter = queue[0]
            if not waiter.future.done():
                if self.in_flight >= self._slots:
                    return
                now = time.monotonic()
                if (delay := self._delay(now)) or (soon and queue is self._new):
                    # Capped, because the rate may rise meanwhile. The loop's timers count whole milliseconds.
                    self._timer = asyncio.get_running_loop().call_later(min(delay + 0.001, 0.25), self._admit_waiting)
                    return
                waiter.future.set_result(self._admit(waiter.estimate(), now))
            queue.popleft()
