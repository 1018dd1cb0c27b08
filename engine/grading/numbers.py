"""What a number written in a sentence means. The text has been through `tokens.normalized`.

1,234 and 1.234 each have two values, unless the rest of the text shows its decimal mark. Such a number then satisfies
only a required phrase of the same spelling, and both values count for a forbidden one. A task can avoid the doubt by
writing 1234 or 1.2340.
"""

from enum import Enum, auto
from typing import Literal

import regex
from msgspec import Struct

CURRENCY_CODE = (
    r"(?i:aed|ars|aud|bdt|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|jpy|kes|krw|mxn|myr|ngn|nok"
    r"|nzd|php|pkr|pln|rmb|ron|rub|sar|sek|sgd|thb|try|twd|uah|usd|vnd|zar|kr|rm|rp|rs)"
)
NUMBER = r"""
      [1-9]\d{0,2} (?:[ ']\d{3}(?!\d)){1,9}+ (?![- ]\d{4}) (?:[.,\u066b]\d+)?  # 1 250,50, not 555 123 4567
    | \d+ (?:[.,\u066b]\d+)*
    | (?<![\w.)]) \.\d+
"""

_WITH_DECIMAL_POINT = r"""
    (?P<whole> \d* | [1-9]\d{0,2} (?:[, ']\d{3})+ | [1-9]\d? (?:[,']\d\d)+ [,']\d{3} )  # the last is 12,34,567
    (?: [.\u066b] (?P<fraction>\d+) )?
"""
_WITH_DECIMAL_COMMA = r"(?P<whole> \d+ | [1-9]\d{0,2} (?:[. ']\d{3})+ ) (?: , (?P<fraction>\d+) )?"
_SPELLINGS = {
    ".": regex.compile(_WITH_DECIMAL_POINT, regex.VERBOSE),
    ",": regex.compile(_WITH_DECIMAL_COMMA, regex.VERBOSE),
}
_SHOWS_DECIMAL_POINT = regex.compile(
    r"""
      \d,\d{3}\.\d | (?:(?<!R)[$£¥₹]|USD[ ]?|Rs\.?[ ]?)\d{1,3},\d{3} | \d,\d{3}[ ](?:USD|dollars)
    # English, and not just a name such as The North Face
    | \b(?i:the|your?|and|with|this|that|there|have|been|were|from|now|it[ ]is|I'(?:m|ve|ll))[ ][\p{Ll}\d]
    | [\p{Han}\p{Hiragana}\p{Hangul}\p{Thai}\p{Devanagari}\p{Bengali}\p{Tamil}\p{Hebrew}]
    """,
    regex.VERBOSE,
)
_SHOWS_DECIMAL_COMMA = regex.compile(r"\d\.\d{3},\d|\d(?:,\d\d|\.\d{3}) ?(?:€|(?i:eur))(?!/)")
_CURRENCY = rf"(?:\p{{Lu}}{{0,2}}\p{{Sc}}|\b{CURRENCY_CODE}\.?)"
_CURRENCY_BEFORE = regex.compile(rf"{_CURRENCY} ?[-+]?$")
_CURRENCY_AFTER = regex.compile(rf" ?(?:\p{{Sc}}|{CURRENCY_CODE}\b|(?i:dollar|euro|zł|\u0440\u0443\u0431)|[元円원])")
_BRACKET_BEFORE = regex.compile(r"\(\p{Sc} ?$")
_SIGN_BEFORE = regex.compile(
    rf"""
    # Not after a word or a number, unless its script has no space to put between,
    (?: (?<! [\p{{L}}\p{{M}}\d)\]-] \** ) | (?<= [\p{{Han}}\p{{Hiragana}}\p{{Thai}}] ) )
    # and not after a unit, as in 10%-15% and 3月-5月.
    (?<! \d[ ]?[\p{{Sc}}%°.'"] | \d[ ]?[\p{{Lo}}\p{{M}}]{{1,4}} | \p{{L}}\. )
    (?P<sign>[-+]) \** (?:{_CURRENCY}[ ]?)? $
    """,
    regex.VERBOSE,
)
_CONTEXT = 16  # the characters on each side that can hold a sign or a currency

DecimalMark = Literal[".", ","]


class Sign(Enum):
    NONE = auto()
    PLUS = auto()
    MINUS = auto()
    MINUS_ON_MONEY = auto()  # -$40, which is how a receipt shows a refund of $40
    BRACKETS = auto()  # ($40), which is negative in an account and an aside elsewhere


class Number(Struct, frozen=True):
    spelling: str  # as written, less any sign and zero cents
    values: frozenset[str]  # two where the spelling is ambiguous: 1,250 is 1250 or 1.25
    sign: Sign


def decimal_mark(text: str) -> DecimalMark | None:
    """The mark that the text puts before decimals, if it shows one and not the other."""
    point, comma = _SHOWS_DECIMAL_POINT.search(text), _SHOWS_DECIMAL_COMMA.search(text)
    if point and not comma:
        return "."
    if comma and not point:
        return ","
    return None


def read_number(text: str, start: int, end: int, mark: DecimalMark | None) -> Number | None:
    """The number in `text[start:end]`, or None if those digits are something else, such as 1.2.3."""
    spelling = text[start:end]
    values = _values(spelling, mark)
    if not values:
        return None
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    return Number(spelling.removesuffix(".00").removesuffix(",00"), values, _sign(before, after))


def _sign(before: str, after: str) -> Sign:
    signed = _SIGN_BEFORE.search(before) if "-" in before or "+" in before else None
    if signed:
        if signed["sign"] == "+":
            return Sign.PLUS
        return Sign.MINUS_ON_MONEY if _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(after) else Sign.MINUS
    if after.startswith(")") and _BRACKET_BEFORE.search(before):
        return Sign.BRACKETS
    return Sign.NONE


def _values(spelling: str, mark: DecimalMark | None) -> frozenset[str]:
    if spelling.isdigit():
        return frozenset([spelling])
    values = {}
    for possible_mark, pattern in _SPELLINGS.items():
        if parts := pattern.fullmatch(spelling):
            whole = "".join(filter(str.isdigit, parts["whole"])) or "0"
            fraction = (parts["fraction"] or "").rstrip("0")
            values[possible_mark] = f"{whole}.{fraction}" if fraction else whole
    return frozenset([values[mark]] if mark in values else values.values())
