"""Whose doing a failed call is, and what to do about it."""

import json
import re
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from engine.errors import ProviderError
from engine.models import vendors
from engine.redact import redact
from engine.terminal import printable

Kind = Literal[
    "throttled",  # over a quota: wait, and slow down
    "unavailable",  # the provider is down or out of reach, so the request is not to blame
    "transient",  # either may be to blame: try again
    "rejected",  # this request will never be accepted
    "fatal",  # no request will be, until the owner acts
    "context_overflow",  # this and the next two are the agent's doing, and graded
    "content_filter",
    "malformed_call",
]

_KEY_LIKE = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S{8,}|(?<=://)[^/\s@]+(?=@)")


class Failure(Struct, gc=False):
    kind: Kind
    text: str
    advice: str = ""
    retry_after: float | None = None
    presumed: bool = False  # fatal by its status alone, which a firewall or a router also gives to single requests
    status: int = 200
    body: bytes = b""


class Rejected(ProviderError):
    """The provider will never accept this request."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure


def from_status(status: int, body: bytes, should_retry: str | None) -> Failure:
    """Classify an HTTP error. `should_retry` is the header by which a provider overrules its status."""
    text = body[:65536].decode(errors="replace")
    try:
        error = json.loads(text)
        error = error[0] if isinstance(error, list) else error
        error = error if isinstance(error.get("error"), str) else error.get("error") or error
    except (ValueError, LookupError, AttributeError, RecursionError):
        error = text
    failure = _classify(status, error, f"HTTP {status}")
    failure.status, failure.body = status, body
    if should_retry == "true" and failure.kind == "rejected":
        failure.kind = "transient"
    elif should_retry == "false" and failure.kind == "transient":
        failure.kind = "rejected"
    return failure


def from_body(error: Any) -> Failure:
    """Classify an error that came inside a 200. Its code, where a number, stands for the status."""
    code = error.get("code") if isinstance(error, dict) else None
    return _classify(code if isinstance(code, int) and 400 <= code < 600 else 200, error, "HTTP 200")


def is_malformed_call(error: Any) -> bool:
    """Whether the server could not read a call that the model wrote, which is the model's doing."""
    return vendors.MALFORMED_CALL.search(_clues(error)) is not None


def one_line(text: str, secrets: Iterable[str]) -> str:
    """A provider's words, made safe to show and to store."""
    text = redact(text, secrets, "***")
    text = printable(" ".join(_KEY_LIKE.sub("***", text[:2000]).split()))
    return text if len(text) <= 400 else text[:399] + "…"


def _classify(status: int, error: Any, label: str) -> Failure:
    message = error.get("message") or error.get("error") or error if isinstance(error, dict) else error
    text = f"{label}: {message}" if message else label
    metadata = error.get("metadata") if isinstance(error, dict) else None
    if isinstance(metadata, dict) and metadata.get("raw"):
        text += f": {metadata['raw']}"  # what OpenRouter's own provider said
    if status != 429 and is_malformed_call(error):
        return Failure("malformed_call", text)
    clues = _clues(error)
    if advice := _remedy(status, clues):
        return Failure("fatal", text, advice, presumed=status in (403, 404) and not _remedy(400, clues))
    delay = vendors.RETRY_DELAY.search(clues)
    return Failure(_kind(status, clues), text, retry_after=float(delay[1] or delay[2]) if delay else None)


def _clues(error: Any) -> str:
    return json.dumps(error)[:8192].lower()


def _remedy(status: int, clues: str) -> str:
    """What the owner must do, if the error is one that only they can end."""
    if status >= 500:
        return ""
    if vendors.NO_CREDIT.search(clues) or (status == 402 and not vendors.THROTTLED.search(clues)):
        return "Add credit or raise the spending limit"
    if vendors.DAILY_QUOTA.search(clues):
        return "Raise the daily quota or wait until it is renewed"
    if status == 401 or vendors.BAD_KEY.search(clues) or (status == 403 and not vendors.FILTERED.search(clues)):
        return "Check the key and what it may use"
    if status == 404 or vendors.NO_MODEL.search(clues):
        return "Check the model's name, api and base_url"
    if status == 407:
        return "Check the proxy's credentials"
    return "Check base_url" if status == 405 or 300 <= status < 400 else ""


def _kind(status: int, clues: str) -> Kind:
    if status == 429 and "request too large" in clues:
        return "rejected"  # larger than a whole minute's quota
    if status in (402, 429) or (status == 200 and vendors.THROTTLED.search(clues)):
        return "throttled"
    if vendors.OVERFLOW.search(clues):
        return "context_overflow"
    if status in (200, 400, 403) and vendors.FILTERED.search(clues):
        return "content_filter"
    if status in (502, 503, 504, 529) or "overloaded" in clues:
        return "unavailable"
    return "transient" if status in (200, 408, 409) or status >= 500 else "rejected"
