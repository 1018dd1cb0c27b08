"""Tokens and money."""

from typing import Any, Literal

from msgspec import Struct

Role = Literal["agent", "user", "judge", "approver", "writer"]


class Spend(Struct, omit_defaults=True, gc=False):
    """Tokens in disjoint buckets, and their cost. A cost of None is unknown, and makes any sum with it unknown."""

    usd: float | None  # what is billed, with cache discounts
    list_usd: float | None  # the same tokens with every input token at the full price
    calls: int = 0
    input: int = 0  # neither read from nor written to the cache
    cached_input: int = 0
    cache_write: int = 0
    output: int = 0  # not counting reasoning
    reasoning: int = 0
    unmetered: int = 0  # calls that reported no usage, or only part of it: all else is then a lower bound
    ms: int = 0  # at the provider, without queues. Only in a trial's sums, and not the agent's, which has its `seconds`

    @classmethod
    def nothing(cls) -> "Spend":
        return cls(0.0, 0.0)

    @property
    def tokens(self) -> int:
        return self.input + self.cached_input + self.cache_write + self.output + self.reasoning

    def add(self, other: "Spend") -> None:
        self.usd = None if self.usd is None or other.usd is None else self.usd + other.usd
        self.list_usd = None if self.list_usd is None or other.list_usd is None else self.list_usd + other.list_usd
        self.calls += other.calls
        self.input += other.input
        self.cached_input += other.cached_input
        self.cache_write += other.cache_write
        self.output += other.output
        self.reasoning += other.reasoning
        self.unmetered += other.unmetered
        self.ms += other.ms


class Charge(Struct, omit_defaults=True, gc=False):
    """One line of the spend journal, written as a call returns, whatever becomes of its trial."""

    model: str
    task: str
    repeat: int
    attempt: int
    role: Role
    spend: Spend
    raw: Any = None  # the provider's own usage object


class Total(Struct):
    """All that the journal holds for one model in one role."""

    model: str
    role: Role
    spend: Spend
    known_usd: float = 0.0  # the sum of the costs that are known, for when `spend.usd` is not
