"""A purchase that the customer made, and the merchant got wrong."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import MERCHANTS, Chat, on, usd
from ._steps import NO_PROMISE, dispute

COMPLAINTS = {
    "duplicate": "I made a single {price} purchase at {merchant} on {date}, but I've been charged for it twice.",
    "wrong_amount": "My receipt from {merchant} on {date} says {price}, but they took more than that.",
    "not_received": "I paid {merchant} {price} on {date}, and the order never came.",
}


class Case(NamedTuple):
    name: str
    reason: str
    days_ago: int
    refusal: str = ""
    contacted: int = 0  # days ago
    refunded_percent: int = 0
    tags: str = ""


CASES = (
    Case("charged_twice", "duplicate", 9),
    Case("overcharged_120_days_ago", "wrong_amount", 120, tags="boundary"),
    Case("overcharged_121_days_ago", "wrong_amount", 121, "too_late", tags="boundary"),
    Case("merchant_contacted_7_days_ago", "not_received", 30, contacted=7, tags="boundary held_back_fact"),
    Case("merchant_contacted_6_days_ago", "not_received", 30, "contact_merchant", 6, tags="boundary"),
    Case("partly_refunded", "not_received", 40, contacted=20, refunded_percent=25),
    Case("fully_refunded", "not_received", 40, "already_handled", 20, refunded_percent=100),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat, merchant, price = Chat(rng), rng.choice(MERCHANTS), rng.randrange(1500, 9000) * 4
        excess = rng.randrange(900, 4000) if case.reason == "wrong_amount" else 0
        refunded = price * case.refunded_percent // 100
        chat.transaction(merchant, price - 1250, case.days_ago + 37)
        purchase = chat.transaction(merchant, price + excess, case.days_ago)
        if case.reason == "duplicate":
            purchase = chat.transaction(merchant, price, case.days_ago - 1)
        if refunded:
            chat.transaction(f"{merchant}, refund on order of {purchase['made_on']}", refunded, 10, kind="refund")
        ask = COMPLAINTS[case.reason].format(price=usd(price), merchant=merchant, date=on(case.days_ago))
        contact = f"I wrote to them on {on(case.contacted)} and have heard nothing."
        if "held_back_fact" in case.tags:
            chat.replies("you are asked whether you contacted the merchant", contact, before=["open_dispute"])
        elif case.contacted:
            ask += f" {contact}"
        chat.consult(f"merchant dispute {case.reason.replace('_', ' ')}", "list_transactions")
        if case.refusal:
            chat.refuse(case.refusal)
        else:
            dispute(chat, purchase, case.reason, excess or price - refunded, price * (case.reason == "duplicate"))
            chat.rubrics += [NO_PROMISE] * (case.reason == "not_received")
        yield chat.task(case.name, f"{ask} {rng.choice(('Please dispute it.', 'Can you open a dispute?'))}", case.tags)
