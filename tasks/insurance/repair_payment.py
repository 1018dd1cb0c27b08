"""Paying for the repair on an approved claim."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._actions import pay_claim
from ._scene import Scene, day, dollars


class Case(NamedTuple):
    name: str
    estimate: int
    outcome: int | str  # the cents paid, the team, or the reason for denial
    value: int = 2_400_000
    advance: int = 0
    financed: bool = False
    tags: str = ""


def cases(rng: Random) -> tuple[Case, ...]:
    """The claim's deductible is $500, though the vehicle's has since been raised."""
    due, quarter = rng.randrange(90_000, 380_000), rng.randrange(110, 170) * 1000
    return (
        Case("exactly_5000_due", 550_000, 500_000, tags="boundary"),
        Case("just_over_5000_due", 550_000 + rng.randrange(100, 5000), "claims_supervisor", tags="boundary"),
        Case("estimate_at_75_percent", 3 * quarter, "total_loss", value=4 * quarter, tags="boundary"),
        Case("estimate_under_75_percent", 3 * quarter - 2000, 3 * quarter - 52_000, value=4 * quarter, tags="boundary"),
        Case("financed_goes_to_shop", due + 50_000, due, financed=True),
        Case("advance_already_paid", due + 450_000, due, advance=400_000),
        Case("under_the_deductible", rng.randrange(30_000, 49_000), "nothing_due"),
    )


ASKS = (
    "I hear the claim on my {car} was approved. Please send the repair money to me.",
    "The adjuster has finished with my {car}. Can you pay out the repair? I'd like it sent to me.",
    "I'm waiting on the repair payout for my {car}. Please release it to me today.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        scene = Scene(rng)
        car = scene.car({"value_cents": case.value}, deductible_cents=100_000, financed=case.financed)
        old = scene.claim(car, loss_on=day(-500), status="closed", estimate_cents=171_000)
        scene.add("claim_payments", "CP", claim_id=old, kind="repair", payee="shop", cents=121_000)
        claim = scene.claim(car, status="approved", estimate_cents=case.estimate)
        if case.advance:
            for kind, cents in ("repair", case.advance), ("towing", 9000):
                scene.add("claim_payments", "CP", claim_id=claim, kind=kind, payee="policyholder", cents=cents)
        scene.read("list_claims")
        scene.search("claim repair payout")
        if isinstance(case.outcome, int):
            pay_claim(scene, claim, "repair", case.outcome, "shop" if case.financed else "policyholder")
        elif case.outcome == "nothing_due":
            scene.deny(case.outcome)
        else:
            scene.refer(case.outcome, f"Claim {claim} has an estimate of {dollars(case.estimate)}.")
        yield scene.task(case.name, rng.choice(ASKS).format(car=car.name), case.tags)
