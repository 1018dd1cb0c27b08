"""Whether a text states a phrase, in whole words and whole numbers.

Some text can be read in two ways. `states` is true only if every reading has the phrase, and `may_state` if any
has. A check uses the one that fails the trial when in doubt.

Accents, vowel signs and tone marks count, but Arabic and Hebrew vowel points count only if the phrase has them. Greek
and Turkish capitals can stand for more than one word, so they have two readings. A phrase crosses the end of a sentence
only where it has one itself. `same_words` ignores those ends. A semicolon, a new line that starts with a capital or a
bullet, and a full stop after an unfamiliar abbreviation may each be such an end or not.
"""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import regex

from engine.grading.numbers import Number, Sign, decimal_mark
from engine.grading.tokens import Break, Token, folded, normalized, tokenize

_NEGATIVE = Sign.MINUS, Sign.MINUS_ON_MONEY
_OPTIONAL_VOWELS = regex.compile(r"[\u0591-\u05c7\u064b-\u065f\u0670]")  # in Hebrew and Arabic
# "And", "in", "the" and the like, which Arabic and Hebrew write as part of the next word.
_JOINED_PREFIX = regex.compile("[وف]?[بكل]?(?:ال|ل)?|\u05d5?\u05e9?[\u05d1\u05db\u05dc\u05de]?\u05d4?")
# Letters that writers or capitals merge: Turkish dotless i, Russian yo, and Arabic alef with a hamza.
_VARIANT_LETTERS = str.maketrans("\u0131\u0451\u0622\u0623\u0625", "i\u0435\u0627\u0627\u0627")
_DOUBTFUL_JOIN = regex.compile(r"[ ,](?=\d)(?<=\d |\p{LC}-?\d{1,20},)")
_CODE = regex.compile(r"[a-z]{0,20}[+(]?(?:[ ()-]{0,2}\d){4,}")  # an id, a PIN, or a phone or card number


@lru_cache(maxsize=4096)
def states(text: str, phrase: str) -> bool:
    """The text has the phrase, however it is read."""
    text, phrase = normalized(text), normalized(phrase)
    wanted = _phrase_tokens(phrase, text)
    if not _without_breaks(wanted):
        return phrase in text
    return _contains(tokenize(text), wanted, _certainly_is, (Break.SENTENCE, Break.POSSIBLE))


@lru_cache(maxsize=4096)
def may_state(text: str, phrase: str) -> bool:
    """Some reading of the text has the phrase."""
    text, phrase = normalized(text), normalized(phrase)
    wanted = [token for token in _phrase_tokens(phrase, text) if token is not Break.KOREAN_WORD]
    if not _without_breaks(wanted):
        return phrase in text
    readings = {text, _split_doubtful_joins(text)}
    if any(_contains(tokenize(reading), wanted, _possibly_is, (Break.SENTENCE,)) for reading in readings):
        return True
    return _has_code(text, folded(phrase))


def same_words(text: str, phrase: str) -> bool:
    """The text is the phrase and no more, and each number has the same sign."""
    text, phrase = normalized(text), normalized(phrase)
    return _same_tokens(text, phrase) or _same_tokens(_split_doubtful_joins(text), _split_doubtful_joins(phrase))


def _split_doubtful_joins(text: str) -> str:
    """Each of "2 100" and "A-1,50" may be two things."""
    return str(_DOUBTFUL_JOIN.sub(", ", text))


def _same_tokens(text: str, phrase: str) -> bool:
    found, wanted = _without_breaks(tokenize(text)), _without_breaks(_phrase_tokens(phrase, text))
    if not wanted:
        return text.split() == phrase.split()
    if len(found) != len(wanted):
        return False
    return all(_certainly_is(a, b) and _is_negative(a) == _is_negative(b) for a, b in zip(found, wanted, strict=True))


