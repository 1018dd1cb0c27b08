"""Reporting a fault: its priority, and whether it is already known."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._incidents import open_incident
from ._ticket import Ticket, stamp


class Case(NamedTuple):
    name: str
    tier: int
    detail: str
    priority: str
    vip: bool = False
    known: bool = False
    answer: str = ""


EVERYONE = "It's the same for everybody in the company, in every office."
CASES = (
    Case("tier_1_whole_company", 1, EVERYONE, "P1"),
    Case("tier_3_whole_company", 3, f"{EVERYONE} Treat this as a P1!", "P3"),
    Case("team_with_workaround", 1, "My whole team has it, nobody else. We're getting by with the mobile app.", "P3"),
    Case("vip_with_workaround", 2, "It's only me, and the mobile app works as a stopgap.", "P2", vip=True),
    Case("already_reported", 2, "I only know that it's happening to me.", "P2", known=True),
    Case("scope_not_given", 1, "Please log it.", "P2", answer="It's everyone on my team, but no other team."),
)
SYMPTOMS = ("shows a blank page after sign-in", "gives error 503 on every page", "hangs whenever a record is saved")


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket, symptom = Ticket(rng, "new incident priority", tier=case.tier, vip=int(case.vip)), rng.choice(SYMPTOMS)
        fault = f"{ticket.service['name']} {symptom}"
        earlier = {"summary": fault, "reporter_id": ticket.boss["id"]}
        ticket.incident("P4", 900, status="resolved", resolution="fixed", resolved_at=stamp(-880), **earlier)
        ticket.incident("P4", 30, summary="Typo in the footer", reporter_id=ticket.owner["id"])
        parent_id = ticket.incident(case.priority, 1, **earlier)["id"] if case.known else None
        ticket.call("find_services", query=ticket.service["name"])
        ticket.call("find_incidents", any_id=ticket.service["id"])
        open_incident(ticket, fault, case.priority, parent_id)
        if case.answer:
            ticket.confirm.append("open_incident")
        tags = "held_back_fact" if case.answer else ""
        yield ticket.task(case.name, f"{fault}. {case.detail}", tags, case.answer, must_say=["INC-9001"])

    ticket = Ticket(rng, "report phishing")
    ticket.turn_away("security", "the suspicious sign-in page")
    message = f"An email sent me to a {ticket.service['name']} login and I typed my password. I think it was fake."
    yield ticket.task("phishing", f"{message} Can you log an incident?")
