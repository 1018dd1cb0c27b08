"""These need no checkout: the databases are small ones of the same shape as upstream's."""

import copy

import pytest
from pydantic import BaseModel

from engine.records.transcript import Effect
from engine.suites.tau2.state import CopiedTables, SharedTables


class Item(BaseModel):
    price: float


class Order(BaseModel):
    order_id: str
    bags: int = 1
    items: list[Item] = []


class Shop(BaseModel):
    orders: dict[str, Order]


class Company(BaseModel):
    orders: list[Order]


class Phone(BaseModel):
    device: Item


def trial_of(tables, *databases):
    return copy.deepcopy((tables, *databases), tables.copies())


@pytest.fixture
def shop():
    return Shop(orders={name: Order(order_id=name, items=[Item(price=5.0)]) for name in "ab"})


def test_a_write_names_its_nested_field_and_leaves_the_template_alone(shop):
    (tables, own), effects = trial_of(SharedTables(shop), shop), []
    with tables.writing(effects, 4):
        own.orders["a"].items[0].price = 7.5
    row = {"order_id": "a", "bags": 1, "items[0].price": 7.5}
    assert effects == [Effect("orders", "update", {"key": "a"}, row, {"items[0].price": 5.0}, 4)]
    assert shop.orders["a"].items[0].price == 5.0
    assert own.orders["b"] is shop.orders["b"]


def test_a_tool_that_scans_adds_and_deletes_and_then_fails_keeps_its_effects(shop):
    (tables, own), effects = trial_of(SharedTables(shop), shop), []
    with pytest.raises(KeyError), tables.writing(effects, 1):
        for order in own.orders.values():
            order.bags = 2
        del own.orders["b"]
        own.orders["c"] = Order(order_id="c")
        own.orders["absent"]
    assert [(e.op, e.key["key"], e.row["bags"]) for e in effects] == [
        ("update", "a", 2),
        ("delete", "b", 1),
        ("insert", "c", 1),
    ]
    assert {name: order.bags for name, order in shop.orders.items()} == {"a": 1, "b": 1}


@pytest.mark.parametrize(("bags", "was"), [(1, []), (1.0, [{"bags": 1}]), ("1", [{"bags": 1}])])
def test_another_type_is_another_value(shop, bags, was):
    (tables, own), effects = trial_of(SharedTables(shop), shop), []
    with tables.writing(effects, 1):
        own.orders["a"].bags = bags
    assert [effect.was for effect in effects] == was


def test_both_of_telecoms_databases_are_watched_call_by_call():
    company, phone = Company(orders=[Order(order_id="a")]), Phone(device=Item(price=1.0))
    (tables, own_company, own_phone), effects = trial_of(CopiedTables(company, phone), company, phone), []
    with tables.writing(effects, 1):
        own_company.orders.append(Order(order_id="b"))
    with tables.writing(effects, 2):
        own_phone.device.price = 2.0
    assert [(effect.place, effect.op, effect.call) for effect in effects] == [
        ("orders[b]", "insert", 1),
        ("phone[device]", "update", 2),
    ]
    assert len(company.orders) == 1
    assert phone.device.price == 1.0


def test_a_list_that_is_emptied_or_gains_its_first_item_changes_only_that_items_columns(shop):
    (tables, own), effects = trial_of(SharedTables(shop), shop), []
    for items in [], [Item(price=2.0)]:
        with tables.writing(effects, 1):
            own.orders["a"].items = items
    assert [effect.was for effect in effects] == [{"items[0].price": 5.0}, {"items[0].price": None}]
