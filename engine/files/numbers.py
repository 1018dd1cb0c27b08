"""What a written number can mean, under each decimal mark."""

import re
from decimal import Decimal

_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
_GAPS = re.compile(r"(?<=\d)[ '\u2019\xa0\u2009\u202f](?=\d)")
_FORMS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:_\d{{3}})+)|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def split_currency(text: str) -> tuple[str, str]:
    """The currency that stands before or after an amount, or "" if there is none, and the rest of the text."""
    if found := _CURRENCY.search(text):
        before, after = text[: found.start()], text[found.end() :]
        if not (re.search(r"\d", before) and re.search(r"\d", after)):  # 12€50 is not 1250
            return _SIGNS.get(found[0], found[0]), before + after
    return "", text


def number_readings(text: str) -> dict[str, Decimal]:
    """The value under each decimal mark that makes sense of the text."""
    if len(text) > 100:
        return {}
    text = text.replace("\u2212", "-").strip()
    signed = re.fullmatch(r"[-\u2013](.+)|(.+)-|\((.+)\)", text)
    digits = "".join(signed.groups("")) if signed else text.removeprefix("+")
    digits = _GAPS.sub("_", digits.strip())
    readings = {}
    for mark, form in _FORMS.items():
        if (found := form.fullmatch(digits)) and (found[1] or found[2]):
            whole = re.sub(r"\D", "", found[1])
            readings[mark] = Decimal(f"{'-' if signed else ''}{whole}.{found[2] or ''}{found[3] or ''}")
    return readings
