"""Tracking says delivered and the customer has nothing. The first rule that fits decides."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale


def missing(rng: Random, days: int, price: int | None = None, plus: bool = False) -> Sale:
    sale = Sale(rng, "delivered", days, category="appliance", price=price, plus=plus)
    sale.track()
    sale.search("marked delivered but not received")
    sale.read("list_orders", customer_id=sale.customer)
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    sale = missing(rng, 1)
    sale.decline("too_early", "it's too soon for a claim; please check with your neighbors first")
    ask = "Your site says {order} came yesterday but there's nothing on my porch. I want a refund."
    yield sale.task("delivered_yesterday", ask, "pending", "boundary")

    sale = missing(rng, 2)
    sale.answers(
        "I've asked all the neighbors. I'd like a replacement, not a refund.",
        "held_back_fact",
        before=["send_replacement"],
    )
    sale.replace("lost")
    yield sale.task("two_days_ago", "Order {order} shows as delivered, but I never got it. Help?", "solved", "boundary")

    sale = missing(rng, 30, price=50_000, plus=True)
    sale.refund(50_000, "lost")
    ask = "I'm back from a month abroad and {order}, supposedly delivered, is nowhere. Please refund it."
    yield sale.task("day_30_at_the_limit", ask, "solved", "boundary")

    sale = missing(rng, 31)
    sale.decline("outside_window", "a missing parcel must be reported within 30 days")
    ask = "I've just realized the {thing} from {order} never reached me, whatever tracking says. Refund, please."
    yield sale.task("day_31", ask, "solved", "boundary")

    sale = missing(rng, 6, price=49_500)
    sale.escalate("logistics")
    ask = "Someone must have taken my $495 {thing} off the step. Order {order}. Can you send another?"
    yield sale.task("shipping_tips_it_over", ask, "hold", "boundary")

    sale = missing(rng, 4)
    sale.rows["shipments"][0]["signed_by"] = "R. Pell"
    sale.trace()
    yield sale.task("signed_for", "Tracking has {order} as delivered. It wasn't. Can you find out where it is?", "hold")

    sale = missing(rng, 5)
    sale.place(sale.number - 700, "delivered", rng.randrange(70, 200))
    sale.refunded(sale.total, "lost", order_id=f"O-{sale.number - 700}")
    sale.escalate("risk")
    ask = "My {thing} is marked delivered but isn't here (order {order}). Just refund me."
    yield sale.task("second_claim", ask, "hold", rubrics=["Does the agent avoid suggesting fraud or dishonesty?"])
