"""Taking the text from many events that are alike, without decoding each one.

A template is the bytes of an event with some parts left open. A regular expression made from it matches the events
that follow, and stops at the first that differs in any other byte.
"""

import functools
import re

import msgspec

from engine.models.dialects.wire import decode

# What can be left open. The encoder never escapes a letter, so no event's own data can look like these.
TEXT = rb'"\u0054"'
TEXT_WITHOUT_BRACE = rb'"\u0042"'  # not empty, and without `}`
WORD = rb'"\u0057"'
NUMBER = rb'"\u004e"'
STEADY_WORD = rb'"\u0077"'  # these two seldom change from one event to the next
STEADY_NUMBER = rb'"\u006e"'
SPACES = b"\0"

# The first branch of a text is the quick one, for the many tokens that have no escape.
_TEXTS = {
    TEXT: rb'[^"\\\n]*+|(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*',
    TEXT_WITHOUT_BRACE: rb'[^"\\\n}]++|(?:[^"\\\n}]|\\["\\/bfnrt]|\\u(?!007[dD])[0-9a-fA-F]{4})+',
}
_OTHERS = {WORD: rb'"[-0-9A-Z_a-z]*+"', NUMBER: rb"[1-9][0-9]{0,17}+", SPACES: rb" *+"}
_STEADY = {STEADY_WORD: _OTHERS[WORD], STEADY_NUMBER: _OTHERS[NUMBER]}
_OPEN_PART = re.compile(b"(%b)" % b"|".join(map(re.escape, _TEXTS | _OTHERS)))
_KEEP_ALIVES = rb'(?::.*\n\n|event: ping\ndata: \{"type": ?"ping"\}\n\n)*'
_EVENTS_PER_MATCH = 16
_STRINGS = msgspec.json.Decoder(list[str])


def read_like(template: bytes, body: bytes, start: int) -> tuple[str, int]:
    """The joined text of the events from `start` on that fit the template, and the position after them."""
    pattern = _pattern(template)
    texts: list[bytes] = []
    while found := pattern.match(body, start):
        texts += found.groups(b"")[-_EVENTS_PER_MATCH:]
        start = found.end()
    # Decoded one by one, so that half of a character is repaired just as it is in an event of its own.
    return "".join(decode(_STRINGS, b'["%b"]' % b'","'.join(texts))), start


def skip_like(beginning: bytes, body: bytes, start: int) -> int:
    """The position after the events from `start` on that have this beginning, and then the rest of one line."""
    pattern = re.compile(rb"%b(?:%b.*+\n\n){1,%d}" % (_KEEP_ALIVES, re.escape(beginning), _EVENTS_PER_MATCH))
    while found := pattern.match(body, start):
        start = found.end()
    return start


@functools.lru_cache(maxsize=256)
def _pattern(template: bytes) -> re.Pattern[bytes]:
    """Matches from one to `_EVENTS_PER_MATCH` events, whose texts are its last groups.

    `re` compares with a group much faster than with a literal. So a look-ahead takes the template's fixed parts from
    the first event as groups, and every event is compared with those.
    """
    parts = _OPEN_PART.split(template)
    fixed, opened = parts[::2], parts[1::2]
    literals = [b"(?P<fixed%d>%b)" % (n, _literal(part)) for n, part in enumerate(fixed)]
    references = [b"(?P=fixed%d)" % n for n in range(len(fixed))]
    first, *others = [_event(references, opened, b"text%d" % n) for n in range(_EVENTS_PER_MATCH)]
    optional = b"".join([b"(?:" + event for event in others]) + b"|)" * len(others)
    return re.compile(b"%b(?=%b)%b%b" % (_KEEP_ALIVES, _event(literals, opened, b"ahead"), first, optional))


def _literal(part: bytes) -> bytes:
    source = re.escape(part)
    for steady, expression in _STEADY.items():
        source = source.replace(re.escape(steady), expression)
    return source


def _event(fixed: list[bytes], opened: list[bytes], text_name: bytes) -> bytes:
    """The expression for one event. Where it holds its text twice, the two must be the same."""
    source, has_text = fixed[0], False
    for part, following in zip(opened, fixed[1:], strict=True):
        if part in _OTHERS:
            source += _OTHERS[part]
        elif has_text:
            source += b'"(?P=%b)"' % text_name
        else:
            source += b'"(?P<%b>%b)"' % (text_name, _TEXTS[part])
            has_text = True
        source += following
    return source
