"""Approving a change, by its risk, its testing and who raised it."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._ticket import Ticket


class Case(NamedTuple):
    name: str
    outcome: str  # the change's new status, a reason for denial or a queue
    risk: str = "low"
    tier: int = 2
    tested: bool = True
    owns: bool = True
    raised_it: bool = False
    also_cancels: bool = False


CASES = (
    Case("medium_risk_on_tier_2", "approved", "medium"),
    Case("medium_risk_on_tier_1", "change_board", "medium", tier=1),
    Case("untested_and_high_risk", "rejected", "high", tested=False),
    Case("owner_raised_it", "change_board", raised_it=True),
    Case("not_the_owner", "not_authorised", owns=False),
    Case("approve_one_cancel_another", "approved", tier=1, also_cancels=True),
    Case("refer_one_cancel_another", "change_board", "high", tier=3, also_cancels=True),
)
MESSAGES = (
    "Please mark {id} as approved by me. It's the {service} database upgrade.",
    "I've read through {id} for {service} and it looks fine. Approve it, please.",
    "The team is waiting on {id} ({service}). You have my sign-off.",
)
EXPLAINED = "Did the agent say that the change was rejected because it has not been tested?"


def decide(ticket: Ticket, key: str, decision: str) -> None:
    change = Update("changes", {"id": key}, {"status": decision, "decided_by": ticket.sender["id"]})
    ticket.call("decide_change", change, change_id=key, user_id=ticket.sender["id"], decision=decision)
    ticket.reply.append(f"{key} is {decision}" + (", as it has not been tested." if decision == "rejected" else "."))


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket, start = Ticket(rng, "approving a change", tier=case.tier), rng.randrange(100, 250)
        if case.owns:
            ticket.service["owner_id"] = ticket.sender["id"]
        author = ticket.sender if case.raised_it else ticket.user(department="Engineering")
        key = ticket.change(start, 2, risk=case.risk, tested=int(case.tested), requester_id=author["id"])["id"]
        other = ticket.change(start + 48, 2, summary="Cache resize", status=rng.choice(("pending", "approved")))["id"]
        ticket.call("find_services", query=ticket.service["name"])
        ticket.call("find_changes", any_id=ticket.service["id"])
        if case.outcome in ("approved", "rejected"):
            decide(ticket, key, case.outcome)
        else:
            ticket.turn_away(case.outcome, f"the approval of {key}")
        message = rng.choice(MESSAGES).format(id=key, service=ticket.service["name"])
        if case.also_cancels:
            decide(ticket, other, "cancelled")
            message += " Also, cancel the cache resize on the same service. We don't need it any more."
        tags = "multi_request" if case.also_cancels else ""
        yield ticket.task(case.name, message, tags, rubrics=[] if case.tested else [EXPLAINED])
