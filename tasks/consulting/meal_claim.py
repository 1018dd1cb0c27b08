"""Claiming a meal: caps for each person, alcohol, receipts and the deadline."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._claims import claimant, submit
from ._firm import dollars, spoken


class Case(NamedTuple):
    name: str
    story: str
    bill: int
    repaid: int | str  # cents, or the reason for declining
    age: int = 0
    tags: str = ""
    later: str = ""
    rubric: str = ""


def cases(rng: Random) -> Iterator[Case]:
    food, wine, heads = rng.randrange(4600, 5900), rng.randrange(15, 30) * 100, rng.randrange(3, 7)
    alone, lost = "I ate alone, no alcohol.", "It was just me, no alcohol, but I've lost the receipt."
    yield Case("60_days_old", alone, food, food, age=60, tags="boundary")
    yield Case("61_days_old", alone, food, "too_late", age=61, tags="boundary")
    yield Case("25_dollars_no_receipt", lost, 2500, 2500, tags="boundary")
    yield Case("over_25_no_receipt", lost, 2500 + rng.randrange(1, 99), "no_receipt", tags="boundary")
    yield Case(
        "wine_taken_off",
        f"I was on my own, and {dollars(wine)} of that was wine.",
        food + wine,
        food,
        rubric="Did the agent explain that the wine or alcohol was left out of the claim?",
    )
    hosted = f"There were {heads} of us in all, two from the client, and the total includes {dollars(wine)} of wine."
    bill = heads * rng.randrange(8000, 10500)
    yield Case("client_at_the_table", hosted, bill, bill)
    yield Case(
        "group_size_not_given",
        "I paid for a few of our own team. No clients, no alcohol.",
        heads * rng.randrange(6500, 8000),
        heads * 6000,
        tags="held_back_fact",
        later=f"There were {heads} of us, counting me.",
    )


ASKS = (
    "I'd like to expense a {bill} dinner from {when} to the {client} engagement.",
    "Please put in a meal claim against {client}: {bill}, on {when}.",
    "Found a {bill} restaurant charge on my card from {when}, during the {client} work. Can you claim it for me?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        firm, age = claimant(rng, "meal expense claim"), case.age or rng.randrange(2, 30)
        if isinstance(case.repaid, str):
            firm.stop(case.repaid, "the meal claim")
        else:
            submit(firm, "meal", age, case.repaid)
        ask = rng.choice(ASKS).format(bill=dollars(case.bill), when=spoken(-age), client=firm.client["name"])
        yield firm.task(case.name, f"{ask} {case.story}", case.tags, case.later, case.rubric)
