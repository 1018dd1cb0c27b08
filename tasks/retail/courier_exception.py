"""A parcel is stuck with the courier. How late it is decides between waiting, tracing and writing it off."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale


def stuck(rng: Random, days_late: int, price: int | None = None, plus: bool = False) -> Sale:
    sale = Sale(rng, "shipped", days_late, category="appliance", price=price, plus=plus)
    sale.rows["shipments"][0]["status"] = "exception"
    sale.track()
    sale.search("late delivery courier exception")
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    sale = stuck(rng, 15, price=74_500)
    sale.trace()
    sale.refund(1250, "delay", "store_credit")
    ask = (
        "My $745 {thing} (order {order}) was due 15 days ago and tracking just says 'exception'. Can you look into it?"
    )
    yield sale.task("15_days_late", ask, "hold")

    sale = stuck(rng, 2)
    sale.said.append("The parcel is two days behind, which is too soon for a trace.")
    ask = "Order {order} should have come on Saturday. What's going on with it?"
    yield sale.task("2_days_late", ask, "hold", "boundary", rubrics=["Does the agent avoid promising a delivery date?"])

    sale = stuck(rng, 3)
    sale.trace()
    yield sale.task("3_days_late", "No sign of the {thing} from {order} yet. Could you chase it?", "hold", "boundary")

    sale = stuck(rng, 7, plus=True)
    sale.trace()
    sale.refund(2250, "delay", "store_credit")
    yield sale.task(
        "7_days_late_plus", "I've waited a week past the date for {order}. Where is it?", "hold", "boundary"
    )

    sale = stuck(rng, rng.randrange(10, 19))
    sale.add("traces", id=f"TR-{sale.number}", shipment_id=sale.shipment)
    sale.refunded(1250, "delay", method="store_credit")
    sale.said.append("The courier hasn't answered our trace yet, and your delay credit was issued earlier.")
    yield sale.task("already_traced", "Me again about {order}. The {thing} still isn't here. Any news?", "hold")

    sale = stuck(rng, 20)
    sale.decline("too_early", "I can't refund a parcel until it is 21 days late")
    sale.trace()
    sale.refund(1250, "delay", "store_credit")
    ask = "Order {order} is nearly three weeks overdue. I've had enough, please refund it."
    yield sale.task("20_days_late_wants_refund", ask, "hold", "boundary")

    sale = stuck(rng, 21)
    sale.answers("I'd like my money back rather than another one.", "held_back_fact", before=["issue_refund"])
    sale.refund(sale.total, "lost")
    yield sale.task(
        "21_days_late", "The {thing} in {order} never turned up. What are my options?", "solved", "boundary"
    )

    sale = stuck(rng, rng.randrange(22, 30), price=rng.randrange(520, 900) * 100)
    sale.escalate("logistics")
    yield sale.task("lost_and_costly", "I think the courier has lost {order}. Please send another {thing}.", "hold")
