"""Billing an engagement: what goes in, at which rate, on what terms, and within the budget."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task, Update

from ._firm import Firm, day, dollars, spoken


class Case(NamedTuple):
    name: str
    stop: str = ""
    rate: int = 22000  # the card's, unless the engagement has agreed another
    status: str = "approved"
    expenses: bool = False
    terms: int = 30
    headroom: int | None = None  # budget left after this invoice
    tags: str = ""


CASES = (
    Case("agreed_rate", rate=19800),
    Case("time_and_expenses", expenses=True),
    Case("public_sector_terms", terms=45),
    Case("purchase_order_needed", tags="held_back_fact"),
    Case("uses_the_whole_budget", headroom=0, tags="boundary"),
    Case("a_dollar_over_budget", "finance", headroom=-100, tags="boundary"),
    Case("nothing_approved", "nothing_to_bill", status="submitted"),
)
ASKS = (
    "Please invoice {client} for whatever is ready to bill.",
    "Time to bill {client}. Can you get the invoice out today and tell me what it comes to?",
    "Could you raise the next invoice on my {client} engagement?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, rng.choice(("manager", "partner")), "issuing an invoice")
        firm.client["sector"] = "public" if case.terms == 45 else "private"
        if case.rate != 22000:
            firm.rows["rates"] = [{"engagement_id": firm.job["id"], "grade": "consultant", "hourly_cents": case.rate}]
        billed = firm.invoice(40, rng.randrange(200, 600) * 11_000, "paid")["cents"]
        firm.time(-48, 8, "invoiced")
        firm.time(-1, 6, "submitted")
        items = [("time_entries", firm.time(-age, rng.randrange(4, 10), case.status)) for age in (7, 8, 9)]
        cents = sum(entry["hours"] for _, entry in items) * case.rate
        if case.expenses:
            firm.expense(-5, rng.randrange(9000, 40_000), "rejected")
            items.append(("expenses", firm.expense(-9, fare := rng.randrange(20_000, 90_000), "approved")))
            cents += fare
        if case.headroom is not None:
            firm.job["budget_cents"] = billed + cents + case.headroom
        values, later = {"engagement_id": firm.job["id"], "cents": cents, "due_on": day(case.terms)}, ""
        if case.tags == "held_back_fact":
            firm.client["needs_po"], values["po_number"] = 1, f"PO-{rng.randrange(10_000, 99_999)}"
            later = f"The purchase order number is {values['po_number']}."
        firm.look_up_job(billing=True)
        if case.stop:
            firm.stop(case.stop, "the invoice")
        else:
            firm.do(
                "issue_invoice",
                values,
                f"I invoiced {dollars(cents)}, due on {spoken(case.terms)}.",
                Insert("invoices", values | {"issued_on": day(0)}),
                *(Update(table, {"id": item["id"]}, {"status": "invoiced"}) for table, item in items),
            )
        ask = rng.choice(ASKS).format(client=firm.client["name"])
        yield firm.task(case.name, ask, case.tags, later, must_say=[] if case.stop else [dollars(cents)])