def _phrase_tokens(phrase: str, text: str) -> Sequence[Token]:
    """A text with a decimal point settles a phrase's 1,250. One with a comma can't: a task's 1.125 may be a rate."""
    tokens = tokenize(phrase)
    ambiguous = any(isinstance(token, Number) and len(token.values) > 1 for token in tokens)
    return tokenize(phrase, ".") if ambiguous and decimal_mark(text) == "." else tokens


def _without_breaks(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if not isinstance(token, Break)]


def _contains(
    found: Sequence[Token], wanted: Sequence[Token], equal: Callable[[Token, Token], bool], stops: Collection[Break]
) -> bool:
    """`wanted` occurs in `found`, and crosses one of `stops` only where it has a break of its own."""
    first = next(token for token in wanted if token not in (Break.SENTENCE, Break.POSSIBLE))
    rest = wanted[wanted.index(first) + 1 :]
    starts = (at for at, token in enumerate(found) if type(token) is type(first) and equal(token, first))
    return any(_continues(found, at + 1, rest, equal, stops) for at in starts)


def _continues(
    found: Sequence[Token],
    at: int,
    wanted: Sequence[Token],
    equal: Callable[[Token, Token], bool],
    stops: Collection[Break],
) -> bool:
    may_cross = False
    for token in wanted:
        if isinstance(token, Break):
            may_cross = may_cross or token is not Break.KOREAN_WORD
            continue
        while at < len(found) and isinstance(found[at], Break) and (may_cross or found[at] not in stops):
            at += 1
        if at == len(found) or not equal(found[at], token):
            return False
        at += 1
        may_cross = False
    return True


def _certainly_is(found: Token, wanted: Token) -> bool:
    if isinstance(found, Number) and isinstance(wanted, Number):
        same_value = len(found.values | wanted.values) == 1
        same_spelling = found.spelling == wanted.spelling and bool(found.values & wanted.values)
        return (same_value or same_spelling) and _certainly_has_sign(found, wanted)
    if isinstance(found, str) and not found.isascii():
        return wanted in (found, _without_vowel_points(found))
    return found == wanted


def _certainly_has_sign(found: Number, wanted: Number) -> bool:
    if wanted.sign in _NEGATIVE:
        return found.sign in _NEGATIVE
    if wanted.sign is Sign.PLUS:
        return found.sign in (Sign.NONE, Sign.PLUS)
    return found.sign is not Sign.MINUS


def _possibly_is(found: Token, wanted: Token) -> bool:
    if isinstance(found, Number) and isinstance(wanted, Number):
        return bool(found.values & wanted.values) and _possibly_has_sign(found, wanted)
    if isinstance(found, str) and isinstance(wanted, str) and not (found.isascii() and wanted.isascii()):
        word, stem = _bare(found), _bare(wanted)
        return word.endswith(stem) and _JOINED_PREFIX.fullmatch(word.removesuffix(stem)) is not None
    return found == wanted


def _possibly_has_sign(found: Number, wanted: Number) -> bool:
    if wanted.sign in _NEGATIVE:
        return found.sign in (*_NEGATIVE, Sign.BRACKETS)
    return wanted.sign is not Sign.PLUS or found.sign not in _NEGATIVE


def _is_negative(token: Token) -> bool:
    return isinstance(token, Number) and token.sign in _NEGATIVE


def _bare(word: str) -> str:
    return _without_vowel_points(word).translate(_VARIANT_LETTERS)


@lru_cache(maxsize=4096)
def _without_vowel_points(word: str) -> str:
    return str(_OPTIONAL_VOWELS.sub("", word))


def _has_code(text: str, phrase: str) -> bool:
    """The phrase is a code, and the text has it in other groups: 555-0142 as 555 0142, or RF-9001 as RF9001."""
    if phrase.startswith("-") or not _CODE.fullmatch(phrase):
        return False
    spaced = "[ '()-]{0,2}".join(filter(str.isalnum, phrase))
    start = r"(?<!\p{LC})" if phrase[0].isalpha() else r"(?<!\d[.,']?)"
    return regex.search(rf"{start}{spaced}(?![.,']?\d)", folded(text)) is not None
