"""Stand-ins for private values. They are drawn at random and not derived, so no guess can be checked against one."""

import json
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from string import ascii_lowercase, digits
from typing import Any

_MIN_CHARS = 4  # a shorter text is too likely to mean something else in another column
_MIN_CASELESS_CHARS = 8  # from this length, a text is the same one in any case
_MIN_DIGITS = 7  # from this many, a number stands for somebody: a phone, a card, an account
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:.*)?")
_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
# A word also starts after JSON's \n.
_WORD_START = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?=(\S.{{{_MIN_CHARS - 1}}}))", re.DOTALL)


class Masks:
    """Equal values get equal stand-ins, and different values different ones. None equals a private value."""

    def __init__(self, private: Iterable[Any]) -> None:
        self._private = set(private)
        self._taken = {_caseless(value) for value in self._private}
        self._drawn: dict[Any, Any] = {}
        self._spellings: Counter[str] = Counter()
        self._texts: dict[str, str] = {}
        self._written_forms: dict[str, str] = {}  # each way that a private text may be written, to that text
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of those, by how they start
        for text in map(str, filter(_is_distinctive, self._private)):
            for form in {text.strip(), json.dumps(text.strip())[1:-1]}:
                self._written_forms[form.lower() if len(form) >= _MIN_CASELESS_CHARS else form] = text
                self._lengths[form[:_MIN_CHARS].lower()].add(len(form))

    def mask(self, value: Any) -> Any:
        if value is None or value == "":
            return value
        if not isinstance(value, str):
            return self._draw(value)
        if value not in self._texts:
            numeric = _INTEGER.fullmatch(value)  # a TEXT column may refer to an INTEGER key
            self._texts[value] = str(self._draw(int(value))) if numeric else self._draw_text(value.lower())
        return self._texts[value]

    def scrub(self, value: Any) -> Any:
        """A value of another column, with the private ones in it replaced."""
        if not isinstance(value, str):
            return self.mask(value) if value in self._private and _is_distinctive(value) else value
        parts: list[str] = []
        done = 0
        for word in _WORD_START.finditer(value):
            if word[1].lower() not in self._lengths:
                continue
            start = word.start()
            if start >= done and (found := self._find(value, start)):
                parts += value[done:start], self.mask(found[0])
                done = found[1]
        return "".join(parts) + value[done:]

    def _find(self, text: str, start: int) -> tuple[str, int] | None:
        for length in sorted(self._lengths[text[start : start + _MIN_CHARS].lower()], reverse=True):
            written, end = text[start : start + length], start + length
            private = self._written_forms.get(written.lower() if length >= _MIN_CASELESS_CHARS else written)
            if private and end <= len(text) and not text[end : end + 1].isalnum():
                return written if written.lower() == private.lower() else private, end
        return None

    def _draw_text(self, lower: str) -> str:
        """Texts that differ only in case get stand-ins that do too, so NOCASE keys and plain ones both hold."""
        variant = self._spellings[lower]
        self._spellings[lower] += 1
        drawn: str = self._draw(lower)
        return "".join(letter.upper() if variant >> place & 1 else letter for place, letter in enumerate(drawn))

    def _draw(self, value: Any) -> Any:
        while value not in self._drawn:
            if (candidate := _candidate(value)) not in self._taken:
                self._taken.add(candidate)
                self._drawn[value] = candidate
        return self._drawn[value]


def _caseless(value: Any) -> Any:
    if isinstance(value, str) and _INTEGER.fullmatch(value):
        return int(value)
    return value.lower() if isinstance(value, str) else value


def _is_distinctive(value: Any) -> bool:
    """Whether the same value in another column is likely to be the same fact."""
    if not isinstance(value, str | int) or _DATE.fullmatch(text := str(value)):
        return False
    digit_count = sum(map(str.isdigit, text))
    return len(text.strip()) >= _MIN_CHARS and (any(map(str.isalpha, text)) or digit_count >= _MIN_DIGITS)


def _candidate(value: Any) -> Any:
    """Something of the same kind, so that tools and most CHECK constraints still accept it."""
    if isinstance(value, bytes):
        return secrets.token_bytes(16)
    if isinstance(value, int):
        least = 10 ** (min(max(len(str(value)), 9), 18) - 1)
        return least + secrets.randbelow(9 * least)
    if isinstance(value, float):
        return secrets.randbelow(10**10) / 100
    if _DATE.fullmatch(value.upper()):
        moment = datetime(1800, 1, 1) + timedelta(seconds=secrets.randbelow(400 * 365 * 86_400))
        return str(moment if value[10:] else moment.date())
    if not any(map(str.isalpha, value)) and len(re.findall("[0-9]", value)) >= _MIN_DIGITS:
        return re.sub("[0-9]", lambda _: secrets.choice(digits), value)
    word = "".join(secrets.choice(ascii_lowercase) for _ in range(12))
    if value[0] + value[-1] in ("{}", "[]"):
        return json.dumps([word] if value[0] == "[" else {"masked": word})
    return f"{word}@example.com" if re.fullmatch(r"[^@\s]+@[^@\s]+", value) else word
