"""What a campaign file says about endpoints, models and prices."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from engine.records.spend import Spend

Api = Literal["openai-chat", "openai-responses", "anthropic-messages"]

# The upper bounds refuse TOML's `inf`.
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
PerMinute = Annotated[float, Meta(gt=0, le=1e15)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]


class Endpoint(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One quota at one provider. What is None comes from the preset, if there is one."""

    preset: str | None = None
    api: Api | None = None
    base_url: str | None = None
    api_key_env: str | None = None  # "" sends no key, even where the preset does
    api_key_command: Annotated[list[str], Meta(min_length=1)] | None = None  # prints a key that expires
    api_key_seconds: Seconds = 240.0  # `az` hands out a cached token until it has five minutes left
    api_key_header: str | None = None  # by default the key goes as a bearer token
    stream: bool | None = None
    rpm: PerMinute | None = None
    tpm: PerMinute | None = None
    output_tpm: PerMinute | None = None
    connections: Annotated[int, Meta(ge=1)] | None = None
    headers: dict[str, str] = {}
    headers_env: dict[str, str] = {}  # header name to the variable that holds its secret value
    proxy: str | None = None  # "" ignores the environment's proxy
    ca_file: str | None = None
    timeout: Seconds = 600.0  # the longest silence within one call
    retries: Annotated[int, Meta(ge=0, le=100)] = 11
    patience: Seconds = 900.0  # the longest outage that is waited out


class Price(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """US dollars per million tokens. A cache rate that is left out is the input rate."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None

    def charge(self, spend: Spend) -> None:
        """Set the spend's costs from its buckets."""
        if spend.unmetered:
            spend.usd = spend.list_usd = None
            return
        read = self.input if self.cached_input is None else self.cached_input
        write = self.input if self.cache_write is None else self.cache_write
        uncached = spend.input * self.input + (spend.output + spend.reasoning) * self.output
        # To a trillionth of a dollar, which drops only binary noise, and keeps the journal's lines short.
        spend.usd = round((uncached + spend.cached_input * read + spend.cache_write * write) * 1e6) / 1e12
        spend.list_usd = round((uncached + (spend.cached_input + spend.cache_write) * self.input) * 1e6) / 1e12


class ModelSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """A model at an endpoint."""

    endpoint: str
    model: Annotated[str, Meta(min_length=1)]
    params: dict[str, Any] = {}
    price: Price | None = None
