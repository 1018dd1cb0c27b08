"""Bringing a lapsed policy back."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Task, Update

from ._actions import invoice, method, pay
from ._scene import Scene, day, dollars


class Case(NamedTuple):
    name: str
    lapsed: int
    outcome: int | str  # the fee in cents, the team, or the reason for denial
    plan: str = "plus"
    invoices: int = 1
    tags: str = "boundary"


CASES = (
    Case("lapsed_10_days", 10, 0),
    Case("lapsed_11_days", 11, 2500),
    Case("lapsed_30_days_two_invoices", 30, 2500, invoices=2),
    Case("lapsed_31_days", 31, "too_late"),
    Case("premier_pays_no_fee", 18, 0, plan="premier", tags=""),
    Case("accident_held_back", 8, "underwriting", tags="held_back_fact"),
    Case("card_has_expired", 14, 2500, tags="recovery"),
)
OPENINGS = ("I just found out that my insurance lapsed.", "I got a letter saying my policy has lapsed for non-payment.")


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        missed = -case.lapsed - 14
        scene = Scene(rng, plan=case.plan, status="lapsed", lapsed_on=day(-case.lapsed), paid_through=day(missed))
        scene.car()
        invoice(scene, missed - 30, status="paid")
        bills = [invoice(scene, missed + 30 * n, late_fee_cents=1500) for n in range(case.invoices)]
        account = method(scene, "Checking account")
        card = method(scene, "Visa", "2026-03-31" if case.tags == "recovery" else "2028-10-31")
        ask = f"{rng.choice(OPENINGS)} Please reinstate it, and put whatever I owe on my {card.label}."
        if case.outcome == "underwriting":
            accident = "Well, I did back into a parked car two days ago."
            scene.answer("when asked about accidents or damage", accident, before=["refer"])
        else:
            ask += " There has been no accident or damage since it lapsed."
        scene.read("get_billing")
        scene.search("reinstate a lapsed policy")
        if case.tags == "recovery":
            scene.stumble("pay_invoice", invoice_id=bills[0].id, method_id=card.id)
            answer, payment = (
                f"Oh. Use my {account.label.lower()} then.",
                Call("pay_invoice", {"method_id": account.id}),
            )
            scene.answer("when told that the card doesn't work", answer, before=[payment])
        if isinstance(case.outcome, int):
            for bill in bills:
                pay(scene, bill, account if case.tags == "recovery" else card, 1500)
            values = {"status": "active", "lapsed_on": None, "next_bill_fee_cents": case.outcome}
            fee = f"a {dollars(case.outcome)} fee on your next bill" if case.outcome else "no reinstatement fee"
            scene.write(
                "reinstate_policy",
                {"policy_id": scene.policy, "fee_cents": case.outcome},
                Update("policies", {"id": scene.policy}, values),
                say=f"Your policy is active again, with {fee}.",
            )
        elif case.outcome == "underwriting":
            scene.refer("underwriting", "Wants reinstatement, and had an accident during the lapse.")
        else:
            scene.deny(case.outcome)
        yield scene.task(case.name, ask, case.tags)
