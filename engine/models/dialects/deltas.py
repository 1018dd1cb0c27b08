"""Which deltas of a stream can be joined without changing what a dialect's reader makes of them.

Providers send an event for each token. Thousands in a row differ only in their text and in fields that no reader uses.

A stream whose events differ in another way, such as by `logprobs`, is decoded event by event. A property test holds the
joined result to the plain reader's.
"""

import re

import msgspec

from engine.models.dialects import templates
from engine.models.dialects.wire import Json, encode

_TEXT_FIELDS = frozenset(
    ("content", "reasoning", "reasoning_content", "refusal", "arguments", "text", "summary", "thinking", "partial_json")
)
_LABEL_FIELDS = frozenset(("role", "type", "format", "channel"))  # kept once, however often they are repeated
_UNUSED_FIELDS = {
    "id": templates.STEADY_WORD,
    "item_id": templates.STEADY_WORD,
    "created": templates.STEADY_NUMBER,
    "sequence_number": templates.NUMBER,
    "obfuscation": templates.WORD,  # OpenAI's padding
    "p": templates.WORD,  # Mistral's
}
_LINES = re.compile(rb'((?:event: ?[\w.]+\n)?data: ?)\{"\w+":( ?).*\}((?:\nevent: ?[\w.]+)?)')
_RESPONSES_DELTA = re.compile(rb'(?:event: [\w.]{1,80}\n)?data: \{"type":"response\.\w{1,60}\.delta",')
_MOST_TEMPLATES = 48  # a stream whose deltas keep differing in some other way is left alone after this many

_Place = tuple[Json, str]  # an object, and the key of one of its fields


class DeltaJoiner:
    def __init__(self, body: bytes) -> None:
        self._body = body
        self._previous = b""
        self._seen: set[bytes] = set()

    def extend(self, event: Json, block: bytes, start: int) -> int:
        """Add to `event` the text of the like events from `start` on, and give the position after them."""
        previous, self._previous = self._previous, b""
        if len(self._seen) >= _MOST_TEMPLATES or not (places := _text_places(event)):
            return start
        if beginning := _RESPONSES_DELTA.match(block):
            # A Responses stream repeats all its text in its last events, and the reader takes it from there.
            self._seen.add(beginning[0])
            return templates.skip_like(beginning[0], self._body, start)
        self._previous = data = _opened(event, places)
        self._seen.add(data)
        # The first delta of a kind stays as it is: it may open a call, and it may be the only one.
        if data != previous or not (lines := _LINES.fullmatch(block)):
            return start
        before, spaced, after = lines.groups()
        if spaced:
            data = msgspec.json.format(data, indent=0)
        if event.get("type") == "content_block_delta":
            data = data.removesuffix(b"}") + templates.SPACES + b"}"  # Anthropic's padding
        more, end = templates.read_like(before + data + after + b"\n\n", self._body, start)
        for holder, key in places:
            holder[key] += more
        return end


def _text_places(event: Json) -> list[_Place]:
    """Where a delta holds its text, which some providers send twice. Empty if the event can't be joined."""
    kind, delta = event.get("type"), event.get("delta")
    places: list[_Place] = []
    if kind is None:
        choices = event.get("choices")
        if not isinstance(choices, list) or len(choices) != 1 or not isinstance(choices[0], dict):
            return []
        delta = choices[0].get("delta")
        if choices[0].get("text"):
            places.append((choices[0], "text"))
    elif isinstance(delta, str) and isinstance(kind, str) and kind.endswith(".delta"):
        return [(event, "delta")]
    elif kind != "content_block_delta":
        return []
    if not isinstance(delta, dict) or not _find_text(delta, places):
        return []
    texts = [holder[key] for holder, key in places]
    return places if all(isinstance(text, str) and text == texts[0] for text in texts) else []


def _find_text(part: Json, places: list[_Place]) -> bool:
    """Collect the places of text. False if anything else in `part` would add to the reply each time it came."""
    for key, value in part.items():
        if isinstance(value, str) and value:
            if key == "arguments" and "}" in value:
                return False  # it may complete a call, or repeat one, and the reader has to see that
            if key in _TEXT_FIELDS:
                places.append((part, key))
            elif key not in _LABEL_FIELDS:
                return False
        elif isinstance(value, list) and value:
            if len(value) > 1 or not _continues_an_item(value[0]) or not _find_text(value[0], places):
                return False
        elif isinstance(value, dict) and (key == "arguments" or not _find_text(value, places)):
            return False
    return True


def _continues_an_item(item: object) -> bool:
    return isinstance(item, dict) and ("index" in item or item.get("type") in ("text", "thinking"))


def _opened(event: Json, places: list[_Place]) -> bytes:
    """The event as JSON, with its text and its unused fields left open."""
    text = templates.TEXT_WITHOUT_BRACE if any(key == "arguments" for _, key in places) else templates.TEXT
    parts = [(holder, key, text) for holder, key in places]
    parts += [(holder, "token_id", templates.NUMBER) for holder, _ in places if holder.get("token_id")]
    parts += [(event, key, part) for key, part in _UNUSED_FIELDS.items() if event.get(key) not in (None, 0)]
    values = [(holder, key, holder[key]) for holder, key, _ in parts]
    for holder, key, part in parts:
        holder[key] = msgspec.Raw(part)
    data = encode(event)
    for holder, key, value in values:
        holder[key] = value
    return data
