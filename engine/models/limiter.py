"""One endpoint's quota of requests, tokens and connections, and the queue for it."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

import httpx
from msgspec import Struct

from engine.models import hints
from engine.models.pace import HEADROOM, Batch, Discovery, Pace, Ticket
from engine.models.protocol import Caller
from engine.models.settings import Endpoint

BATCH_SECONDS = 0.02
HINT_SECONDS = 0.05  # headers are read no more often, as that costs more than the rest of the limiter


class Waiter(Struct, gc=False):
    caller: Caller
    model: str
    estimate: Callable[[], float]
    future: "asyncio.Future[Ticket | None]"


class Limiter:
    def __init__(self, endpoint: Endpoint, share: float) -> None:
        self.connections = endpoint.connections
        self._requests = Pace(endpoint.rpm)
        self._tokens = Pace(endpoint.tpm)
        self._found_requests = Discovery(of_tokens=False)
        self._found_tokens = Discovery(of_tokens=True)
        self._paces = (self._requests, self._tokens, self._found_requests.pace, self._found_tokens.pace)
        self._paced = bool(endpoint.rpm or endpoint.tpm)
        self._under_way: deque[Waiter] = deque()
        self._new: deque[Waiter] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._paused_until = 0.0
        self._told_until = 0.0
        self._hinted_at = 0.0
        self._admitted = 0
        self._refusals = 0
        self._reserved_tokens = 0.0
        self._used_tokens = 0.0
        self._batch = Batch(-math.inf, 0, 0.0)
        self.in_flight = 0
        self.set_share(share)

    @property
    def paused_for(self) -> float:
        """Leaves out pauses that were only joined, or processes would pass one back and forth for ever."""
        return max(0.0, self._told_until - time.monotonic())

    def set_share(self, share: float) -> None:
        """Use this fraction of every limit. Any share above none has at least one connection."""
        self._share = max(share, 1e-6)
        self._slots = max(int(self.connections * share + 1e-9), share > 0) if self.connections else math.inf
        self._admit_waiting()

    def try_enter(self, tokens: float) -> Ticket | None:
        """Admit a call at once if it need not wait. Every ticket goes back through `leave`."""
        now = time.monotonic()
        if self._under_way or self._new or self.in_flight >= self._slots or self._delay(now):
            return None
        return self._admit(tokens, now)

    async def enter(self, caller: Caller, model: str, estimate: Callable[[], float]) -> Ticket | None:
        """Wait in the queue. None means that the call was sent away by `dismiss`."""
        future: asyncio.Future[Ticket | None] = asyncio.get_running_loop().create_future()
        (self._under_way if caller.under_way else self._new).append(Waiter(caller, model, estimate, future))
        if self._timer is None:
            self._admit_waiting()
        try:
            return await future
        except asyncio.CancelledError:
            if not future.cancelled() and (ticket := future.result()):
                self.leave(ticket, 0)
            raise

    def leave(self, ticket: Ticket, tokens: float) -> None:
        """End a call, and settle its reservation against the tokens that it really used."""
        self.in_flight -= 1
        self._used_tokens += tokens
        self._reserved_tokens += tokens - ticket.tokens
        if self._paced:
            self._take(0, tokens - ticket.tokens)
        if self._timer is None or tokens < ticket.tokens:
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

    def refused(self, ticket: Ticket, for_tokens: bool) -> None:
        """Learn from a call that has left, and that the provider found over its quota."""
        self._paced = True
        self._refusals += 1
        self._used_tokens -= ticket.tokens
        present, pause = Batch(time.monotonic(), self._admitted, self._reserved_tokens), self.paused_for
        if for_tokens:
            self._found_tokens.refused(ticket, self._used_tokens, present, pause, self._share)
        else:
            answered = self._admitted - self.in_flight - self._refusals
            self._found_requests.refused(ticket, answered, present, pause, self._share)
        self._drain(max(present.at, self._paused_until))

    def observe(self, headers: httpx.Headers, now: float) -> None:
        if now - self._hinted_at < HINT_SECONDS:
            return
        self._hinted_at = now
        fields = dict(headers.items())
        for pace, names in ((self._requests, hints.REQUESTS), (self._tokens, hints.TOKENS)):
            if limit := hints.pressing_limit(fields, names):
                self._paced = True
                pace.learn(limit / 60 * HEADROOM, now)

    def close(self) -> None:
        self.dismiss(lambda _: True)

    def _delay(self, now: float) -> float:
        delay = self._paused_until - now if now < self._paused_until else 0.0
        return max(delay, *[pace.delay(now, self._share) for pace in self._paces]) if self._paced else delay

    def _admit(self, tokens: float, now: float) -> Ticket:
        if self._paced:
            self._take(1, tokens)
        if now - self._batch.at > BATCH_SECONDS:
            self._batch = Batch(now, self._admitted, self._reserved_tokens)
        self._reserved_tokens += tokens
        self.in_flight += 1
        self._admitted += 1
        return Ticket(self._batch, tokens)

    def _drain(self, until: float) -> None:
        for pace in self._paces:
            pace.drain(until)

    def _take(self, requests: int, tokens: float) -> None:
        for pace, amount in zip(self._paces, (requests, tokens, requests, tokens), strict=True):
            pace.take(amount)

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
