"""Requests and tokens per minute, as buckets that refill steadily."""

from time import monotonic

from benchmarks.provider.exchange import Problem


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
        return (self._size - self.level) / self._rate


class Quota:
    def __init__(self, rpm: int | None, tpm: int | None, burst: float) -> None:
        limits = {"requests": rpm, "tokens": tpm}
        self.buckets = {unit: Bucket(limit, burst) for unit, limit in limits.items() if limit}

    def take(self, tokens: int) -> None:
        wanted = {"requests": 1, "tokens": tokens}
        for unit, bucket in self.buckets.items():
            if (wait := bucket.wait_for(wanted[unit])) > 0:
                raise Problem("rate_limit", f"Limit: {bucket.per_minute} {unit} per minute.", wait)
        for unit, bucket in self.buckets.items():
            bucket.level -= wanted[unit]
