"""What a written date can mean, under each order of day and month."""

import re
from contextlib import suppress
from datetime import date, datetime, time

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes|s)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? ", re.IGNORECASE)
_TIME = re.compile(
    r"(?:^|T|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})")
_DAY_MONTH = re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /](?P<month>[a-z]+)\.?,?[- /](?P<year>\d{4})")
_MONTH_DAY = re.compile(r"(?P<month>[a-z]+)\.?[- /](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- /](?P<year>\d{4})")
_TWO_DIGIT_YEAR = re.compile(r"(\d\d?/\d\d?/|\d\d[-.]\d\d[-.]|\d\d?[- ][A-Z][a-z]{2}[- ])(\d\d(?: \d\d?:.*)?)")
# A month's name, a time, slashes before the year or a padded day or month, none of which a version number has.
_DATE_SPELLING = re.compile(r"[A-Za-z:]|/\d{4}|\b0\d\b")
_RECENT_YEAR = re.compile(r"\b(19|20)\d\d")


def is_iso(text: str) -> bool:
    return bool(_ISO.fullmatch(text) and date_readings(text))


def has_two_digit_year(text: str) -> bool:
    """Whether the text would be a date if its century were given."""
    found = _TWO_DIGIT_YEAR.fullmatch(text)
    return bool(found and date_readings(f"{found[1]}20{found[2]}"))


def is_spelled_as_date(text: str) -> bool:
    """Of a text that can be read as a date, whether it is also written as only dates are."""
    return bool(_DATE_SPELLING.search(text) and _RECENT_YEAR.search(text))


def date_readings(text: str, order: str | None = None) -> dict[str, str]:
    """The ISO form under each order, "dmy" or "mdy", that gives a real date. ISO text stays as it is."""
    if len(text) > 60:
        return {}
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            datetime.fromisoformat(text)
            return {"dmy": text, "mdy": text}
        return {}
    text = _WEEKDAY.sub("", " ".join(text.split()))
    clock = _TIME.search(text)
    readings = {}
    for name, parts in _days(text[: clock.start() if clock else None].lower(), order).items():
        with suppress(ValueError):
            readings[name] = date(*map(int, parts)).isoformat() + (f" {_clock(clock)}" if clock else "")
    return readings


def _days(text: str, order: str | None) -> dict[str, tuple[str | int, ...]]:
    """Year, month and day, by order."""
    if found := _YEAR_FIRST.fullmatch(text):
        return dict.fromkeys(("dmy", "mdy"), found.group(1, 3, 4))
    if found := _YEAR_LAST.fullmatch(text):
        if found[2] == "." and order != "mdy":  # no locale writes the month first with dots
            return {"dmy": found.group(4, 3, 1)}
        return {"dmy": found.group(4, 3, 1), "mdy": found.group(4, 1, 3)}
    if (found := _DAY_MONTH.fullmatch(text) or _MONTH_DAY.fullmatch(text)) and found["month"] in _MONTH_NUMBERS:
        return dict.fromkeys(("dmy", "mdy"), (found["year"], _MONTH_NUMBERS[found["month"]], found["day"]))
    return {}


def _clock(found: re.Match[str]) -> str:
    hours, minutes, seconds, fraction, half, zone = found.groups("")
    hour = int(hours)
    if half:
        if hour > 12:
            raise ValueError(found[0])
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    if zone.startswith("-") and not seconds and int(zone[1:3]) >= hour:  # 10:00-11:00 is more likely a period
        raise ValueError(found[0])
    if zone:
        zone = "Z" if zone.isalpha() else f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"
    return f"{time(hour, int(minutes), int(seconds or 0))}{fraction.replace(',', '.')}{zone}"
