"""Stand-ins for private values. They are drawn at random and not derived, so no guess can be checked against one."""

import json
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from ipaddress import IPv4Address
from string import ascii_lowercase, digits
from typing import Any
from uuid import uuid4

ANY_WIDTH = 1 << 30

_WORD_CHARS = 12
_MIN_CHARS = 4  # a shorter text is too likely to mean something else in another column
_MIN_CASELESS_CHARS = 8  # from this length, a text is the same one in any case
_MIN_DIGITS = 7  # from this many, a number stands for somebody: a phone, a card, an account
_MIN_CODE_CHARS = 5  # of a postal code
_COPIED_SHARE = 0.9  # two lists of other people's first names may well share half
_ATTEMPTS = 1000  # to draw a stand-in that is not taken
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:.*)?")
_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_IP_ADDRESS = re.compile(r"([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]*:[0-9a-f]*:[0-9a-f:.]*)(/[0-9]+)?")
_TIME = re.compile(r"\d\d:\d\d:\d\d.*")
# A word also starts after JSON's \n.
_WORD_START = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?=(\S.{{{_MIN_CHARS - 1}}}))", re.DOTALL)


class NoStandIn(Exception):
    """A column is too narrow to give each of its values another."""


class Masks:
    """Equal values get equal stand-ins, and different values different ones. None equals a private value."""

    def __init__(self, private: Mapping[Any, int]) -> None:
        """`private` gives each value the most characters, or digits before a point, that its columns can hold."""
        self._private = private
        self._widths: dict[Any, int] = {}
        for value, width in private.items():
            self._widths[_caseless(value)] = min(width, self._widths.get(_caseless(value), width))
        self._taken = set(self._widths)
        self._fillers: dict[tuple[str, int], str] = {}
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

    def scrub(self, value: Any, *, chased: bool) -> Any:
        """A value of another column, with the private ones in it replaced. A single word is, only if `chased`.

        The text around a name can give the name away ("… Sinatra"), and with it every row that has the same stand-in.
        So can the rest of its row. A name therefore never gets its own stand-in here.
        """
        if not isinstance(value, str):
            return self.mask(value) if value in self._private and _is_distinctive(value) else value
        found = [match for match in self._matches(value) if chased or not _is_word(match[0])]
        if not found:
            return value
        parts: list[str] = []
        done = 0
        for private, start, end in found:
            parts += value[done:start], self.mask(private) if _is_code(private) else self._filler(value, start, end)
            done = end
        return "".join(parts) + value[done:]

    def appears_in(self, value: Any) -> bool:
        if isinstance(value, str):
            return any(self._matches(value))
        return value in self._private and _is_distinctive(value)

    def _filler(self, text: str, start: int, end: int) -> str:
        """Letters for this place in this text alone, so equal texts stay equal."""
        if (text, start) not in self._fillers:
            width = min(end - start, _WORD_CHARS)  # so that it fits the column
            self._fillers[text, start] = _word(width)
        return self._fillers[text, start]

    def _matches(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each private value in the text, with where it starts and ends."""
        done = 0
        for word in _WORD_START.finditer(text):
            if word[1].lower() in self._lengths and word.start() >= done and (found := self._find(text, word.start())):
                private, done = found
                yield private, word.start(), done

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
        if value in self._drawn:
            return self._drawn[value]
        for _ in range(_ATTEMPTS):
            if (candidate := _candidate(value, self._widths.get(value, ANY_WIDTH))) not in self._taken:
                self._taken.add(candidate)
                self._drawn[value] = candidate
                return candidate
        raise NoStandIn("it is too narrow to give each value another")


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


def is_copy(sample: Iterable[Any], private: Collection[Any]) -> bool:
    """Whether a column with these values holds the same facts as a masked one. Numbers and dates agree by chance."""
    values = set(sample) - {None, ""}
    shared = [value for value in values if value in private]
    texts = (value for value in shared if isinstance(value, str) and not _DATE.fullmatch(value))
    is_telling = any(len(text) >= _MIN_CODE_CHARS or any(map(str.isalpha, text)) for text in texts)
    return is_telling and len(shared) >= _COPIED_SHARE * len(values)


def _is_word(text: str) -> bool:
    return len(text.split()) == 1 and not _is_code(text)


def _is_code(text: str) -> bool:
    """Whether it is an email address, a number or the like, which no text around it would let a reader guess."""
    digit_count = sum(map(str.isdigit, text))
    return digit_count >= _MIN_DIGITS or (len(text.split()) == 1 and (digit_count > 0 or "@" in text))


def _candidate(value: Any, width: int) -> Any:
    """Something of the same kind, so that tools, column types and most CHECK constraints still accept it."""
    if isinstance(value, bytes):
        return secrets.token_bytes(16)
    if isinstance(value, int):
        least = 10 ** (max(min(max(len(str(value)), 9), 18, width), 1) - 1)
        return least + secrets.randbelow(9 * least)
    if isinstance(value, float):
        return secrets.randbelow(10**10) / 100
    if _DATE.fullmatch(value.upper()) or _TIME.fullmatch(value):
        moment = datetime(1800, 1, 1) + timedelta(seconds=secrets.randbelow(400 * 365 * 86_400))
        return str(moment.time() if _TIME.fullmatch(value) else moment if value[10:] else moment.date())
    if _UUID.fullmatch(value):
        return str(uuid4())
    if _IP_ADDRESS.fullmatch(value):
        return str(IPv4Address("10.0.0.0") + secrets.randbelow(1 << 24))
    if not any(map(str.isalpha, value)) and len(re.findall("[0-9]", value)) >= _MIN_DIGITS:
        return re.sub("[0-9]", lambda _: secrets.choice(digits), value)
    if _DECIMAL.fullmatch(value):
        return f"{secrets.randbelow(10 ** min(width, 6))}.{secrets.randbelow(100):02}"
    if value[0] + value[-1] in ("{}", "[]"):
        return json.dumps([_word(_WORD_CHARS)] if value[0] == "[" else {"masked": _word(_WORD_CHARS)})
    domain = "@example.com" if re.fullmatch(r"[^@\s]+@[^@\s]+", value) else ""
    return _word(max(min(_WORD_CHARS, width - len(domain)), 1)) + domain


def _word(length: int) -> str:
    return "".join(secrets.choice(ascii_lowercase) for _ in range(length))
