import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from engine import Match
from engine.grading.values import demand, holds, same


@pytest.mark.parametrize(
    "pair",
    [(25, 25.0), ("25.00", 25), (0.1 + 0.2, 0.3), (1, True), ('{"a": [2, 1]}', {"a": [1, 2.0]}), ("[1,2]", "[2, 1]")],
)
def test_one_value_however_it_is_spelled(pair):
    assert same(*pair)


@pytest.mark.parametrize(
    "pair",
    [
        (25.01, 25),
        (1_000_000_000.01, 1_000_000_000.02),
        (10**17 + 1, 10**17),
        ("007", 7),
        ("1.10", "1.1"),
        (None, 0),
        (None, ""),
        ("Hold", "hold"),
        ([1, 1, 2], [1, 2, 2]),
    ],
)
def test_values_that_differ(pair):
    assert not same(*pair)


@pytest.mark.parametrize(
    ("match", "good", "bad"),
    [
        (Match(one_of=["a", 2]), 2.0, "b"),
        (Match(text="12 Elm St."), "12  elm st", "12 Elm Street"),
        (Match(contains=["T-1", "50"]), "T-1: $50.00", "T-10: $50"),
        (Match(omits=["internal"]), "internally", "(Internal)"),
        (Match(text="adjust -40"), "Adjust \u221240", "adjust +40"),
        (Match(text="दिन"), "दिन।", "दान"),
        (Match(contains=["50"]), "[12,50]", "12,50 €"),
        (Match(contains=["1234"]), "1.234,00", "1.234"),
        (Match(omits=["1234"]), "12.34", "1.234"),
        (Match(at_least=5, at_most=7), "7", 7.5),
        (Match(null=False), "", None),
        (Match(equals={"a": 1}), '{"a":1}', '{"a":2}'),
        (Match(ref="order"), "O-9", "O-8"),
    ],
)
def test_loose_matches_accept_and_refuse(match, good, bad):
    assert holds(good, match, {"order": "O-9"})
    assert not holds(bad, match, {"order": "O-9"})


def test_a_timestamptz_is_the_same_moment_in_any_zone():
    assert same("2026-03-01 10:00:00+00", "2026-03-01T11:00:00+01:00")
    assert same("2026-03-01 10:00:00+00", "2026-03-01 10:00:00")
    assert not same("2026-03-01 10:00:00+00", "2026-03-01T10:00:00+01:00")
    assert not same("2026-03-01 10:00:00+00", None)


def test_a_demand_lists_each_part_of_a_match():
    match = Match(contains=["a"], omits=["b"], at_least=0, null=False, ref="order")
    assert demand(match, {"order": 7}) == (
        'mention "a" and not mention "b" and be at least 0 and not be null and be the id of the new order (7)'
    )
    assert demand(Match(any=True), {}) == "be anything"


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("19.90", Decimal("19.9")),
        (0.1, Decimal("0.10")),
        ("2026-03-02", date(2026, 3, 2)),
        ("2026-03-02 09:00:00", datetime(2026, 3, 2, 9, tzinfo=UTC)),
    ],
)
def test_an_expected_value_may_be_of_the_type_that_a_tool_stored(stored, written):
    assert holds(stored, written, {})
    assert holds(stored, Match(one_of=[written]), {})
    assert not holds("20", written, {})


def test_long_json_is_still_read_as_json():
    items = [{"n": n} for n in range(300)]
    assert same(json.dumps(items), items)
    assert not same("[" * 1000 + "]" * 1000, items)
