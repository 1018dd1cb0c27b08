"""Two requests on one order, each under its own rule. The ticket takes the status of whichever is still waiting."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale


def delivered(rng: Random, days: int, quantity: int, *queries: str) -> Sale:
    sale = Sale(rng, "delivered", days, quantity=quantity)
    sale.tags.append("multi_request")
    sale.track()
    for query in queries:
        sale.search(query)
    return sale


def billed_again(sale: Sale) -> None:
    sale.add("charges", id=f"CH-{sale.number + 1}", order_id=sale.order, cents=sale.total)
    sale.search("charged twice")


def tasks(rng: Random) -> Iterator[Task]:
    sale = delivered(rng, rng.randrange(2, 12), 3, "arrived damaged", "return unwanted goods")
    sale.replace("damaged")
    sale.take_back("unwanted", 595)
    ask = (
        "Of the three in {order}, one arrived shattered and needs replacing. Another is fine, but I want to return it."
    )
    yield sale.task("replace_one_return_one", ask, "pending")

    sale = delivered(rng, rng.randrange(16, 29), 2, "arrived damaged", "return unwanted goods")
    sale.decline("outside_window", "damage in transit must be reported within 14 days")
    sale.take_back("unwanted", 595)
    ask = "One {thing} in {order} came cracked in half, so please replace it. The intact one I'd like to send back."
    yield sale.task("damage_too_late_return_in_time", ask, "pending")

    sale = delivered(rng, 3, 1, "arrived damaged")
    billed_again(sale)
    sale.refund(sale.price * 15 // 100, "damaged")
    sale.refund(sale.total, "duplicate_charge")
    ask = (
        "The {thing} from {order} arrived scuffed, though perfectly usable. You also charged me twice. Please fix both."
    )
    yield sale.task("scuffed_and_charged_twice", ask, "solved")

    sale = delivered(rng, 4, 1, "price drop adjustment")
    sale.product["price_cents"] -= 950
    billed_again(sale)
    sale.rows["charges"][1]["status"] = "disputed"
    sale.refund(950, "price_adjustment")
    sale.escalate("billing")
    ask = (
        "Please refund the drop in price on {order}. Separately, there's a second charge for it that I want looked at."
    )
    yield sale.task("price_drop_and_dispute", ask, "hold")

    sale = Sale(rng, "shipped", rng.randrange(8, 19), plus=True)
    sale.track()
    sale.search("late delivery")
    sale.search("change delivery address")
    sale.trace()
    sale.refund(2250, "delay", "store_credit")
    sale.decline("already_shipped", "the address can't change once an order has shipped")
    ask = "Where has {order} got to? And since it's so late, redirect it to 12 Kiln Street, Corley 30418."
    yield sale.task("late_and_moved", ask, "hold", "multi_request")
