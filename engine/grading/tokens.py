"""A text in any script as words, numbers and the ends of sentences."""

import unicodedata
from enum import Enum, auto
from functools import lru_cache

import regex

from engine.grading.numbers import CURRENCY_CODE, NUMBER, DecimalMark, Number, decimal_mark, read_number


class Break(Enum):
    SENTENCE = auto()
    POSSIBLE = auto()  # a semicolon, a new line, or a full stop that may close an abbreviation
    KOREAN_WORD = auto()  # comes before each one, since its syllables are separate tokens


Token = str | Number | Break

# These come before NFKC, which loses differences that some of them rely on.
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\p{Default_Ignorable_Code_Point}|\u0640", ""),  # soft hyphens, joiners, direction marks and Arabic tatweel
        (r"(?<=\d)[\u00a0\u2007\u2009\u200a\u202f\u066c](?=\d{3}(?!\d))", "'"),  # spaces that can only group digits
        (r"(?<=[0-9])\uff0c(?![0-9]{3}(?![0-9]))", ", "),  # a Chinese comma is never a decimal mark
        (r"(?<=\d)\u060c(?=\d)", ","),  # an Arabic comma may be one
        (r"(?<=\d)(?:€| € )(\d\d)(?!\d)", r",\1€"),  # 12€50, and 12 € 50
        (r"(?<=\d[만억万萬亿億]) (?=\d)", ""),  # 1만 2500 is one number
        (r"(?<=\d)(?=\p{No})", "^"),  # 1½ and 10² must not become 11/2 and 102
        (r"(?<!\d ?)\u2212 ", "-"),
        (r"[™º]", " "),  # these would become letters of the word beside them
        (r"(?<=\d) (?=[万萬亿億])", ""),
        ("\u06cc", "\u064a"),  # Persian and Arabic keyboards give two letters different codes
        ("\u06a9", "\u0643"),
        ("№", " No "),
        (r"[\u2010-\u2013\u2212]", "-"),
        (r"[\u2018\u2019\u02bc\u00b4]", "'"),
    )
]
_OTHER_DIGIT = regex.compile(r"[^\D0-9]")
_AMBIGUOUS_NUMBER = regex.compile(r"\d[.,]\d{3}")

_UNSPACED = r"\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}"  # the last is Thai and its kin
_LETTER = rf"[\p{{L}}--[{_UNSPACED}\p{{Hangul}}]]"
_ID = r"\p{LC}{1,20}+ (?:-\p{LC}{1,20}+){0,3} -?\d [\p{LC}\d]* (?:[-.,]\d[\p{LC}\d]*)*"
_WORD = rf"""
      (?=\p{{LC}}++[-\d]) (?!{CURRENCY_CODE}\d++(?!\p{{LC}})) {_ID}  # RF-9001, but not USD50
    | {_LETTER} [{_LETTER}\p{{M}}]* (?:'[tT]\b)?          # can't is one word; Ada's and l'avion are two
    | \d++ (?:[-/]\d+){{2,}} | \d++ (?:[:^\u2044]\d+)+ (?:\.\d+)?  # a date, a time, a power or a fraction
    | (?:\d[\d.,]{{0,20}}+ (?:[百千万萬亿億백천만억]+(?![克米瓦分])|[kK]\b))+ \d*  # 50k and 5万, but not 5千克 (kg)
"""
# With no spaces to go by, each character is a token. Thai and Lao vowels stay with their consonant.
_CHARACTER = r"(?=\p{L}) [เ-ไເ-ໄ]? \X [ะาະາ]*"
# The full stop of an initial or a common abbreviation, and a line that ends in a colon or a comma.
_NO_BREAK = r"""
      \. (?<= (?<!')\b (?:(?!I)\p{LC}|(?i:mrs?|ms|dr|prof|st|ave|rd|apt|inc|ltd|approx|vs|rs|sra?|mme|bzw|ca)) \. )
    | \. (?<= \b (?i:no|nr) \. ) (?=[ ]?\d)
    | \. (?= [\p{Ll}\d] | [\w.]{1,64}@ )  # inside an address
    | [:,] \s+
"""
_POSSIBLE_BREAK = r"""
      \. (?= \p{Lu} | [ ][\p{Ll}\d] ) | \.\.\. | ;
    | \.[ ] (?<= \b\p{Lu}\p{Ll}{0,3} \.[ ] )
    | \r?\n (?! [ ]*[\p{Ll}\d\r\n] )      # a line that goes on in lower case was only wrapped
"""
_SENTENCE_BREAK = r"\p{Sentence_Terminal} | \n\s*\n | \n (?=[ ]*\d+[.)][ ])"
_TOKEN = regex.compile(
    rf"""[ ]*+ (?:
          (?P<plain> (?:[A-Za-z]++[ ])++ )  # most text, taken many words at a time for speed
        | (?P<word>{_WORD}) | (?P<number>{NUMBER}) | (?P<korean>\p{{Hangul}}+) | (?P<character>{_CHARACTER})
        | {_NO_BREAK} | (?P<possible>{_POSSIBLE_BREAK}) | (?P<sentence>{_SENTENCE_BREAK}) | . | $
    )""",
    regex.VERBOSE | regex.VERSION1 | regex.DOTALL,
)


@lru_cache(maxsize=4096)
def normalized(text: str) -> str:
    """The text with one form for each letter, digit, hyphen and apostrophe."""
    text = text.replace("{,}", ",").replace("\\$", "$")  # as LaTeX and Markdown write $1,250
    if text.isascii():
        return text
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFKC", text)
    return text.translate({ord(digit): str(unicodedata.decimal(digit, digit)) for digit in _OTHER_DIGIT.findall(text)})


def folded(text: str) -> str:
    """Without case. Folding leaves a second dot on the Turkish İ."""
    return text.casefold().replace("i\u0307", "i")


@lru_cache(maxsize=4096)
def tokenize(text: str, default_mark: DecimalMark | None = None) -> tuple[Token, ...]:
    """The tokens of a normalized text. `default_mark` applies if the text does not show its own decimal mark."""
    mark = (decimal_mark(text) or default_mark) if _AMBIGUOUS_NUMBER.search(text) else None
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text):
        match found.lastgroup:
            case "plain":
                tokens += found["plain"].lower().split()
            case "word" | "character" as kind:
                tokens.append(folded(found[kind]))
            case "number":
                tokens += _numbers(text, found.start("number"), found.end(), mark)
            case "korean":
                tokens += [Break.KOREAN_WORD, *found["korean"]]
            case "sentence":
                tokens.append(Break.SENTENCE)
            case "possible":
                tokens.append(Break.POSSIBLE)
    return tuple(tokens)


def _numbers(text: str, start: int, end: int, mark: DecimalMark | None) -> list[Token]:
    """One number, a list such as 1,2,3, or a word such as 1.2.3."""
    if number := read_number(text, start, end, mark):
        return [number]
    tokens: list[Token] = []
    for item in text[start:end].split(","):
        tokens.append(read_number(text, start, start + len(item), mark) or item)
        start += len(item) + 1
    return tokens
