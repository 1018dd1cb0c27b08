"""Whether a field holds what is expected of it."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import orjson
from msgspec import UNSET

from engine.grading.expectation import Match
from engine.grading.statements import may_state, same_words, states
from engine.records.values import storable

Ids = Mapping[str, Any]
"""The generated id of each labelled row that has been found so far."""

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?")
_TIMESTAMPTZ = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?\+00")  # as PostgreSQL prints one in UTC
_JSON_TYPES = frozenset({str, int, float, bool, list, dict, type(None)})


def same(actual: Any, expected: Any) -> bool:
    """Equal, however a number is spelled, whatever the order of a list, and whether or not JSON is held as text."""
    if actual == expected:
        return True
    if isinstance(actual, str) and _TIMESTAMPTZ.fullmatch(actual):
        moment = _moment(expected)
        return moment is not None and moment == _moment(actual)
    if type(expected) not in _JSON_TYPES:
        expected = as_stored(expected)
    if isinstance(actual, str) and isinstance(expected, str):
        return _same_structure(_parsed(actual), _parsed(expected)) if _is_json(expected) else actual == expected
    if isinstance(actual, int | float) or isinstance(expected, int | float):
        return _same_number(number(actual), number(expected))
    return _same_structure(_parsed(actual), _parsed(storable(expected)))


def as_stored(value: Any) -> Any:
    """The value as JSON, with a time spelled as SQLite's own functions spell it."""
    return value.isoformat(" ", "seconds").removesuffix("+00:00") if isinstance(value, datetime) else storable(value)


def identity(key: Any) -> int | float | str:
    """One form for an id, whether a column holds it as a number or as text."""
    amount = number(key)
    return repr(key) if amount is None else amount


def _moment(value: Any) -> datetime | None:
    """A time with no zone is in UTC."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _same_number(actual: int | float | None, expected: int | float | None) -> bool:
    if actual is None or expected is None:
        return False
    if actual % 1 == 0 and expected % 1 == 0:
        return actual == expected
    # The tolerance covers binary rounding alone: 0.1 + 0.2 is 0.3, and a cent in a billion still differs.
    return math.isclose(actual, expected, rel_tol=1e-13)


def _same_structure(actual: Any, expected: Any) -> bool:
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(same(actual[name], expected[name]) for name in actual)
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        unmatched = list(actual)
        for item in expected:
            place = next((i for i, other in enumerate(unmatched) if same(other, item)), None)
            if place is None:
                return False
            del unmatched[place]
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
    if expected.null is not None and expected.null != (actual is None):
        return False
    if expected.ref is not None and expected.ref in ids and identity(actual) != identity(ids[expected.ref]):
        return False
    return _value_holds(actual, expected) and _bounds_hold(actual, expected) and _wording_holds(actual, expected)


def _value_holds(actual: Any, match: Match) -> bool:
    if match.one_of and actual not in match.one_of and not any(same(actual, option) for option in match.one_of):
        return False
    if match.equals is UNSET:
        return True
    return _in_order(actual, match.equals) if match.ordered else same(actual, match.equals)


def _bounds_hold(actual: Any, match: Match) -> bool:
    if match.at_least is None and match.at_most is None:
        return True
    lowest = -math.inf if match.at_least is None else match.at_least
    highest = math.inf if match.at_most is None else match.at_most
    amount = number(actual)
    return amount is not None and lowest <= amount <= highest


def _wording_holds(actual: Any, match: Match) -> bool:
    if match.text is None and not match.contains and not match.omits:
        return True
    text = _as_text(actual)
    if match.text is not None and not same_words(text, _as_text(match.text)):
        return False
    if not all(states(text, _as_text(phrase)) for phrase in match.contains):
        return False
    return not any(may_state(text, _as_text(phrase)) for phrase in match.omits)


def _as_text(value: Any) -> str:
    """JSON gets a space after each comma, so that [12,50] holds two numbers."""
    if isinstance(_parsed(value), dict | list):
        return json.dumps(storable(_parsed(value)), ensure_ascii=False)
    return "" if value is None else str(value)


def _in_order(actual: Any, expected: Any) -> bool:
    if actual == expected:
        return True
    return not isinstance(expected, str) and bool(_parsed(actual) == storable(expected))


def show(value: Any, width: int = 120) -> str:
    text = orjson.dumps(storable(value)).decode()
    return text if len(text) <= width else text[: width - 1] + "…"


def demand(expected: Any, ids: Ids) -> str:
    """What a field must do, to follow "must"."""
    if not isinstance(expected, Match):
        return f"be {show(expected)}"
    return " and ".join(_demands(expected, ids)) or "be anything"


def _demands(match: Match, ids: Ids) -> Iterator[str]:
    if match.equals is not UNSET:
        yield f"be {show(match.equals)}"
    if match.one_of:
        yield f"be one of {show(match.one_of)}"
    if match.text is not None:
        yield f"read {show(match.text)}"
    if match.contains:
        yield f"mention {', '.join(map(show, match.contains))}"
    if match.omits:
        yield f"not mention {', '.join(map(show, match.omits))}"
    if match.at_least is not None:
        yield f"be at least {match.at_least:.15g}"
    if match.at_most is not None:
        yield f"be at most {match.at_most:.15g}"
    if match.null is not None:
        yield "be null" if match.null else "not be null"
    if match.ref is not None:
        known_id = f" ({show(ids[match.ref])})" if match.ref in ids else ""
        yield f"be the id of the new {match.ref}{known_id}"


def stated(expected: Any) -> Any:
    """An expected value as it is stored in a finding."""
    if isinstance(expected, Match) and expected.equals is not UNSET:
        return storable(expected.equals)
    return storable(expected)
