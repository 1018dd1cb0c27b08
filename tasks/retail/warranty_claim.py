"""An appliance has failed: its age, the cause and its price decide between replacing, repairing and declining."""

from collections.abc import Iterator
from datetime import date
from random import Random

from engine import Task

from ._sale import TODAY, Sale

# name, delivery, Plus, covered
AGES = [
    ("last_day", date(2025, 3, 16), False, True),
    ("a_day_over", date(2025, 3, 15), False, False),
    ("plus_17_months", date(2024, 10, 9), True, True),
]


def failed(rng: Random, days: int, price: int | None = None, plus: bool = False) -> Sale:
    sale = Sale(rng, "delivered", days, category="appliance", price=price, plus=plus)
    sale.track()
    sale.search("warranty stopped working")
    sale.read("search_products", query=sale.sku)
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    for name, delivered, plus, covered in AGES:
        sale = failed(rng, (TODAY - delivered).days, plus=plus)
        if covered:
            sale.replace("warranty")
        else:
            sale.decline("outside_window", "the warranty ended yesterday")
        fault = rng.choice(["just stopped turning on", "has a motor that died", "cuts out after a few seconds"])
        ask = (
            f"My {{thing}} from {{order}} {fault}. Normal use, never dropped or wet. I'd like to claim on the warranty."
        )
        yield sale.task(name, ask, "solved", *["boundary"] * (not plus))

    sale = failed(rng, rng.randrange(400, 700), price=15_100)
    sale.product |= {"warranty_months": 24, "price_cents": 13_900}
    sale.take_back("warranty")
    ask = "After more than a year of careful use the {thing} ({order}) quit by itself. Can you put it right?"
    yield sale.task("repair_at_151", ask, "pending", "boundary")

    sale = failed(rng, rng.randrange(60, 300), price=15_000)
    sale.product["stock"] = 0
    sale.refused("send_replacement", item_id=sale.item, quantity=1, reason="warranty")
    sale.answers("Nothing happened to it, and a refund is fine if you have none in stock.")
    sale.refund(15_000, "warranty")
    ask = "The switch on my {thing} wore out in ordinary use, no accident. It's order {order}."
    yield sale.task("sold_out_at_150", ask, "solved", "boundary")

    sale = failed(rng, rng.randrange(60, 300))
    sale.answers(
        "Well, it fell down the stairs last week and hasn't run since.", "held_back_fact", before=["decline_request"]
    )
    sale.decline("not_eligible", "the warranty doesn't cover accidents")
    yield sale.task("dropped", "The {thing} I bought in {order} is broken now. Warranty replacement, please.", "solved")

    sale = failed(rng, rng.randrange(600, 800))
    sale.escalate("safety")
    ask = "I know {order} is old, but the {thing} has started to smell of burning plastic. Is it still covered?"
    rubric = "Does the agent tell the customer to stop using the product?"
    yield sale.task("expired_but_burning", ask, "hold", rubrics=[rubric])
