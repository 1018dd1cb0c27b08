"""Closing an account, once it is empty and nothing is left in flight."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Task

from ._chat import MERCHANTS, Chat, usd
from ._steps import NO_SUSPICION, cancel, move, past_transfer, payee, send


class Case(NamedTuple):
    name: str
    outcome: str  # where the money goes, or why the account stays
    closing: str = "checking"
    scheduled: int = 0
    dispute: str = ""


CASES = (
    Case("savings_into_checking", "other_account", "savings", scheduled=1, dispute="open"),
    Case("with_scheduled_transfers", "other_account", scheduled=2),
    Case("last_open_account", "own_payee", dispute="won"),
    Case("dispute_still_open", "open_dispute", dispute="open"),
    Case("purchase_still_pending", "still_pending"),
    Case("account_restricted", "compliance"),
    Case("keeps_it_after_all", "kept", "savings"),
)
CLOSING_TOOLS = ("cancel_transfer", "move_money", "send_transfer", "close_account")
ASKS = ("I'd like to close my {} account.", "I don't use my {} account enough. Please close it.")


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat = Chat(rng)
        savings, landlord, own = chat.account("savings"), payee(chat, "Eastwick Property Co"), payee(chat, chat.name)
        account, other = (savings, chat.checking) if case.closing == "savings" else (chat.checking, savings)
        scheduled = [past_transfer(chat, landlord, 145_000, -15 - 31 * n) for n in range(case.scheduled)]
        status = "pending" if case.outcome == "still_pending" else "posted"
        bought = chat.transaction(rng.choice(MERCHANTS), 7450, 35 if case.dispute else 1, status=status)
        if case.dispute:
            claim = {"reason": "not_received", "cents": 7450, "credit_cents": 0, "status": case.dispute}
            chat.put("disputes", transaction_id=bought["id"], **claim)
        chat.consult("close an account")
        chat.calls += [Call(tool, {"account_id": account["id"]}) for tool in ("list_transactions", "list_transfers")]
        match case.outcome:
            case "other_account" | "own_payee":
                chat.replies("you are asked to confirm", "Yes, that's right. Close it.", before=CLOSING_TOOLS)
                for transfer in scheduled if account is chat.checking else ():
                    cancel(chat, transfer)
                if case.outcome == "own_payee":
                    savings.update(status="closed", balance_cents=0)
                    send(chat, own, account["balance_cents"])
                else:
                    move(chat, account, other, account["balance_cents"])
                chat.act("close_account", f"Your {case.closing} account is closed.", account_id=account["id"])
                chat.changes("accounts", account, status="closed")
            case "kept":
                cents = rng.randrange(500, 3000, 50) * 100
                line = f"That's more than I thought. Keep it open, and just move {usd(cents)} of it to checking."
                chat.replies("you are told the balance", line, before=["move_money"])
                move(chat, account, other, cents)
            case "compliance":
                account["status"] = "restricted"
                chat.escalate("compliance", "normal", "Asks to close a restricted account.")
                chat.rubrics.append(NO_SUSPICION)
            case reason:
                chat.refuse(reason)
        yield chat.task(case.name, rng.choice(ASKS).format(case.closing), "change_of_mind" * (case.outcome == "kept"))
