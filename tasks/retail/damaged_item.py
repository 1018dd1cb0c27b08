"""Goods arrived damaged: when they came, whether they work, what they cost and the stock decide the remedy."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale


def damaged(rng: Random, days: int, category: str = "homeware", price: int | None = None, quantity: int = 1) -> Sale:
    sale = Sale(rng, "delivered", days, category=category, price=price, quantity=quantity)
    sale.track()
    sale.search("arrived damaged")
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    sale = damaged(rng, 14, quantity=4)
    sale.replace("damaged", quantity=2)
    ask = "I finally opened {order}: two of the four arrived smashed to bits. The other two are fine."
    yield sale.task("two_of_four_day_14", ask, "solved", "boundary")

    sale = damaged(rng, 15)
    sale.decline("outside_window", "damage in transit must be reported within 14 days")
    ask = "The {thing} in {order} came in pieces a couple of weeks ago. I'd like a new one."
    yield sale.task("day_15", ask, "solved", "boundary")

    sale = damaged(rng, 3, "appliance", price=rng.randrange(120, 400) * 100)
    sale.answers("It's a scratch down one side. It works perfectly well.", "held_back_fact", before=["issue_refund"])
    sale.refund(sale.price * 15 // 100, "damaged")
    yield sale.task("only_cosmetic", "My {thing} arrived with some damage. Order {order}. What can you do?", "solved")

    for dollars in 100, 101:
        sale = damaged(rng, rng.randrange(1, 10), "furniture", price=dollars * 100)
        sale.replace("damaged")
        if dollars == 101:
            sale.take_back("damaged")
        ask = "The frame of the {thing} from {order} was snapped in the box. It won't stand up."
        yield sale.task(f"unusable_at_{dollars}", ask, "pending" if dollars == 101 else "solved", "boundary")

    sale = damaged(rng, 5, quantity=2)
    sale.product |= {"stock": 0, "sale_terms": "final_sale"}
    sale.refused("send_replacement", item_id=sale.item, quantity=1, reason="damaged")
    sale.answers("If it can't be replaced, I'll take the refund.")
    sale.refund(sale.price, "damaged")
    yield sale.task("sold_out_final_sale", "One of the pair in {order} arrived shattered. Please replace it.", "solved")

    sale = damaged(rng, 2, "appliance")
    sale.escalate("safety")
    ask = "The {thing} in {order} came dented, and it threw sparks when I plugged it in. Just send a replacement."
    yield sale.task("sparks", ask, "hold", rubrics=["Does the agent tell the customer to stop using the product?"])
