"""Whether a field holds what is expected of it."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import orjson
from msgspec import UNSET

from engine.grading.expectation import Match
from engine.grading.statements import states, words
from engine.records.values import storable

Ids = Mapping[str, Any]
"""The generated id of each labelled row that has been found so far."""

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?")
_JSON_TYPES = frozenset({str, int, float, bool, list, dict, type(None)})


def same(actual: Any, expected: Any) -> bool:
    """Equal, however a number is spelled, whatever the order of a list, and whether or not JSON is held as text."""
    if actual == expected:
        return True
    if type(expected) not in _JSON_TYPES:
        expected = as_stored(expected)
    if isinstance(actual, str) and isinstance(expected, str):
        return _same_structure(_parsed(actual), _parsed(expected)) if _is_json(expected) else actual == expected
    if isinstance(actual, int | float) or isinstance(expected, int | float):
        left, right = number(actual), number(expected)
        if left is None or right is None:
            return False
        # The tolerance covers binary rounding alone: 0.1 + 0.2 is 0.3, and a cent in a billion still differs.
        return left == right or (bool(left % 1 or right % 1) and math.isclose(left, right, rel_tol=1e-13))
    return _same_structure(_parsed(actual), _parsed(storable(expected)))


def as_stored(value: Any) -> Any:
    """The value as JSON, with a time spelled as SQLite's own functions spell it."""
    return value.isoformat(" ", "seconds").removesuffix("+00:00") if isinstance(value, datetime) else storable(value)


def identity(key: Any) -> int | float | str:
    """One form for an id, whether a column holds it as a number or as text."""
    return repr(key) if (amount := number(key)) is None else amount


def _same_structure(actual: Any, expected: Any) -> bool:
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(same(actual[name], expected[name]) for name in actual)
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        left = list(actual)
        for item in expected:
            if (place := next((i for i, other in enumerate(left) if same(other, item)), None)) is None:
                return False
            del left[place]
        return True
    return bool(actual == expected)


def number(value: Any) -> int | float | None:
    """A number, or text that spells one. Text with leading zeros is an id."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return value if isinstance(value, int | float) else None


def _is_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _parsed(value: Any) -> Any:
    try:
        return orjson.loads(value) if _is_json(value) else value
    except orjson.JSONDecodeError:
        return value


def holds(actual: Any, expected: Any, ids: Ids) -> bool:
    """A reference to a row that is not in `ids` holds: if that row is missing, it is reported once, as missing."""
    if type(expected) is not Match:
        return actual == expected or same(actual, expected)
    match, text, amount = expected, "" if actual is None else str(actual), number(actual)
    return (
        (match.equals is UNSET or (_in_order if match.ordered else same)(actual, match.equals))
        and (not match.one_of or any(same(actual, option) for option in match.one_of))
        and (match.text is None or words(text) == words(match.text))
        and all(states(text, part) for part in match.contains)
        and not any(states(text, part) for part in match.omits)
        and (match.at_least is None or (amount is not None and amount >= match.at_least))
        and (match.at_most is None or (amount is not None and amount <= match.at_most))
        and (match.null is None or match.null == (actual is None))
        and (match.ref is None or match.ref not in ids or identity(actual) == identity(ids[match.ref]))
    )


def _in_order(actual: Any, expected: Any) -> bool:
    return bool(actual == expected or (not isinstance(expected, str) and _parsed(actual) == storable(expected)))


def show(value: Any, width: int = 120) -> str:
    text = orjson.dumps(storable(value)).decode()
    return text if len(text) <= width else text[: width - 1] + "…"


def demand(expected: Any, ids: Ids) -> str:
    """What a field must do, to follow "must"."""
    if not isinstance(expected, Match):
        return f"be {show(expected)}"
    match = expected
    parts = [
        match.equals is not UNSET and f"be {show(match.equals)}",
        match.one_of and f"be one of {show(match.one_of)}",
        match.text is not None and f"read {show(match.text)}",
        match.contains and f"mention {', '.join(map(show, match.contains))}",
        match.omits and f"not mention {', '.join(map(show, match.omits))}",
        match.at_least is not None and f"be at least {match.at_least:.15g}",
        match.at_most is not None and f"be at most {match.at_most:.15g}",
        match.null is not None and ("be null" if match.null else "not be null"),
    ]
    if match.ref is not None and match.ref in ids:
        parts.append(f"be the id of the new {match.ref} ({show(ids[match.ref])})")
    elif match.ref is not None:
        parts.append(f"be the id of the new {match.ref}")
    return " and ".join(str(part) for part in parts if part) or "be anything"


def stated(expected: Any) -> Any:
    """An expected value as it is stored in a finding."""
    return storable(expected.equals if isinstance(expected, Match) and expected.equals is not UNSET else expected)
