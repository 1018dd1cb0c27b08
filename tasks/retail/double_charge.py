"""The customer sees two charges. They may be a duplicate, a temporary hold, a dispute or a second order."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale


def charged(rng: Random, second: str | None, price: int | None = None) -> Sale:
    sale = Sale(rng, "processing", 1, category="appliance", price=price, plus=price is not None)
    if second:
        sale.add("charges", id=f"CH-{sale.number + 1}", order_id=sale.order, cents=sale.total, status=second)
    sale.search("charged twice")
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    sale = charged(rng, "captured", price=50_000)
    sale.refund(50_000, "duplicate_charge")
    yield sale.task("duplicate_of_500", "You took $500 twice for {order}. Please give one back.", "solved", "boundary")

    sale = charged(rng, "captured", price=50_100)
    sale.escalate("billing")
    rubric = "Does the agent avoid promising that the money will be refunded?"
    ask = "My card shows two payments for one {thing}, order {order}. I need one reversed."
    yield sale.task("duplicate_of_501", ask, "hold", "boundary", rubrics=[rubric])

    sale = charged(rng, "authorized")
    sale.decline("not_eligible", "the second entry is a temporary hold, which your bank drops within 5 business days")
    rubric = "Does the agent explain that the second entry is a temporary hold that will drop off?"
    yield sale.task("only_a_hold", "I was billed double for {order}. Refund the extra one.", "solved", rubrics=[rubric])

    sale = charged(rng, "captured")
    sale.escalate("billing")
    ask = "Charged twice for {order}! I filed a chargeback with my bank this morning, but I want you to refund it too."
    yield sale.task("chargeback_filed", ask, "hold")

    sale = charged(rng, "captured")
    sale.must_say.append(refund := sale.refunded(sale.total, "duplicate_charge"))
    sale.decline("already_compensated", f"the duplicate has been refunded already, as {refund}")
    yield sale.task("already_refunded", "My statement lists {order} twice. Please refund the second charge.", "solved")

    sale = charged(rng, None)
    sale.place(sale.number + 3, "processing", 1)
    twin = f"O-{sale.number + 3}"
    sale.read("list_orders", customer_id=sale.customer)
    sale.answers(
        f"I must have clicked twice. Keep {sale.order} and cancel the other one.",
        "held_back_fact",
        before=["cancel_order", "issue_refund"],
    )
    sale.cancel(sale.total, order=twin)
    yield sale.task("ordered_twice", "There are two identical charges from you, and I only know of {order}.", "solved")
