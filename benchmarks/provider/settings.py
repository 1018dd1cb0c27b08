"""How the provider behaves. Every field but `seed`, the limits and `tls` may be changed while it serves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Literal

from benchmarks.provider.exchange import Refusal, Usage

Fault = Refusal | Literal["reset", "stall", "cut", "error_in_200"]
Platform = Literal["bedrock", "foundry", "vertex"]

FAULTS: tuple[Fault, ...] = ("rate_limit", "server", "reset", "stall", "cut", "error_in_200")
"""Those that a client should get past by trying again."""


@dataclass(kw_only=True)
class Settings:
    key: str | None = None  # None lets anyone in
    key_seconds: float | None = None  # then only bearer tokens "KEY.UNIX_TIME" are taken, for this long from that time
    platform: Platform | None = None  # whose paths, key header and bodies are demanded
    delay: float = 0.0  # seconds before each answer
    latency: Callable[[Usage], float] | None = None  # in place of `delay`, by the answer's tokens
    token_seconds: float = 0.0  # between the events of a stream
    reply_tokens: tuple[int, int] | None = None  # replies are padded to a length in this range, one event a token
    reasoning: bool = True  # answers carry signed reasoning, which must come back untouched
    context_tokens: int = 1_000_000
    context_counts_cap: bool = False  # the prompt and the output cap must fit together, as at vLLM
    served: dict[str, str] = field(default_factory=dict)  # the name that answers give, by the name asked for
    tls: SSLContext | None = None
    keep_bodies: bool = False  # in Provider.bodies

    rpm: int | None = None  # one quota for all models
    tpm: int | None = None
    output_tpm: int | None = None  # Anthropic's, beside `tpm` for the input
    refunds_cap: bool = False  # what a reply leaves of its output cap goes back into `tpm`
    counts_refusals: bool = False  # against `rpm`, with no bound to the debt
    burst: float = 2.0  # how many seconds' worth of the quota can be spent at once
    limit_headers: bool = True

    seed: int = 0
    fault_rate: float = 0.0
    faults: tuple[Fault, ...] = FAULTS  # drawn from, at that rate
    upcoming: list[Fault | None] = field(default_factory=list)  # for the next requests, in order; None is no fault
    trouble: dict[str, Fault] = field(default_factory=dict)  # for every request to a model, or to "*"
    retry_after: float = 0.01  # what an injected 429 asks for
    stall_seconds: float = 3600.0  # of silence, after which the connection is reset

    def __post_init__(self) -> None:
        self.upcoming = list(self.upcoming)  # serving uses it up, and the caller may give the same list again
