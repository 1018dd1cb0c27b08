"""What a call counts for against a provider's quotas."""

from enum import IntEnum

from msgspec import Struct

from engine.models.resolved import ResolvedModel
from engine.records.spend import Spend

FIRST_OUTPUT_GUESS = 500.0
_DECAY = 0.95
_CAP_PARAMS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


class Unit(IntEnum):
    """What a provider limits. Each is a position in `Amounts`."""

    REQUESTS = 0
    TOKENS = 1
    OUTPUT_TOKENS = 2


class Amounts(Struct, frozen=True, gc=False):
    requests: float
    tokens: float
    output_tokens: float

    def __getitem__(self, unit: Unit) -> float:
        return (self.requests, self.tokens, self.output_tokens)[unit]

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.requests + other.requests, self.tokens + other.tokens, self.output_tokens + other.output_tokens
        )

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.requests - other.requests, self.tokens - other.tokens, self.output_tokens - other.output_tokens
        )


class TokenCounter:
    """Estimates one model's calls before they are sent, and counts them once they are answered.

    Anthropic counts the prompt without cache reads. On OpenAI's APIs a call takes the whole prompt or its output cap,
    whichever is larger, and some providers give back the part of the cap that was not used.
    """

    def __init__(self, resolved: ResolvedModel) -> None:
        self._is_anthropic = resolved.endpoint.api == "anthropic-messages"
        caps = [cap for name in _CAP_PARAMS if isinstance(cap := resolved.params.get(name), int)]
        self._cap = caps[0] if caps and not self._is_anthropic else 0
        # Kept apart, because a provider's cache can make a later call count for a fraction of a first one.
        self._first_calls = _RecentCalls()
        self._later_calls = _RecentCalls()

    def estimate(self, size: int, first: bool) -> Amounts:
        """For a request of `size` bytes. `first` marks the first call of a conversation."""
        recent = self._first_calls if first else self._later_calls
        prompt = size * recent.prompt / recent.size
        return Amounts(1, prompt if prompt >= self._cap else self._cap, recent.output / recent.calls)

    def count(self, spend: Spend, size: int, first: bool, cap_refunded: bool) -> Amounts:
        prompt = spend.input + spend.cache_write
        if not self._is_anthropic:
            prompt += spend.cached_input
        output = spend.output + spend.reasoning
        recent = self._first_calls if first else self._later_calls
        recent.add(size, prompt, output)
        if prompt >= self._cap:
            return Amounts(1, prompt, output)
        return Amounts(1, min(self._cap, prompt + output) if cap_refunded else self._cap, output)


class _RecentCalls:
    """Sums in which older calls weigh less and less."""

    def __init__(self) -> None:
        self.size = 4.0
        self.prompt = 1.0
        self.calls = 1.0
        self.output = FIRST_OUTPUT_GUESS

    def add(self, size: int, prompt: int, output: int) -> None:
        self.size = self.size * _DECAY + size
        self.prompt = self.prompt * _DECAY + prompt
        self.calls = self.calls * _DECAY + 1
        self.output = self.output * _DECAY + output
