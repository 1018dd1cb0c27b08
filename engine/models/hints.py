"""What a provider's headers say about its quota."""

import math
import time
from email.utils import parsedate_to_datetime

import httpx

# Pairs of limit and remainder, most telling first.
REQUESTS = (
    ("x-ratelimit-limit-requests", "x-ratelimit-remaining-requests"),
    ("anthropic-ratelimit-requests-limit", "anthropic-ratelimit-requests-remaining"),
)
TOKENS = (
    ("x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens"),
    ("anthropic-ratelimit-input-tokens-limit", "anthropic-ratelimit-input-tokens-remaining"),
    ("anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining"),
)
OUTPUT_TOKENS = (("anthropic-ratelimit-output-tokens-limit", "anthropic-ratelimit-output-tokens-remaining"),)
NEARLY_SPENT = 0.25


def retry_after(headers: httpx.Headers) -> float | None:
    """Seconds to wait, if the provider says."""
    if (milliseconds := _number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after")
    if value is None or (seconds := _number(value)) is not None:
        return None if value is None else seconds
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def pressing_limit(headers: dict[str, str], names: tuple[tuple[str, str], ...]) -> float | None:
    """The limit per minute, if little of it is left. Until then there is no reason to hold calls back."""
    for limit_name, left_name in names:
        limit, left = _number(headers.get(limit_name)), _number(headers.get(left_name))
        if limit and left is not None:
            return limit if left < limit * NEARLY_SPENT else None
    return None


def _number(text: str | None) -> float | None:
    """Azure has sent -1 for what it doesn't know."""
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
