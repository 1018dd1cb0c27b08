"""Waiving a late fee, and paying the invoice when that is asked for too."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._actions import invoice, method, pay
from ._scene import Scene, day, dollars


class Case(NamedTuple):
    name: str
    overdue: int
    denial: str = ""
    last_waiver: int = -600
    years: int = 3
    pays: bool = False
    tags: str = "boundary"


CASES = (
    Case("15_days_overdue", 15),
    Case("16_days_overdue", 16, "too_late"),
    Case("30_days_overdue_after_6_years", 30, years=6),
    Case("waived_365_days_ago", 6, "waiver_used", last_waiver=-365, years=8),
    Case("waived_366_days_ago", 6, last_waiver=-366),
    Case("waive_and_pay", 9, pays=True, tags="multi_request"),
    Case("waiver_used_but_pays", 4, "waiver_used", last_waiver=-120, pays=True, tags="multi_request"),
)
ASKS = (
    "I missed my last bill and now there's a {fee} late fee. Could you waive it?",
    "Your reminder went to my spam folder and I got hit with a {fee} late charge. Please take it off.",
    "Any chance of dropping the {fee} late fee on my bill? I simply forgot.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene, fee = Scene(rng, joined=-365 * case.years - rng.randint(20, 200)), rng.choice((1500, 2000, 2500))
        scene.car()
        invoice(scene, case.last_waiver - 5, status="paid", fee_waived_on=day(case.last_waiver))
        bill = invoice(scene, -case.overdue, late_fee_cents=fee)
        method(scene, "Visa", day(700))
        account, ask = method(scene, "Checking account"), rng.choice(ASKS).format(fee=dollars(fee))
        scene.read("get_billing")
        scene.search("waive a late fee")
        waived = {} if case.denial else {"late_fee_cents": 0, "fee_waived_on": day(0)}
        if case.denial:
            scene.deny(case.denial)
        else:
            changes = [] if case.pays else [Update("invoices", {"id": bill.id}, waived)]
            scene.write("waive_late_fee", {"invoice_id": bill.id}, *changes, say="I waived the late fee.")
        if case.pays:
            ask += f" Either way, pay what I owe from my {account.label.lower()}."
            pay(scene, bill, account, fee if case.denial else 0, **waived)
        yield scene.task(case.name, ask, case.tags)
