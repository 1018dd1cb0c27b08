"""Requests and tokens per minute, as buckets that refill steadily."""

from time import monotonic
from typing import NamedTuple

from benchmarks.provider.exchange import Problem, Request, Usage
from benchmarks.provider.settings import Settings


class Bucket:
    def __init__(self, per_minute: int, burst: float) -> None:
        self.per_minute = per_minute
        self._rate = per_minute / 60
        self._size = self.level = max(1.0, self._rate * burst)
        self._filled = monotonic()

    def wait_for(self, amount: int) -> float:
        """A request larger than the bucket is let through when the bucket is full, and leaves a debt."""
        now = monotonic()
        self.level = min(self._size, self.level + (now - self._filled) * self._rate)
        self._filled = now
        return (min(amount, self._size) - self.level) / self._rate

    @property
    def remaining(self) -> int:
        return max(0, int(self.level))

    @property
    def full_in(self) -> float:
        return max(0.0, self._size - self.level) / self._rate


class Tokens(NamedTuple):
    """What one request counts for."""

    taken: int  # as it arrives
    kept: int  # once it is answered
    output: int


class Quota:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tokens_unit = "input-tokens" if settings.output_tpm else "tokens"
        limits = {"requests": settings.rpm, self._tokens_unit: settings.tpm, "output-tokens": settings.output_tpm}
        self.buckets = {unit: Bucket(limit, settings.burst) for unit, limit in limits.items() if limit}

    def count(self, request: Request, usage: Usage, as_anthropic: bool) -> Tokens:
        if as_anthropic:
            uncached = usage.input - usage.cache_read
            return Tokens(uncached, uncached, usage.output)
        taken = max(usage.input, request.max_tokens)
        kept = min(taken, usage.input + usage.output) if self._settings.refunds_cap else taken
        return Tokens(taken, kept, usage.output)

    def take(self, tokens: Tokens) -> None:
        """Output is counted as it is written, so a request needs only that its bucket is out of debt."""
        wanted = {"requests": 1, self._tokens_unit: tokens.taken, "output-tokens": 0}
        for unit, bucket in self.buckets.items():
            if bucket.wait_for(wanted[unit]) > 0:
                if self._settings.counts_refusals and "requests" in self.buckets:
                    self.buckets["requests"].level -= 1
                detail = f"Limit: {bucket.per_minute} {unit.replace('-', ' ')} per minute."
                raise Problem("rate_limit", detail, bucket.wait_for(wanted[unit]))
        for unit, bucket in self.buckets.items():
            bucket.level -= wanted[unit]

    def settle(self, tokens: Tokens) -> None:
        for unit, amount in ((self._tokens_unit, tokens.kept - tokens.taken), ("output-tokens", tokens.output)):
            if bucket := self.buckets.get(unit):
                bucket.wait_for(0)  # brings its level up to date
                bucket.level -= amount
