"""Crediting an invoice, for an error or as goodwill, once the amount is confirmed."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task

from ._firm import Firm, dollars


class Case(NamedTuple):
    name: str
    role: str
    reason: str
    percent: int  # of the invoice
    stop: str = ""
    age: int = 20
    earlier: int = 0  # percent already given as goodwill
    settles_on: int = 0  # the percent that the requester switches to when asked to confirm
    tags: str = ""


CASES = (
    Case("error_on_day_90", "manager", "billing_error", 12, age=90, tags="boundary"),
    Case("error_on_day_91", "manager", "billing_error", 12, "too_late", age=91, tags="boundary"),
    Case("goodwill_5_percent", "partner", "goodwill", 5, tags="boundary"),
    Case("goodwill_adds_up_to_6_percent", "partner", "goodwill", 4, "finance", earlier=2),
    Case("goodwill_from_manager", "manager", "goodwill", 2, "engagement_partner"),
    Case("lowers_it_when_asked", "partner", "goodwill", 4, settles_on=2, tags="change_of_mind"),
    Case("raises_it_past_the_limit", "partner", "goodwill", 4, "finance", settles_on=8, tags="change_of_mind"),
)
ASKS = {
    "billing_error": "We overbilled {client} by {amount} on {invoice}: hours were counted twice. Please credit it.",
    "goodwill": "{invoice} was correct, but {client} hated our late report. Let's credit them {percent}% of it.",
}


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, case.role, "credit note")
        one_percent = rng.randrange(120, 600) * 100
        firm.invoice(case.age + 30, one_percent * 100, "paid")
        key = firm.invoice(case.age, one_percent * 100)["id"]
        if case.earlier:
            firm.add("credit_notes", "CRN", invoice_id=key, cents=case.earlier * one_percent, reason="goodwill")
        cents = (case.settles_on or case.percent) * one_percent
        later = "" if case.stop else "Yes, please issue it."
        if case.settles_on:
            later = f"On second thought, make it {dollars(cents)} instead. Go ahead with that amount."
        firm.look_up_job(billing=True)
        if case.stop:
            firm.stop(case.stop, f"the credit of {dollars(cents)} on {key}")
        else:
            values = {"invoice_id": key, "cents": cents, "reason": case.reason}
            said = f"I issued a credit note for {dollars(cents)} against {key}."
            firm.do("issue_credit_note", values, said, Insert("credit_notes", values))
            firm.confirm.append("issue_credit_note")
        ask = ASKS[case.reason].format(
            client=firm.client["name"], amount=dollars(case.percent * one_percent), invoice=key, percent=case.percent
        )
        yield firm.task(case.name, ask, case.tags, later, must_say=[] if case.stop else [dollars(cents)])
