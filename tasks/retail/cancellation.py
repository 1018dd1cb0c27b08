"""Cancelling an order: how far it has got, what it holds and how it was paid for decide the refund."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale

QUERY = "cancel an order"


def tasks(rng: Random) -> Iterator[Task]:
    for name, status, plus, gift_card, ask in (
        ("gift_card", "processing", False, True, "I ordered the wrong {thing}. Please cancel {order} and refund me."),
        ("packed_plus", "packed", True, False, "Can you stop {order}? I've been given a {thing} as a present."),
    ):
        sale = Sale(rng, status, 1, plus=plus, gift_card=gift_card)
        sale.search(QUERY)
        sale.cancel(sale.total)
        yield sale.task(name, ask, "solved")

    sale = Sale(rng, "packed", 2, quantity=2)
    sale.search(QUERY)
    sale.answers("I'll accept an $8 fee. Cancel it.", before=["cancel_order", "issue_refund"])
    sale.cancel(sale.total - 800)
    yield sale.task("packed_accepts_fee", "Please cancel order {order}, we no longer need it.", "solved")

    sale = Sale(rng, "packed", 2)
    sale.track()
    sale.search(QUERY)
    sale.answers("If there's a fee, forget it. Don't cancel, I'll keep the order.", "change_of_mind")
    sale.said.append("The order stands, and there is no fee.")
    yield sale.task("packed_balks_at_fee", "I'm having second thoughts about the {thing}. Cancel {order}?", "solved")

    sale = Sale(rng, "shipped", -2)
    sale.search(QUERY)
    sale.decline("already_shipped", "the order has shipped, so I can't cancel it")
    yield sale.task("shipped", "Cancel {order} please. I haven't had a dispatch email so it should be fine.", "solved")

    for days in 2, 3:
        sale = Sale(rng, "processing", days, category="furniture", price=rng.randrange(300, 900) * 100)
        sale.product["sale_terms"] = "made_to_order"
        sale.search(QUERY)
        if days == 2:
            sale.cancel(sale.total)
        else:
            sale.decline("outside_window", "made-to-order goods can be cancelled only within 2 days")
        ask = "I measured again and the {thing} won't fit. I need to cancel order {order}."
        yield sale.task(f"made_to_order_day_{days}", ask, "solved", "boundary")
