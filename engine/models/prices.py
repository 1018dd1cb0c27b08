"""List prices from genai-prices, reduced to plain rates so that pricing a call takes microseconds.

A price is found by the endpoint's preset or URL. It follows the prompt's size, the cache's lifetime and, where the
library has a price for it, the service tier that the reply names, such as flex or priority. The list cost, by which
models are compared, always uses the standard tier.
"""

import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from engine.models.dialects.wire import Count
from engine.models.settings import Dollars, Price
from engine.records.spend import Spend

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Bands = list[tuple[int, Price]]
"""The price of a call whose prompt is longer than each number of tokens, longest first. The last number is 0."""


class Terms(NamedTuple):
    """What a call was sold under. The defaults are the standard terms."""

    service_tier: str = ""
    speed: str = ""
    hour_cache: bool = False


STANDARD = Terms()


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _CostDetails(Struct, gc=False):
    upstream_inference_cost: Dollars | None = None


class Billing(Struct, gc=False):
    """What a usage object says about the bill, besides its counts."""

    speed: str | None = None  # Anthropic's
    cache_creation: _CacheWrites | None = None
    cost: Dollars | None = None  # OpenRouter's
    is_byok: bool | None = None
    cost_details: _CostDetails | None = None

    @classmethod
    def read(cls, usage: dict[str, Any] | None) -> "Billing":
        try:
            return msgspec.convert(usage, cls)
        except msgspec.ValidationError:
            return cls()

    @property
    def charged_usd(self) -> float | None:
        """With the user's own key at the host, `cost` is only OpenRouter's fee."""
        if self.cost is None or not self.is_byok:
            return self.cost
        upstream = self.cost_details.upstream_inference_cost if self.cost_details else None
        return None if upstream is None else self.cost + upstream


class ListPrice:
    """One model's published rates, which can depend on the terms, the prompt's size and the time of day."""

    def __init__(self, model: "ModelInfo", source: str, has_own_terms: bool) -> None:
        self.source = source
        self._model = model
        self._has_own_terms = has_own_terms  # not so where a reseller's price is taken from the model's maker
        self._minute = 0.0
        self._bands: dict[Terms, Bands] = {}

    def bands(self, terms: Terms = STANDARD) -> Bands:
        minute = time.time() // 60
        if minute != self._minute:
            self._minute, self._bands = minute, {}
        if terms not in self._bands:
            context = {"service_tier": terms.service_tier, "speed": terms.speed} if self._has_own_terms else None
            prices = self._model.get_prices(datetime.fromtimestamp(minute * 60, UTC), context)
            self._bands[terms] = _bands(prices, terms.hour_cache)
        return self._bands[terms]

    def charge(self, spend: Spend, service_tier: str, billing: Billing) -> None:
        """`usd` is on the call's own terms, and `list_usd` on the standard ones."""
        terms = Terms(service_tier, billing.speed or "")
        usd = self._priced(spend, terms).usd
        hour_writes = billing.cache_creation.ephemeral_1h_input_tokens if billing.cache_creation else 0
        if usd is not None and hour_writes and spend.cache_write:
            usd_if_all = self._priced(spend, terms._replace(hour_cache=True)).usd or usd
            usd += (usd_if_all - usd) * min(hour_writes / spend.cache_write, 1)
        spend.usd, spend.list_usd = usd, self._priced(spend, STANDARD).list_usd

    def _priced(self, spend: Spend, terms: Terms) -> Spend:
        priced = replace(spend, usd=None, list_usd=None)
        prompt = spend.input + spend.cached_input + spend.cache_write
        for above, price in self.bands(terms):
            if prompt > above or not above:
                price.charge(priced)
                break
        return priced


def look_up(model: str, seller: str | None, url: str) -> ListPrice | None:
    """The model's price at this seller, or else at whoever owns the URL. The first call takes most of a second."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider, info = get_snapshot().find_provider_model(model, None, seller, None if seller else url)
    except LookupError:
        return None
    source = f"genai-prices {version('genai-prices')}: {provider.id}/{info.id}"
    found = ListPrice(info, source, has_own_terms=any(info is own for own in provider.models))
    return found if found.bands() else None


def _bands(prices: Any, hour_cache: bool) -> Bands:
    if prices.input_mtok is None or prices.output_mtok is None:
        return []
    rates = {
        "input": prices.input_mtok,
        "output": prices.output_mtok,
        "cached_input": prices.cache_read_mtok,
        "cache_write": prices.cache_write_mtok,
    }
    if hour_cache and prices.cache_write_1h_mtok is not None:
        rates["cache_write"] = prices.cache_write_1h_mtok
    rates = {name: rate for name, rate in rates.items() if rate is not None}
    starts = {0, *(tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ()))}
    return [
        (start, Price(**{name: _rate_above(start, rate) for name, rate in rates.items()}))
        for start in sorted(starts, reverse=True)
    ]


def _rate_above(start: int, rate: Any) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))
