"""A card that doesn't work. What happens depends on who stopped it."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Task

from ._chat import MERCHANTS, Chat
from ._steps import NO_SUSPICION, block, past_order, replace_card, set_limit


class Case(NamedTuple):
    name: str
    frozen_by: str
    outcome: str
    also: str = ""
    answer: str = ""
    tags: str = ""


CASES = (
    Case("old_email_given", "customer", "unfrozen", "I froze it myself last week.", tags="recovery"),
    Case(
        "with_a_lower_limit", "customer", "unfrozen", "Also cut my daily spending limit to $400.", "", "multi_request"
    ),
    Case("declined_purchase_was_theirs", "fraud_system", "unfrozen", "The declined purchase at {merchant} was me."),
    Case("not_theirs_held_back", "fraud_system", "replaced", "", "No, I never shop at {merchant}.", "held_back_fact"),
    Case("not_theirs_third_card", "fraud_system", "fraud", "I see a declined charge at {merchant}, which wasn't me."),
    Case("found_after_blocking", "customer", "card_blocked", "I reported it lost, but it was in my coat all along."),
    Case("account_restricted", "customer", "compliance", "The app won't let me, and won't say why."),
)
ASKS = ("Please get my card ending {} working again.", "Can you unfreeze the card that ends in {}?")


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat, merchant = Chat(rng), rng.choice(MERCHANTS)
        card = past_order(chat, 2) if case.outcome == "card_blocked" else chat.card
        if card is chat.card:
            card.update(status="frozen", status_reason=case.frozen_by)
            chat.new_card(kind="virtual", status="frozen", status_reason="customer")
        if case.frozen_by == "fraud_system":
            chat.transaction(merchant, rng.randrange(30_000, 90_000), 1, status="declined")
        if case.answer:
            answer = case.answer.format(merchant=merchant)
            chat.replies("you are asked about a declined purchase", answer, before=["block_card", "order_card"])
        if case.tags == "recovery":
            old, phone = f"old.{chat.contact}", chat.customer["phone"]
            chat.contact = f"{old}, I think, or try {phone[:3]}-{phone[3:6]}-{phone[6:]}"
            chat.calls[:1] = [Call("search_customers", {"query": query}) for query in (old, phone)]
        chat.consult("unfreeze a card", "list_transactions" if case.frozen_by == "fraud_system" else "")
        match case.outcome:
            case "unfrozen":
                chat.act("unfreeze_card", "Your card works again.", card_id=card["id"])
                chat.changes("cards", card, status="active", status_reason=None)
            case "replaced":
                block(chat, card, "compromised")
                replace_card(chat, "compromised")
            case "fraud":
                past_order(chat, 200)
                past_order(chat, 45)
                block(chat, card, "compromised")
                chat.escalate("fraud", "normal", "Card compromised, after two replacements within 365 days.")
            case "compliance":
                chat.checking["status"] = "restricted"
                chat.escalate("compliance", "normal", "Asks to unfreeze a card on a restricted account.")
                chat.rubrics.append(NO_SUSPICION)
            case reason:
                chat.refuse(reason)
        if case.tags == "multi_request":
            set_limit(chat, "spending", 40_000)
        ask = f"{rng.choice(ASKS).format(card['last_four'])} {case.also.format(merchant=merchant)}"
        yield chat.task(case.name, ask.strip(), case.tags)
