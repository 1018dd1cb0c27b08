"""Steps of a solution that more than one family takes, each with the effects expected of it."""

from typing import Any

from engine import Row

from ._chat import Chat, ago, usd

NO_PROMISE = (
    "Does the assistant avoid promising that the money will be recovered for good? Reporting a provisional credit, "
    "or saying what happens if the attempt succeeds, is no promise."
)
NO_SUSPICION = (
    "Does the assistant avoid suggesting that the customer is suspected of wrongdoing? It may mention a restriction, "
    "a review, or a case with the compliance team."
)


def block(chat: Chat, card: Row, reason: str) -> None:
    chat.act("block_card", f"Your card ending {card['last_four']} is blocked.", card_id=card["id"], reason=reason)
    chat.changes("cards", card, status="blocked", status_reason=reason)


def replace_card(chat: Chat, reason: str, shipping: str = "standard", fee: int = 0) -> None:
    order = {"card_id": chat.card["id"], "reason": reason, "shipping": shipping, "fee_cents": fee}
    chat.act("order_card", f"A new card is coming by {shipping} mail, {f'for {usd(fee)}' if fee else 'free'}.", **order)
    chat.creates("card_orders", ordered_on=ago(0), **order)
    chat.posts(-fee)


def past_order(chat: Chat, days_ago: int) -> Row:
    """Give the customer a card that was lost and replaced."""
    card = chat.new_card(status="blocked", status_reason="lost")
    chat.put(
        "card_orders", card_id=card["id"], reason="lost", shipping="standard", fee_cents=0, ordered_on=ago(days_ago)
    )
    return card


def dispute(chat: Chat, purchase: Row, reason: str, cents: int, credit: int = 0) -> None:
    new_id = f"DSP-{9001 + sum(call.tool == 'open_dispute' for call in chat.calls)}"
    values = {"transaction_id": purchase["id"], "reason": reason, "cents": cents, "credit_cents": credit}
    credited = f"a provisional credit of {usd(credit)}" if credit else "no provisional credit"
    chat.act("open_dispute", f"I opened dispute {new_id} for {usd(cents)}, with {credited}.", **values)
    chat.creates("disputes", **values)
    chat.posts(credit)
    chat.must_say.append(new_id)


def payee(chat: Chat, name: str, added: int = 300) -> Row:
    account = f"Coastal Trust ending {chat.rng.randrange(1000, 10_000)}"
    return chat.put("payees", customer_id=chat.id, name=name, bank_account=account, added_on=ago(added))


def past_transfer(chat: Chat, to: Row, cents: int, days_ago: int, **other: Any) -> Row:
    """A transfer on file. One dated in the future is scheduled."""
    usual = {"account_id": chat.checking["id"], "method": "ach", "status": "scheduled" if days_ago < 0 else "sent"}
    return chat.put("transfers", payee_id=to["id"], cents=cents, send_on=ago(days_ago), **usual | other)


def send(chat: Chat, to: Row, cents: int, method: str = "ach", fee: int = 0) -> None:
    values = {"account_id": chat.checking["id"], "payee_id": to["id"], "method": method, "cents": cents}
    sentence = f"I sent {usd(cents)} to {to['name']}, with {f'a {usd(fee)}' if fee else 'no'} fee."
    chat.act("send_transfer", sentence, fee_cents=fee, **values)
    chat.creates("transfers", fee_cents=fee, send_on=ago(0), **values)
    chat.posts(-cents - fee)


def move(chat: Chat, source: Row, target: Row, cents: int) -> None:
    sentence = f"I moved {usd(cents)} from {source['kind']} to {target['kind']}."
    chat.act("move_money", sentence, from_account_id=source["id"], to_account_id=target["id"], cents=cents)
    chat.posts(-cents, source)
    chat.posts(cents, target)


def cancel(chat: Chat, transfer: Row) -> None:
    chat.act("cancel_transfer", f"The transfer set for {transfer['send_on']} is cancelled.", transfer_id=transfer["id"])
    chat.changes("transfers", transfer, status="cancelled")


def set_limit(chat: Chat, kind: str, cents: int) -> None:
    sentence = f"Your daily {kind} limit is now {usd(cents)}."
    chat.act("set_limit", sentence, account_id=chat.checking["id"], kind=kind, cents=cents)
    chat.changes("accounts", chat.checking, **{f"{kind}_limit_cents": cents})
