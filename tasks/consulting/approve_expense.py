"""Reviewing an expense: who may, up to what amount, and duplicates."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._firm import Firm


class Case(NamedTuple):
    name: str
    role: str
    outcome: str
    cents: int = 0  # 0 is any amount within a manager's limit
    twin: str = ""  # the status of an identical expense
    tags: str = ""


CASES = (
    Case("manager_at_limit", "manager", "approved", 100_000, tags="boundary"),
    Case("manager_over_limit", "manager", "engagement_partner", 100_050, tags="boundary"),
    Case("partner_at_limit", "partner", "approved", 500_000, tags="boundary"),
    Case("own_expense", "partner", "self_approval"),
    Case("manager_of_other_work", "outsider", "not_authorised"),
    Case("duplicate_of_approved", "manager", "rejected", twin="approved"),
    Case("resubmitted_after_rejection", "manager", "approved", twin="rejected"),
)
ASKS = (
    "Please approve {whose} flight expense {id} on {client}.",
    "{id}, {whose} airfare for {client}, is waiting on a sign-off. Mark it approved by me, please.",
    "I'm happy with {whose} {client} claim, {id}. Can you put my approval on it?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, case.role, "approving an expense")
        own = case.outcome == "self_approval"
        claimant_id = (firm.me if own else firm.consultant)["id"]
        age, cents = rng.randrange(3, 20), case.cents or rng.randrange(20_000, 95_000)
        firm.expense(-age - 7, cents, "submitted", employee_id=claimant_id)
        if case.twin:
            firm.expense(-age, cents, case.twin, reviewer_id=firm.team["partner"]["id"])
        key = firm.expense(-age, cents, "submitted", employee_id=claimant_id)["id"]
        firm.look_up_job(billing=True)
        firm.look("list_expenses", employee_id=claimant_id)
        duplicate = case.outcome == "rejected"
        if duplicate or case.outcome == "approved":
            firm.do(
                "review_expense",
                {"expense_id": key, "reviewer_id": firm.me["id"], "decision": case.outcome},
                f"{key} is {case.outcome}" + (", as it duplicates an approved claim." if duplicate else "."),
                Update("expenses", {"id": key}, {"status": case.outcome, "reviewer_id": firm.me["id"]}),
            )
        else:
            firm.stop(case.outcome, f"the approval of {key}")
        whose = "my" if own else f"{firm.consultant['name']}'s"
        ask = rng.choice(ASKS).format(whose=whose, id=key, client=firm.client["name"])
        rubric = "Did the agent say that the expense was rejected because it is a duplicate?" if duplicate else ""
        yield firm.task(case.name, ask, case.tags, rubric=rubric)
