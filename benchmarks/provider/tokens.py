"""Long replies with an event for each token, in the form that hosted providers send them.

The streams have the padding, sequence numbers and keep-alives that recordings of those providers show. The extra text
goes ahead of each answer of a model that has tools, and is not billed as output.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import cycle
from random import Random
from string import ascii_letters

import msgspec

from benchmarks.provider.exchange import Request
from benchmarks.provider.wire import Json, event

_PROSE = """\
Let me look at what we have so far. The record's history shows 3 entries, dated 2031-04-17, and the first of them says
"awaiting review" (see C:\\notes\\intake.txt). That doesn't settle it — a naïve reading would miss the second entry.

- **Next step:** compare `left` with `right`, since 12.5% of 480 ≈ 60.
- If they differ, I'll explain why; otherwise we carry on 🙂
\tThe note in the margin reads 確認済み, which someone translated for the café's owner.

On balance the simplest course is to go one step at a time, and to check each result before relying on it. """
_TOKEN = re.compile(r" ?\w{1,6}| ?\W")
_WORDS = [f" {token}" if token.isalnum() else token for token in _TOKEN.findall(_PROSE)]  # so that none run together
_FILLER = Random(0).choices(_WORDS, k=100_000)
_OBFUSCATION = [bytes(Random(n).choices(ascii_letters.encode(), k=n * 7 % 16)) for n in range(97)]
_TEXT_FIELDS = ("content", "reasoning_content", "refusal", "arguments", "text", "thinking", "partial_json")
_TOKENS_A_SECOND = 100  # how often `created` moves on and a comment or a ping comes between the deltas
_encode_lines = msgspec.json.Encoder().encode_lines


def padding(request: Request, least: int, most: int) -> str:
    """Text to go ahead of an answer. It depends on the task and the step alone, so every client gets the same."""
    random = Random(f"{request.opening} {request.step}")
    count, start = random.randint(least, most), random.randrange(len(_FILLER) // 2)
    return "".join(_FILLER[start : start + count]) + "\n\n"


def token_events(events: Iterable[bytes]) -> list[bytes]:
    """A dialect's events, with each delta divided into tokens."""
    divided: list[bytes] = []
    for whole in events:
        payload = whole.partition(b"data: ")[2]
        data = msgspec.json.decode(payload) if payload.startswith(b"{") else {}
        if "sequence_number" in data:
            data["sequence_number"] = len(divided)
        if place := _text_place(data):
            holder, key = place
            tokens = _encode_lines(_TOKEN.findall(holder[key])).splitlines()
            holder[key] = "<text>"
            divided += _deltas(data, tokens)
        else:
            divided.append(event(data) if data else whole)
    return divided


def _text_place(data: Json) -> tuple[Json, str] | None:
    if isinstance(data.get("delta"), str):
        return data, "delta"
    delta = data["choices"][0]["delta"] if data.get("choices") else data.get("delta", {})
    if calls := delta.get("tool_calls"):
        if "id" in calls[0]:
            return None
        delta = calls[0]["function"]
    return next(((delta, key) for key in _TEXT_FIELDS if isinstance(delta.get(key), str) and delta[key]), None)


def _deltas(data: Json, tokens: list[bytes]) -> Iterator[bytes]:
    if "sequence_number" in data:
        first = data["sequence_number"]
        rest = {key: value for key, value in data.items() if key != "sequence_number"}
        form = _form({"type": data["type"], "sequence_number": "<number>", **rest, "obfuscation": "<padding>"})
        yield from [form % parts for parts in zip(range(first, first + len(tokens)), tokens, cycle(_OBFUSCATION))]
        return
    for start in range(0, len(tokens), _TOKENS_A_SECOND):
        second = tokens[start : start + _TOKENS_A_SECOND]
        if "choices" in data:
            data["choices"][0]["logprobs"] = None
            extra = {"service_tier": "default", "system_fingerprint": "fp_0123456789", "usage": None}
            form = _form(
                {**data, **extra, "created": data["created"] + start // _TOKENS_A_SECOND, "obfuscation": "<padding>"}
            )
            yield from [form % parts for parts in zip(second, cycle(_OBFUSCATION))]
            between = b": processing\n\n"
        else:
            form = _form(data).removesuffix(b"}\n\n") + b"%b}\n\n"
            yield from [form % (token, b" " * len(pad)) for token, pad in zip(second, cycle(_OBFUSCATION))]
            between = b'event: ping\ndata: {"type": "ping"}\n\n'
        if len(second) == _TOKENS_A_SECOND:
            yield between


def _form(data: Json) -> bytes:
    """The event as a format string, since encoding each token's event would make the provider the slower side."""
    form = event(data).replace(b"%", b"%%")
    return form.replace(b'"<text>"', b"%b").replace(b'"<number>"', b"%d").replace(b"<padding>", b"%b")
