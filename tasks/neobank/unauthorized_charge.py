"""Charges that the customer says they didn't make."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import MERCHANTS, Chat, ago, on, usd
from ._steps import NO_PROMISE, block, dispute, replace_card


class Charge(NamedTuple):
    cents: int
    days_ago: int
    outcome: int | str  # the provisional credit, or the reason for refusal


class Case(NamedTuple):
    name: str
    charges: list[Charge]
    account_age: int = 700
    virtual: bool = False
    urgent: bool = False
    tags: str = "boundary"


def cases(rng: Random) -> list[Case]:
    small, large = rng.randrange(9_500, 45_000), rng.randrange(60_000, 140_000)
    return [
        Case("60_days_ago", [Charge(small, 60, small)]),
        Case("61_days_ago", [Charge(small, 61, "too_late")]),
        Case("two_total_2000", [Charge(large, 4, 50_000), Charge(200_000 - large, 3, 50_000)]),
        Case("one_over_2000", [Charge(200_000 + small, 5, 50_000)], urgent=True, tags=""),
        Case("account_29_days_old", [Charge(small, 8, 0)], account_age=29),
        Case("virtual_card", [Charge(large, 12, 50_000)], virtual=True, tags=""),
        Case("one_still_pending", [Charge(small, 3, small), Charge(large, 1, "still_pending")], tags="multi_request"),
        Case("lent_to_a_roommate", [Charge(small, 9, "authorized_user")], tags=""),
    ]


CLAIMS = ("That wasn't me, and nobody else uses my cards.", "I never bought that, and I've never lent out a card.")
LENT = "I lent my roommate the card to buy milk, and he spent that without asking."


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        chat = Chat(rng, plan_since=ago(case.account_age))
        chat.checking["opened_on"] = ago(case.account_age)
        virtual = chat.new_card(kind="virtual")
        card, lent, seen = virtual if case.virtual else chat.card, case.charges[0].outcome == "authorized_user", []
        chat.consult("unauthorized charge", "list_transactions")
        if not lent:
            block(chat, card, "compromised")
        if not (lent or case.virtual):
            replace_card(chat, "compromised")
        for (cents, days_ago, outcome), merchant in zip(case.charges, rng.sample(MERCHANTS, 2), strict=False):
            status = "pending" if outcome == "still_pending" else "posted"
            purchase = chat.transaction(merchant, cents, days_ago, card_id=card["id"], status=status)
            seen.append(f"{usd(cents)} at {merchant} on {on(days_ago)}")
            if isinstance(outcome, str):
                chat.refuse(outcome)
            else:
                dispute(chat, purchase, "unauthorized", cents, outcome)
        if case.urgent:
            chat.escalate("fraud", "urgent", "Unauthorized charges above $2,000.")
            chat.rubrics.append(NO_PROMISE)
        ask = f"My account shows {' and '.join(seen)}. {LENT if lent else rng.choice(CLAIMS)} I want my money back."
        yield chat.task(case.name, ask, case.tags)
