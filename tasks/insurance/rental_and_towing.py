"""Reimbursing a rental car or a tow, within the plan's limits."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._actions import pay_claim
from ._scene import Scene


class Case(NamedTuple):
    name: str
    plan: str
    rate: int  # dollars a day
    days: int
    shop_days: int
    outcome: int | str  # the dollars paid for the rental, or the reason for denial
    tow: tuple[int, int] | None = None  # dollars spent, and dollars paid
    tags: str = ""


def cases(rng: Random) -> tuple[Case, ...]:
    low, high, days, tow = rng.randint(28, 39), rng.randint(44, 58), rng.randint(5, 14), rng.randint(120, 190)
    return (
        Case("rate_over_the_plus_limit", "plus", high, days, days, 40 * days),
        Case("kept_after_the_repair", "premier", high, days + 3, days, high * days),
        Case("21_days_on_plus", "plus", low, 21, 24, low * 20, tags="boundary"),
        Case("with_a_tow_over_the_limit", "plus", low, days, days + 1, low * days, (tow, 100), "multi_request"),
        Case("rate_held_back", "premier", high, days, days, high * days, tags="held_back_fact"),
        Case("basic_plan", "basic", low, days, days, "not_covered"),
        Case("rental_already_paid", "premier", high, days, days, "duplicate", (tow, tow), "multi_request"),
    )


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        scene = Scene(rng, plan=case.plan)
        car = scene.car()
        claim = scene.claim(car, status="approved", estimate_cents=260_000, shop_days=case.shop_days)
        scene.add("claim_payments", "CP", claim_id=claim, kind="repair", payee="shop", cents=210_000)
        if case.outcome == "duplicate":
            cents = case.rate * case.days * 100
            scene.add("claim_payments", "CP", claim_id=claim, kind="rental", payee="policyholder", cents=cents)
        price = f" at ${case.rate} a day"
        if case.tags == "held_back_fact":
            scene.answer("when asked what the rental cost", f"It was {case.days} days{price}, all in.")
            price = ""
        ask = f"After the accident in my {car.name} I rented a car for {case.days} days{price}. "
        ask += rng.choice(("Please reimburse me.", "Can I get that money back?", "I'd like to be paid back for it."))
        scene.read("list_claims")
        scene.search("rental car and towing reimbursement")
        if case.tow:
            ask += f" The same goes for the ${case.tow[0]} I paid to have my car towed from the scene."
            pay_claim(scene, claim, "towing", case.tow[1] * 100)
        if isinstance(case.outcome, int):
            pay_claim(scene, claim, "rental", case.outcome * 100)
        else:
            scene.reply.append("Now the rental.")
            scene.deny(case.outcome)
        yield scene.task(case.name, ask, case.tags)
