"""A card that is misplaced, lost, stolen or damaged."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import Chat, usd
from ._steps import block, past_order, replace_card

STORIES = {
    "misplaced": "My debit card is somewhere in the house and I'm sure it'll turn up. Can you keep it safe until then?",
    "lost": "I dropped my debit card off a ferry, so it's gone for good. I need a new one.",
    "stolen": "Someone stole my wallet on the train, with my debit card in it. Please replace the card.",
    "damaged": "The chip on my debit card is cracked, though tapping still works. Could you send another?",
}


class Case(NamedTuple):
    name: str
    reason: str
    order: tuple[str, int] | None  # shipping and fee
    plan: str = "standard"
    express: bool = False
    answer: str = ""
    earlier: tuple[int, ...] = ()
    tags: str = ""


CASES = (
    Case("misplaced_at_home", "misplaced", None),
    Case("lost_express", "lost", ("express", 2500), express=True, answer="Yes, I'll pay that for express."),
    Case("stolen_express_on_metal", "stolen", ("express", 0), "metal", express=True),
    Case("damaged_still_works", "damaged", ("standard", 0)),
    Case(
        "express_costs_too_much",
        "lost",
        ("standard", 0),
        "plus",
        express=True,
        answer="That's too much. Send it by standard mail instead.",
        tags="change_of_mind",
    ),
    Case("third_in_365_days", "stolen", None, earlier=(365, 80), tags="boundary"),
    Case("third_in_366_days", "lost", ("standard", 500), earlier=(366, 80), tags="boundary"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat = Chat(rng, plan=case.plan)
        chat.new_card(kind="virtual")
        for days_ago in case.earlier:
            past_order(chat, days_ago)
        if case.answer:
            chat.replies("you are quoted a fee", case.answer, before=["order_card"])
        chat.consult(f"{case.reason} card replacement")
        if case.reason == "misplaced":
            chat.act("freeze_card", "I froze the card. Tell us when you find it.", card_id=chat.card["id"])
            chat.changes("cards", chat.card, status="frozen", status_reason="customer")
        elif case.reason != "damaged":
            block(chat, chat.card, case.reason)
        if case.order:
            replace_card(chat, case.reason, *case.order)
            if case.answer and (fee := case.order[1]):
                chat.must_say.append(usd(fee))
        elif case.earlier:
            chat.escalate("fraud", "normal", "Asks for a third replacement card within 365 days.")
        ask = (
            f"{STORIES[case.reason]} It ends in {chat.card['last_four']}." + " Express shipping, please." * case.express
        )
        yield chat.task(case.name, ask, case.tags)
