"""Refunding fees, as our own error or out of a yearly allowance."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import Chat, ago, on, usd

ATM, FOREIGN, RETURNED, WIRE = "ATM fee", "Foreign transaction fee", "Returned payment fee", "Wire fee"


class Fee(NamedTuple):
    label: str
    cents: int
    days_ago: int
    reason: str  # of the refund, or of the refusal
    refund: int = 0


class Case(NamedTuple):
    name: str
    fees: list[Fee]
    plan: str = "standard"
    plan_age: int = 500
    earlier: tuple[str, int, int] | None = None  # a past refund's reason, cents and days ago
    tags: str = ""


def cases(rng: Random) -> list[Case]:
    # No refund is in whole dollars, which a date or a count of days in the reply could pass for.
    atm, foreign, used = rng.randrange(225, 500, 50), rng.randrange(601, 1400, 2), rng.randrange(2025, 3500, 50)
    recent = Fee(ATM, atm, 6, "goodwill", atm)
    return [
        Case("45_days_ago", [Fee(ATM, atm, 45, "goodwill", atm)], earlier=("goodwill", 1500, 275), tags="boundary"),
        Case("46_days_ago", [Fee(ATM, atm, 46, "too_late")], tags="boundary"),
        Case(
            "allowance_partly_left",
            [Fee(RETURNED, 2500, 9, "goodwill", 4000 - used)],
            "plus",
            500,
            ("goodwill", used, 90),
        ),
        Case("allowance_used", [Fee(ATM, atm, 4, "allowance_used")], earlier=("goodwill", 1500, 150)),
        Case("foreign_fee_on_plus", [Fee(FOREIGN, foreign, 70, "bank_error", foreign)], "plus", 71),
        Case("foreign_fee_before_upgrade", [Fee(FOREIGN, foreign, 20, "goodwill", foreign)], "metal", 12),
        Case("wire_and_atm_fees", [Fee(WIRE, 2000, 11, "not_refundable"), recent], tags="multi_request"),
    ]


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        chat = Chat(rng, plan=case.plan, plan_since=ago(case.plan_age))
        if case.earlier:
            reason, cents, days_ago = case.earlier
            old = chat.transaction(RETURNED, max(cents, 2500), days_ago + 2, kind="fee", card_id=None)
            chat.put("fee_refunds", transaction_id=old["id"], reason=reason, cents=cents, refunded_on=ago(days_ago))
        chat.consult("refund a fee", "list_transactions")
        for fee in case.fees:
            charged = chat.transaction(fee.label, fee.cents, fee.days_ago, kind="fee", card_id=None)
            if fee.refund:
                refund = {"transaction_id": charged["id"], "reason": fee.reason, "cents": fee.refund}
                chat.act("refund_fee", f"I refunded {usd(fee.refund)}.", **refund)
                chat.creates("fee_refunds", refunded_on=ago(0), **refund)
                chat.posts(fee.refund)
                chat.must_say.append(usd(fee.refund))
            else:
                chat.refuse(fee.reason)
        listed = " and ".join(f'{usd(fee.cents)} for "{fee.label}" on {on(fee.days_ago)}' for fee in case.fees)
        plea = rng.choice(
            ("Can I have that back?", "That seems unfair, and I'd like a refund.", "Please reverse that.")
        )
        yield chat.task(case.name, f"You charged me {listed}. {plea}", case.tags)
