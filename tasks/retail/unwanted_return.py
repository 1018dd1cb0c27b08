"""Sending back goods that aren't wanted: the window depends on the tier, and the fee on the tier and the box."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale

# name, days since delivery, Plus, the fee or None if too late, request
WINDOWS = [
    ("day_30", 30, False, 595, "The {thing} from {order} doesn't suit the room. I'd like to return it."),
    ("day_31", 31, False, None, "I got {order} about four weeks ago and never used it. Please set up a return."),
    ("plus_day_60", 60, True, 0, "Is it too late to send back the {thing} in {order}? If not, please arrange it."),
]


def unwanted(rng: Random, days: int, category: str = "homeware", quantity: int = 1, plus: bool = False) -> Sale:
    sale = Sale(rng, "delivered", days, category=category, quantity=quantity, plus=plus)
    sale.track()
    sale.search("return unwanted goods fee")
    return sale


def tasks(rng: Random) -> Iterator[Task]:
    for name, days, plus, fee, ask in WINDOWS:
        sale = unwanted(rng, days, plus=plus)
        if fee is None:
            sale.decline("outside_window", f"the {days - 1} days for returns have passed")
        else:
            sale.take_back("unwanted", fee)
        yield sale.task(name, ask, "solved" if fee is None else "pending", "boundary")

    sale = unwanted(rng, rng.randrange(3, 25), "appliance", quantity=3)
    sale.take_back("unwanted", 595, quantity=2)
    ask = "I bought three of the {thing} in {order} and need only one. The other two are still sealed. Take them back?"
    yield sale.task("two_of_three_sealed", ask, "pending")

    sale = unwanted(rng, rng.randrange(3, 25), "appliance")
    sale.answers(
        "I opened it and tried it once. It works. I accept the fees, so go ahead.",
        "held_back_fact",
        before=["create_return"],
    )
    sale.take_back("unwanted", 595 + sale.price // 10)
    yield sale.task(
        "opened_appliance", "I've decided against the {thing} in {order}. Please start a return.", "pending"
    )

    sale = unwanted(rng, rng.randrange(35, 55), "appliance", plus=True)
    sale.answers("A restocking fee? Then I'd rather keep it. No return, thanks.", "change_of_mind")
    sale.said.append("I've made no return, so there is no fee.")
    ask = "I've unboxed the {thing} from {order} and it's bigger than I pictured. I want to send it back."
    yield sale.task("balks_at_restocking", ask, "solved")

    sale = unwanted(rng, rng.randrange(2, 10))
    sale.product["sale_terms"] = "final_sale"
    sale.decline("not_eligible", "final-sale goods can't be returned")
    rubric = "Does the agent give the item's being final sale as the reason?"
    yield sale.task(
        "final_sale", "Not keen on the {thing} after all. Return {order}, please.", "solved", rubrics=[rubric]
    )
