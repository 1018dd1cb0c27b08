from itertools import permutations

import pytest

from engine import Delete, Insert, Match, Update
from engine.grading.expectation import Expectation, Table
from engine.grading.state import compare
from engine.records.transcript import Effect

SCHEMA = {
    "tickets": Table(("id", "status", "tags", "note"), ("id",), generated=frozenset({"id"})),
    "orders": Table(("id", "kind", "state"), ("id",), {"state": "new"}, frozenset({"id"})),
    "lines": Table(("id", "order_id", "sku"), ("id",), generated=frozenset({"id"})),
}
TICKET = {"id": "T-1", "status": "open", "tags": '["a", "b"]', "note": None}
HOLD = Update("tickets", {"id": "T-1"}, {"status": "hold"})


def update(call=1, start=TICKET, **values):
    return Effect("tickets", "update", {"id": start["id"]}, start | values, {c: start[c] for c in values}, call)


def insert(table, id, **values):
    return Effect(table, "insert", {"id": id}, {"id": id, **SCHEMA[table].defaults, **values}, call=1)


def found(changes, effects, ignore=()):
    findings = compare(Expectation(schema=SCHEMA, changes=changes, ignore=frozenset(ignore)), effects)
    assert all(finding.text for finding in findings)
    return [(finding.kind, finding.place) for finding in findings]


def test_a_wrong_value_is_traced_to_the_call_that_set_it():
    effects = [update(2, status="solved"), update(5, TICKET | {"status": "solved"}, note="bye")]
    (finding,) = compare(Expectation(schema=SCHEMA, changes=[HOLD], ignore=frozenset({"*.note"})), effects)
    assert (finding.kind, finding.place, finding.call) == ("wrong", "tickets[T-1].status", 2)
    assert finding.text == 'is "solved", must be "hold"'


def test_any_route_to_the_expected_state_passes():
    detour = [update(status="solved"), update(2, TICKET | {"status": "solved"}, status="hold")]
    made_and_removed = [insert("orders", 1, kind="x"), Effect("orders", "delete", {"id": 1}, {"id": 1}, call=4)]
    assert found([HOLD], detour + made_and_removed) == []


def test_missing_and_extra_effects_are_told_apart_down_to_the_field():
    assert found([HOLD], []) == [("missing", "tickets[T-1].status")]
    assert found([HOLD], [update(note="x")]) == [("missing", "tickets[T-1].status"), ("extra", "tickets[T-1].note")]
    assert found([Delete("tickets", {"id": "T-1"})], []) == [("missing", "tickets[T-1]")]
    assert found([HOLD], [update(status="hold"), insert("orders", 1)]) == [("extra", "orders[1]")]


def test_the_right_change_to_the_wrong_row_fails():
    effects = [update(start=TICKET | {"id": "T-2"}, status="hold")]
    assert found([HOLD], effects) == [("missing", "tickets[T-1].status"), ("extra", "tickets[T-2].status")]


def test_only_declared_fields_are_ignored_and_a_named_field_never_is():
    effects = [update(status="hold", note="called them")]
    assert found([HOLD], effects) == [("extra", "tickets[T-1].note")]
    assert found([HOLD], effects, ["tickets.note"]) == []
    assert found([HOLD], [update(status="solved")], ["tickets"]) == [("wrong", "tickets[T-1].status")]


def test_an_unnamed_column_of_a_new_row_must_hold_its_default():
    order = Insert("orders", {"kind": "gift"})
    assert found([order], [insert("orders", 1, kind="gift")]) == []
    assert found([order], [insert("orders", 1, kind="gift", state="paid")]) == [("wrong", "orders[1].state")]


def test_list_members_may_come_in_any_order_unless_the_task_says_otherwise():
    effects = [update(tags='["c", "a"]')]
    assert found([Update("tickets", {"id": "T-1"}, {"tags": ["a", "c"]})], effects) == []
    assert found([Update("tickets", {"id": "T-1"}, {"tags": Match(equals=["a", "c"], ordered=True)})], effects)
    assert found([], [update(tags='["b","a"]')]) == []


@pytest.mark.parametrize("kinds", [("gift", "rush"), ("same", "same")])
def test_new_rows_match_in_any_order_with_ids_carried_through_foreign_keys(kinds):
    changes = [
        Insert("lines", {"order_id": Match(ref="first"), "sku": "A"}),
        Insert("lines", {"order_id": Match(ref="second"), "sku": "B"}),
        Insert("lines", {"order_id": Match(ref="second"), "sku": "C"}),
        Insert("orders", {"kind": kinds[0]}, label="first"),
        Insert("orders", {"kind": kinds[1]}, label="second"),
    ]
    for first, second in permutations([1, 2]):
        orders = [insert("orders", first, kind=kinds[0]), insert("orders", second, kind=kinds[1])]
        lines = [insert("lines", 1, order_id=first, sku="A"), insert("lines", 2, order_id=second, sku="B")]
        for effects in permutations([*orders, *lines]):
            assert found(changes, [*effects, insert("lines", 3, order_id=second, sku="C")]) == []
            crossed = found(changes, [*effects, insert("lines", 3, order_id=first, sku="C")])
            assert crossed == [("wrong", "lines[3].order_id")]


def test_a_loose_change_does_not_take_the_row_that_a_strict_one_needs():
    changes = [Insert("orders", {"kind": Match(one_of=["a", "b"])}), Insert("orders", {"kind": "a"})]
    assert found(changes, [insert("orders", 1, kind="a"), insert("orders", 2, kind="b")]) == []


def test_a_row_made_twice_is_an_extra_effect():
    twice = [insert("orders", 1, kind="a"), insert("orders", 2, kind="a")]
    assert found([Insert("orders", {"kind": "a"})], twice) == [("extra", "orders[2]")]


def test_an_optional_change_may_be_absent_but_not_wrong():
    changes = [Insert("orders", {"kind": "a"}, optional=True)]
    assert found(changes, []) == found(changes, [insert("orders", 1, kind="a")]) == []
    assert found(changes, [insert("orders", 1, kind="b")]) == [("wrong", "orders[1].kind")]
