"""The paths, keys and bodies that the clouds demand of their own customers."""

import re
import time
from collections.abc import Mapping

import msgspec

from benchmarks.provider.exchange import Problem, require
from benchmarks.provider.settings import Platform, Settings
from benchmarks.provider.wire import Json

_PATHS = {
    "bedrock": ("/anthropic/v1/messages", "/openai/v1/responses", "/openai/v1/chat/completions"),
    "foundry": ("/anthropic/v1/messages",),
}
_VERTEX_PATH = re.compile(
    r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(?P<model>[^/:]+):(?P<verb>streamR|r)awPredict"
)


def api_at(path: str, platform: Platform | None) -> str | None:
    """Which API is served at a path, by the last word of its usual one."""
    if platform == "vertex":
        return "messages" if _VERTEX_PATH.fullmatch(path) else None
    if platform and path not in _PATHS[platform]:
        return None
    return path.rpartition("/")[2]


def check_key(headers: Mapping[str, str], settings: Settings) -> None:
    if not settings.key:
        return
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    bearer = bearer if scheme == "Bearer" else ""
    if settings.key_seconds is not None:
        issued = re.fullmatch(rf"{re.escape(settings.key)}\.(\d+\.\d+)", bearer)
        if not issued or time.time() - float(issued[1]) > settings.key_seconds:
            raise Problem("bad_key", f"The token {bearer} is not valid, or has expired.")
        return
    if settings.platform == "foundry":
        offered = [headers.get("x-api-key")]
    elif settings.platform:
        offered = [bearer]
    else:
        offered = [bearer, headers.get("x-api-key"), headers.get("api-key")]
    if settings.key not in offered:
        raise Problem("bad_key")


def from_vertex(path: str, body: bytes) -> tuple[bytes, Mapping[str, str]]:
    """The body and headers of the same request to Anthropic's own API."""
    named = _VERTEX_PATH.fullmatch(path)
    assert named
    fields = msgspec.json.decode(body, type=Json)
    for name in ("model", "cache_control"):
        require(name not in fields, f"{name}: Extra inputs are not permitted")
    require("anthropic_version" in fields, "anthropic_version: Field required")
    require(bool(fields.get("stream")) == (named["verb"] == "streamR"), "Only streamRawPredict streams.")
    version = fields.pop("anthropic_version")
    return msgspec.json.encode({"model": named["model"], **fields}), {"anthropic-version": version}
