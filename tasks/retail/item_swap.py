"""Swapping an item before it ships, and settling the difference in price."""

from collections.abc import Iterator
from random import Random

from engine import Row, Task, Update

from ._sale import Sale


def variant(sale: Sale, color: str, dearer_by: int, stock: int = 9) -> Row:
    """The product in another color."""
    sku, name = f"{sale.sku}{color[0].upper()}", f"{sale.product['name']}, {color}"
    terms = {"sku": sku, "name": name, "price_cents": sale.price + dearer_by, "stock": stock}
    sale.read("search_products", query=f"{sale.thing} {color}")
    return sale.add("products", **sale.product | terms)


def swap(sale: Sale, product: Row) -> None:
    change = Update("order_items", {"id": sale.item}, {"sku": product["sku"]})
    if product["price_cents"] != sale.price:
        change.values["unit_cents"] = product["price_cents"]
    sale.write("swap_item", {"item_id": sale.item, "sku": product["sku"]}, change, f"You'll get the {product['name']}.")


def ordered(rng: Random, status: str = "processing", quantity: int = 1) -> Sale:
    sale = Sale(rng, status, 1, quantity=quantity)
    sale.search("swap an item for another color")
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    step = rng.randrange(4, 15) * 100 + 95

    sale = ordered(rng)
    variant(sale, "teal", step)
    swap(sale, variant(sale, "green", 0))
    yield sale.task("same_price", "Could I have the {thing} in {order} in green instead?", "solved")

    sale = ordered(rng, quantity=3)
    swap(sale, variant(sale, "white", -step))
    sale.refund(3 * step, "swap")
    yield sale.task("cheaper", "Please switch all three in order {order} to the white version.", "solved")

    sale = ordered(rng, quantity=2)
    sale.answers("Yes, charge me the difference.", before=["swap_item", "charge_order"])
    swap(sale, variant(sale, "copper", step))
    sale.create("charge_order", "charges", f"I've charged {sale.quote(2 * step)}.", order_id=sale.order, cents=2 * step)
    yield sale.task("dearer", "I've seen the copper {thing} and prefer it. Change both in {order}?", "solved")

    sale = ordered(rng)
    variant(sale, "copper", step)
    sale.answers("I won't pay extra for copper. Make it the blue one instead.", "change_of_mind", before=["swap_item"])
    swap(sale, variant(sale, "blue", 0))
    yield sale.task("dearer_picks_another", "Swap the {thing} on order {order} for the copper one, please.", "solved")

    sale = ordered(rng)
    sale.refused("swap_item", item_id=sale.item, sku=variant(sale, "black", 0, stock=0)["sku"])
    sale.decline("not_eligible", "the black one is out of stock")
    yield sale.task("out_of_stock", "I meant to pick black for {order}. Fix that, or else leave it as it is.", "solved")

    sale = ordered(rng, "packed")
    variant(sale, "red", 0)
    sale.decline("outside_window", "the order is already packed")
    yield sale.task("packed", "Order {order} hasn't shipped, so can you make the {thing} a red one?", "solved")
