"""List prices from genai-prices, reduced to plain rates so that pricing a call takes microseconds."""

import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from engine.models.settings import Price
from engine.records.spend import Spend

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Tiers = list[tuple[int, Price]]
"""The price of a call whose prompt is longer than each number of tokens, longest first. The last number is 0."""

_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


class ListPrice:
    """One model's published rates, which can depend on the prompt's size and the time of day."""

    def __init__(self, model: "ModelInfo", source: str) -> None:
        self.source = source
        self._model = model
        self._minute = 0.0
        self._tiers: Tiers = []

    def tiers(self) -> Tiers:
        minute = time.time() // 60
        if minute != self._minute:
            prices = self._model.get_prices(datetime.fromtimestamp(minute * 60, UTC))
            self._minute = minute
            self._tiers = _tiers({ours: getattr(prices, theirs) for ours, theirs in _KEYS.items()})
        return self._tiers

    def charge(self, spend: Spend) -> None:
        prompt = spend.input + spend.cached_input + spend.cache_write
        for above, price in self.tiers():
            if prompt > above or not above:
                price.charge(spend)
                return
        spend.usd = spend.list_usd = None


def look_up(model: str, seller: str | None, url: str) -> ListPrice | None:
    """The model's price at this seller, or else at whoever owns the URL. The first call takes most of a second."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider, info = get_snapshot().find_provider_model(model, None, seller, None if seller else url)
    except LookupError:
        return None
    found = ListPrice(info, f"genai-prices {version('genai-prices')}: {provider.id}/{info.id}")
    return found if found.tiers() else None


def _tiers(rates: dict[str, Any]) -> Tiers:
    if rates["input"] is None or rates["output"] is None:
        return []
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
