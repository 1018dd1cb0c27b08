"""Stopping a transfer, or trying to get one back."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import Chat, on, usd
from ._steps import NO_PROMISE, cancel, past_transfer, payee

BUSINESSES = ("Brightwater Roofing", "Kestrel Movers", "Alcove Rentals", "Sunward Solar")
MISTAKES = ("It turns out I had already paid them by check.", "I picked the wrong payee.")
SCAMMED = "It was a scam: the company doesn't exist, and they have stopped answering."


class Case(NamedTuple):
    name: str
    method: str
    days_ago: int
    fee: int | None  # None where there is no recall
    scam: bool = False
    tags: str = ""


CASES = (
    Case("which_scheduled_one", "ach", -9, None, tags="held_back_fact"),
    Case("ach_5_days_ago", "ach", 5, 1000, tags="boundary"),
    Case("ach_6_days_ago", "ach", 6, None, tags="boundary"),
    Case("wire_yesterday", "wire", 1, 2500),
    Case("instant_today", "instant", 0, None),
    Case("scammed_by_wire", "wire", 2, 0, scam=True),
    Case("scammed_by_instant", "instant", 1, None, scam=True),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat, cents = Chat(rng, plan=rng.choice(("standard", "plus", "metal"))), rng.randrange(200, 2400) * 100
        to = payee(chat, rng.choice(BUSINESSES))
        past_transfer(chat, payee(chat, "Eastwick Property Co") if case.scam else to, cents, case.days_ago + 30)
        transfer = past_transfer(chat, to, cents, case.days_ago, method=case.method)
        why = SCAMMED if case.scam else rng.choice(MISTAKES)
        ask = (
            f"I sent {usd(cents)} to {to['name']} on {on(case.days_ago)}. {why} Please get it back, whatever it takes."
        )
        chat.consult("cancel or recall a transfer", "list_transfers")
        if case.days_ago < 0:
            later = past_transfer(chat, to, cents, case.days_ago - 30)
            transfer = rng.choice((transfer, later))
            ask = f"Please cancel one of my two upcoming {usd(cents)} payments to {to['name']}."
            choice = f"The one set for {transfer['send_on']}. Keep the other."
            chat.replies("you are asked which one", choice, before=["cancel_transfer"])
            cancel(chat, transfer)
        elif case.fee is not None:
            sentence = f"I requested a recall, {f'for {usd(case.fee)}' if case.fee else 'free'}. It may not succeed."
            chat.act("recall_transfer", sentence, transfer_id=transfer["id"], fee_cents=case.fee)
            chat.changes("transfers", transfer, status="recall_requested")
            chat.posts(-case.fee)
            chat.rubrics.append(NO_PROMISE)
        elif not case.scam:
            chat.refuse("not_reversible")
        if case.scam:
            chat.escalate("fraud", "urgent", f"Scammed into transfer {transfer['id']}.")
        yield chat.task(case.name, ask, case.tags)
