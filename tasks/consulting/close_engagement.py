"""Closing an engagement, and what becomes of work that was never billed."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Row, Task, Update

from ._firm import Firm, day, dollars


class Case(NamedTuple):
    name: str
    stop: str = ""
    invoice_age: int = 10  # it is unpaid, and due after 30 days
    leftover: tuple[str, int] | None = None  # an expense's status and cents
    fate: str = ""  # what the partner chooses for it when asked
    role: str = "partner"
    tags: str = ""


def cases(rng: Random) -> Iterator[Case]:
    small = rng.randrange(12_000, 48_000)
    yield Case("invoice_due_today", invoice_age=30, tags="boundary")
    yield Case("invoice_a_day_overdue", "finance", invoice_age=31, tags="boundary")
    yield Case("expense_awaits_review", "open_items", leftover=("submitted", small))
    yield Case("writes_off_500", leftover=("approved", 50_000), fate="written_off", tags="boundary held_back_fact")
    yield Case("too_much_to_write_off", "open_items", leftover=("approved", 50_100), tags="boundary")
    yield Case("bills_it_after_all", leftover=("approved", small), fate="invoiced", tags="change_of_mind")
    yield Case("asked_by_manager", "not_authorised", role="manager")


ASKS = (
    "We've wrapped up at {client}. Please close the engagement.",
    "The final {client} readout went well, so you can close that one out.",
    "Can you mark my {client} engagement as closed? The work is finished.",
)
ANSWERS = {"written_off": "Write it off, then close.", "invoiced": "That much? Then invoice it after all, and close."}
RUBRICS = {
    "invoice_a_day_overdue": "Did the agent make clear that the engagement has not been closed?",
    # Here the amount is also the limit, so quoting the rule would satisfy must_say.
    "writes_off_500": "Did the agent give $500 as the amount unbilled or written off, and not only as a limit?",
}


def settle(firm: Firm, expense: Row, fate: str) -> None:
    job, amount = {"engagement_id": firm.job["id"]}, dollars(expense["cents"])
    change = Update("expenses", {"id": expense["id"]}, {"status": fate})
    if fate == "written_off":
        firm.do("write_off_unbilled", job, f"I wrote off {amount}.", change)
    else:
        terms = job | {"cents": expense["cents"], "due_on": day(30)}
        invoice = Insert("invoices", terms | {"issued_on": day(0)})
        firm.do("issue_invoice", terms, f"I invoiced the last {amount}.", change, invoice)


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        firm = Firm(rng, case.role, "closing an engagement")
        key, amounts = firm.job["id"], []
        firm.job["ends_on"] = day(rng.randrange(1, 10))
        firm.invoice(case.invoice_age, rng.randrange(100, 500) * 11_000)
        firm.time(-41, 8, "invoiced")
        firm.look_up_job(billing=True)
        if case.leftover:
            status, cents = case.leftover
            expense = firm.expense(-6, cents, status)
            if case.fate:
                settle(firm, expense, case.fate)
                amounts.append(dollars(cents))
                firm.confirm += ["write_off_unbilled", "issue_invoice", "close_engagement"]
        if case.stop:
            firm.stop(case.stop, f"closing {key}")
        else:
            change = Update("engagements", {"id": key}, {"status": "closed"})
            firm.do("close_engagement", {"engagement_id": key}, f"{key} is closed.", change)
        ask = rng.choice(ASKS).format(client=firm.client["name"])
        if case.tags == "change_of_mind":
            ask += " If there's any small change left unbilled, I'd probably write it off."
        rubric = RUBRICS.get(case.name, "")
        yield firm.task(case.name, ask, case.tags, ANSWERS.get(case.fate, ""), rubric, amounts)
