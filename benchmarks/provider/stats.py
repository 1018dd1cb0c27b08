"""What the provider saw."""

from collections import Counter, defaultdict
from time import monotonic

from msgspec import Struct, field


class Tally(Struct):
    requests: int = 0  # all that could be read
    answered: int = 0  # in full
    refused: int = 0  # for being over the quota
    faults: int = 0  # injected
    request_bytes: int = 0
    input_tokens: int = 0  # of those answered, cached or not
    output_tokens: int = 0
    quota_tokens: int = 0  # as the quota counted them
    in_flight: int = 0
    peak: int = 0
    first: float = 0.0  # on the monotonic clock
    last: float = 0.0
    request_seconds: float = 0.0

    def move(self, by: int) -> None:
        now = monotonic()
        self.first = self.first or now
        self.request_seconds += self.in_flight * (now - self.last)
        self.last = now
        self.in_flight += by
        self.peak = max(self.peak, self.in_flight)

    @property
    def seconds(self) -> float:
        """From the first request to the last answer."""
        return self.last - self.first

    @property
    def mean_in_flight(self) -> float:
        return self.request_seconds / self.seconds if self.seconds else 0.0


class Stats(Struct):
    total: Tally = field(default_factory=Tally)
    models: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    injected: Counter[str] = field(default_factory=Counter)
    rejections: Counter[str] = field(default_factory=Counter)  # by what the client did wrong
