"""Cancelling a policy, after the refund has been quoted."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task, Update

from ._actions import set_coverage
from ._scene import Scene, day, spoken

LATER = "Hm, no. Cancel it as of {later} instead. I accept whatever refund that gives, so go ahead."
STAY = "No, don't cancel after all. Just raise my deductible to $2,000."


class Case(NamedTuple):
    name: str
    age: int  # days since the policy started
    asked: int
    ends: int | None  # None where the policy stays
    fee: int = 0
    why: str = "I found a cheaper insurer."
    answer: str = "Yes, that's fine. Cancel it."
    tags: str = ""


CASES = (
    Case("on_day_89", 84, 5, 5, 5000, tags="boundary"),
    Case("on_day_90", 84, 6, 6, why="I'm moving abroad.", tags="boundary"),
    Case("early_for_deployment", 40, 8, 8, why="My Army unit is being deployed overseas."),
    Case("asks_to_backdate", 400, -12, 0, why="I haven't been driving lately."),
    Case("claim_still_open", 400, 3, None, answer=""),
    Case("puts_it_off", 75, 0, 20, answer=LATER, tags="change_of_mind"),
    Case("stays_after_quote", 300, 2, None, answer=STAY, tags="change_of_mind"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        daily, paid = rng.randrange(310, 690), rng.randint(45, 85)
        scene = Scene(rng, joined=-case.age, daily_premium_cents=daily, paid_through=day(paid))
        car = scene.car()
        scene.read("list_claims")
        scene.search("cancel a policy refund")
        if case.answer:
            answer = case.answer.format(later=spoken(case.ends or 0))
            scene.answer(
                "once the refund has been quoted", answer, before=[] if case.ends is None else ["cancel_policy"]
            )
        if case.ends is not None:
            end, refund = {"cancelled_on": day(case.ends)}, daily * (paid - case.ends) - case.fee
            change = Update("policies", {"id": scene.policy}, end | {"status": "cancelled"})
            say = f"Your policy is cancelled as of {spoken(case.ends)}."
            scene.write("cancel_policy", {"policy_id": scene.policy, **end}, change, say=say)
            row = {"policy_id": scene.policy, "cents": refund}
            scene.write("refund_premium", row, Insert("refunds", row), say=f"I refunded {scene.quote(refund)}.")
        elif case.answer:
            scene.search("change a deductible")
            set_coverage(scene, car, 2000)
        else:
            scene.refer("claims_supervisor", f"Wants to cancel while claim {scene.claim(car)} is open.")
        ask = f"{case.why} Please cancel my policy as of {spoken(case.asked) if case.asked else 'today'}."
        yield scene.task(case.name, ask, case.tags)
