from itertools import permutations

import pytest

from engine import Delete, Insert, Match, Update
from engine.grading.expectation import Expectation, TableSchema
from engine.grading.state import compare
from engine.records.transcript import Effect

SCHEMA = {
    "tickets": TableSchema(("id", "status", "tags", "note"), ("id",), generated=frozenset({"id"})),
    "orders": TableSchema(("id", "kind", "state"), ("id",), {"state": "new"}, frozenset({"id"})),
    "lines": TableSchema(("id", "order_id", "sku"), ("id",), generated=frozenset({"id"})),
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


def orders_with_lines(skus):
    """Orders that only their lines tell apart, and a right outcome made in the opposite order."""
    changes, effects = [], []
    for n, lines in enumerate(skus):
        changes += [Insert("orders", {"kind": "same"}, label=f"o{n}")]
        changes += [Insert("lines", {"order_id": Match(ref=f"o{n}"), "sku": sku}) for sku in lines]
        effects += [insert("orders", n, kind="same")]
        effects += [insert("lines", f"{n}.{m}", order_id=n, sku=sku) for m, sku in enumerate(lines)]
    return changes, effects[::-1]


@pytest.mark.parametrize("skus", ["ABCDEFGHIJKL", ["A"] * 11 + ["AA"]])
def test_many_alike_rows_are_told_apart_by_what_points_at_them(skus):
    changes, effects = orders_with_lines(skus)
    assert found(changes, effects) == []
    assert found([*changes, HOLD], effects) == [("missing", "tickets[T-1].status")]


def test_a_flood_of_alike_rows_is_a_failure_and_not_an_error():
    changes = [Insert("orders", {"kind": "a"}, label=label) for label in "xy"]
    assert len(found(changes, [insert("orders", n, kind="a") for n in range(80)])) == 78


def test_a_crossed_link_among_many_alike_rows_is_a_failure_and_not_an_error():
    changes, effects = orders_with_lines("A" * 16)
    effects[0].row["order_id"] = 0
    assert [kind for kind, _ in found(changes, effects)] == ["wrong"]


def test_a_reference_to_an_optional_row_that_was_not_made_accepts_no_other_row():
    order = Insert("orders", {"kind": "a"}, label="order", optional=True)
    changes = [order, Insert("lines", {"order_id": Match(ref="order"), "sku": "A"})]
    assert found(changes, [insert("lines", 1, order_id=77, sku="A")]) == [("wrong", "lines[1].order_id")]
    assert found(changes, [insert("lines", 1, order_id=None, sku="A")]) == []


def test_touching_an_ignored_field_does_not_make_an_optional_update_required():
    changes = [Update("tickets", {"id": "T-1"}, {"status": "hold"}, optional=True)]
    assert found(changes, [update(note="x")], ["*.note"]) == []
    assert found(changes, [update(status="solved")], ["*.note"]) == [("wrong", "tickets[T-1].status")]


def test_a_bulk_write_is_graded_in_one_pass_over_its_rows():
    class Counted(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Counted.comparisons += 1
            return str.__eq__(self, other)

    effects = [
        Effect(Counted("orders"), op, {"id": f"{op}{n}"}, {"id": f"{op}{n}"}, call=1)
        for op in ("insert", "delete")
        for n in range(500)
    ]
    assert len(found([], effects)) == 1000
    assert Counted.comparisons < 10 * len(effects)
