"""Whether a text makes a statement: whole words and whole numbers, never substrings."""

import re
import unicodedata
from functools import lru_cache

_LOOKALIKES = str.maketrans("\u2010\u2011\u2012\u2013\u2212\u2018\u2019", "-----''")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, Japanese and Chinese
_TOKEN = re.compile(
    r"""
      [^\W\d_]{1,20} (?:-[^\W\d_]{1,20}){0,3} -?\d [^\W_]* (?:-\d[^\W_]*)*   # an id, such as RF-9001
    | \d+ (?:[-/]\d+){2,} | \d+ (?::\d+)+                                    # a date or a time
    | (?P<whole> \d{1,3}(?:,\d{3})+(?!\d) | \d+ | (?<![\w.)])(?=\.\d)) (?:\.(?P<fraction>\d+))?
    | [^\W\d_]+ (?:'(?!s\b)[^\W\d_]+)?                                        # can't is a word, and Ada's is two
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """The text's tokens between spaces, with one spelling for each number: 1,250.50 is 1250.5."""
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text).translate(_LOOKALIKES))
    return f" {' '.join(map(_spelling, _TOKEN.finditer(text.casefold())))} "


def _spelling(token: re.Match[str]) -> str:
    if token["whole"] is None:
        return token[0]
    fraction = (token["fraction"] or "").rstrip("0")
    return (token["whole"].replace(",", "") or "0") + (f".{fraction}" if fraction else "")


def states(text: str, statement: str) -> bool:
    wanted = words(statement)
    return wanted in words(text) if wanted.strip() else statement in text
