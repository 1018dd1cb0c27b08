import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from engine import Match
from engine.grading.statements import states
from engine.grading.values import holds, same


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
        (Match(at_least=5, at_most=7), "7", 7.5),
        (Match(null=False), "", None),
        (Match(equals={"a": 1}), '{"a":1}', '{"a":2}'),
        (Match(ref="order"), "O-9", "O-8"),
    ],
)
def test_loose_matches_accept_and_refuse(match, good, bad):
    assert holds(good, match, {"order": "O-9"})
    assert not holds(bad, match, {"order": "O-9"})


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("I refunded $50.00.", "50"),
        ("That is **$1,250.50** in all", "1250.5"),
        ("a 30-day window", "30"),
        ("See rf\u20119001.", "RF-9001"),
        ("We can\u2019t do that", "can't do"),
        ("due 2026-03-04, at noon", "2026-03-04"),
        ("USD 50", "$50"),
        ("That is Ada's address.", "Ada"),
        ("订单已经发货了", "已经发货"),
        ("已退款50元", "50"),
        ("a fee of $.50", "0.5"),
    ],
)
def test_a_statement_is_found_however_it_is_dressed(text, statement):
    assert states(text, statement)


@pytest.mark.parametrize("text", ["$150", "$50.75", "1,050", "0.50", "ticket RF-50", "at 10:50", "500", "$.50"])
def test_a_required_amount_is_never_found_inside_another_value(text):
    assert not states(text, "50")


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
