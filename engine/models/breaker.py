"""Whether a model is answering, and where its callers wait while it is not.

A few bad requests can look like an outage. So after 30 seconds, with at most 16 callers waiting, a request that was
answered before is sent again every 30 seconds. Its cost is booked apart from any trial's.
"""

import asyncio
import random
import time
from collections.abc import Callable

from engine.models.failures import Failure
from engine.models.protocol import Meter

OUTAGE_STREAK = 4
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 8.0
CONTROL_SECONDS = 30.0
FEW_CALLERS = 16


def backoff(failures: int) -> float:
    return min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 30), LONGEST_BACKOFF) * random.uniform(0.5, 1)


class CircuitBreaker:
    """During an outage one caller at a time probes with its own request, and the others wait for a success.

    It is kept per model, since one model behind a gateway can be down while its neighbours answer.
    """

    def __init__(self) -> None:
        self.successes = 0
        self.rejections = 0
        self.in_flight = 0
        self.overflowed: set[int] = set()  # hashes of the first calls that did not fit, before any success
        self.last_answered: tuple[bytes, ...] = ()  # a request's body, which is sent again as a control
        self.false_alarms = 0  # outages that ended when the control was answered
        self.down = False
        self.stopped = ""  # why no call can succeed
        self.streak = 0
        self._failing_since = 0.0
        self._control_sent_at = 0.0
        self._first_to_fail = 0
        self._probes = 0
        self.prober: int | None = None
        self._sleeping: dict[asyncio.Future[None], Meter] = {}
        self._waiting: dict[int, tuple[Meter, asyncio.Future[None]]] = {}

    @property
    def failing_for(self) -> float:
        return time.monotonic() - self._failing_since if self.streak else 0.0

    def claim_control(self) -> bool:
        """Whether the caller is to send the control now. Without it, a few bad requests look like an outage."""
        now = time.monotonic()
        due = now - max(self._failing_since, self._control_sent_at) > CONTROL_SECONDS
        if not (due and self.last_answered and len(self._waiting) < FEW_CALLERS):
            return False
        self._control_sent_at = now
        return True

    def succeeded(self) -> None:
        self.successes += 1
        self.streak = 0
        if self.down:
            self.down, self._probes, self.prober = False, 0, None
            self.wake(lambda _: True)

    def failed(self, call: int, failure: Failure) -> None:
        """A streak of failures is an outage, unless it is all one request's, and that request may be to blame."""
        if not self.streak:
            self._failing_since, self._first_to_fail = time.monotonic(), call
        self.streak += 1
        if self.streak >= OUTAGE_STREAK and (failure.kind != "transient" or call != self._first_to_fail):
            self.down = True

    async def sleep(self, meter: Meter, seconds: float) -> None:
        """Sleep, unless woken."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[None] = loop.create_future()
        timer = loop.call_later(seconds, _release, future)
        self._sleeping[future] = meter
        try:
            await future
        finally:
            timer.cancel()
            del self._sleeping[future]

    async def await_turn(self, meter: Meter, call: int) -> None:
        """Wait until this call is the `prober`, or is woken. Either way it must then `end_turn`."""
        if self.prober is None:
            self.prober = call
        else:
            future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._waiting[call] = meter, future
            try:
                await future
            finally:
                self._waiting.pop(call, None)
        if self.prober == call and self.down and not self.stopped:
            self._probes += 1
            await self.sleep(meter, backoff(self._probes))

    def end_turn(self, call: int) -> None:
        """The turn goes round, so that one bad request can't make the model look dead."""
        if self.prober == call:
            self.prober = next(iter(self._waiting), None)
            if self.prober is not None:
                _release(self._waiting[self.prober][1])

    def wake(self, chosen: Callable[[Meter], bool]) -> None:
        for meter, future in self._waiting.values():
            if chosen(meter):
                _release(future)
        for future, meter in self._sleeping.items():
            if chosen(meter):
                _release(future)


def _release(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
