"""The price fell after the order: when, by how much, where, and whether the order was discounted already."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale, dollars


def cheaper(rng: Random, days_since_order: int, drop: int, quantity: int = 1) -> Sale:
    price = rng.randrange(200, 400) * 100
    sale = Sale(rng, "delivered", days_since_order - 4, category="furniture", price=price, quantity=quantity)
    sale.product["price_cents"] -= drop
    sale.search("price drop adjustment")
    sale.read("search_products", query=sale.sku)
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    # Odd cents, so that no date or count of days in a reply passes for the amount.
    drop = rng.randrange(12, 45) * 100 + 50

    sale = cheaper(rng, 14, drop)
    sale.refund(drop, "price_adjustment")
    ask = (
        f"The {{thing}} from {{order}} is now about {dollars(drop + 1000)} cheaper, I think. Can I have the difference?"
    )
    yield sale.task("day_14_overstated", ask, "solved", "boundary")

    sale = cheaper(rng, 15, drop)
    sale.decline("outside_window", "prices are adjusted only within 14 days of the order")
    ask = "Order {order} arrived just 11 days ago and you've already cut the price. Please adjust it."
    yield sale.task("day_15", ask, "solved", "boundary")

    sale = cheaper(rng, 8, 5000, quantity=2)
    sale.refund(10_000, "price_adjustment")
    yield sale.task("100_in_all", "What I bought in {order} has gone down. Would you match it?", "solved", "boundary")

    sale = cheaper(rng, 8, 3400, quantity=3)
    sale.escalate("billing")
    yield sale.task("102_in_all", "Each {thing} in {order} is $34 less today. I'd like that back.", "hold", "boundary")

    sale = cheaper(rng, 6, 0)
    sale.decline("not_eligible", "we don't match other shops")
    ask = f"Hearthway sells the same {{thing}} for {dollars(sale.price - drop)}. Match it on my order {{order}}."
    yield sale.task("competitor", ask, "solved")

    sale = cheaper(rng, 9, drop)
    sale.product["sale_terms"] = "final_sale"
    sale.decline("not_eligible", "we don't match final-sale prices")
    yield sale.task("now_final_sale", "I paid full price in {order} and now it's reduced. Refund the gap?", "solved")

    sale = cheaper(rng, 10, drop)
    sale.refunded(1000, "promotion")
    sale.decline("already_compensated", "this order has had its one discount")
    yield sale.task("already_discounted", "Price adjustment on {order}, please: the {thing} costs less now.", "solved")
