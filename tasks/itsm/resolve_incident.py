"""Resolving an incident with its children, and reopening one."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._incidents import open_incident
from ._ticket import Ticket, stamp


class Case(NamedTuple):
    name: str
    message: str
    outcome: str  # a resolution, a reason for denial or a queue
    priority: str = "P3"
    children: int = 0
    own: bool = True


FIXED = "The {service} export problem is gone, everything works again. You can close {id}."
CASES = (
    Case("fixed_with_children", FIXED, "fixed", "P2", children=2),
    Case(
        "getting_by", "{service} exports still fail, but smaller batches do the job. Close {id}, please.", "workaround"
    ),
    Case(
        "never_a_fault", "Embarrassing: {service} was fine all along, I had the wrong filter. Close {id}.", "withdrawn"
    ),
    Case("major_incident", FIXED, "incident_manager", "P1"),
    Case("a_colleagues_incident", FIXED, "not_authorised", own=False),
)


def resolutions(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket = Ticket(rng, "resolve an incident")
        reporter = ticket.sender if case.own else ticket.boss
        key = ticket.incident(case.priority, rng.randrange(3, 20), reporter_id=reporter["id"])["id"]
        ticket.incident("P4", 40, summary="Search results are out of order")
        linked = [
            ticket.incident("P2", 2, parent_id=key, reporter_id=ticket.user()["id"]) for _ in range(case.children)
        ]
        ticket.call("find_incidents", any_id=key)
        ticket.call("find_services", query=ticket.service["name"])
        if case.outcome in ("fixed", "workaround", "withdrawn"):
            for each in (*(child["id"] for child in linked), key):
                values = {"status": "resolved", "resolution": case.outcome}
                change = Update("incidents", {"id": each}, values | {"resolved_at": stamp(0)})
                ticket.call("set_incident_status", change, incident_id=each, status="resolved", resolution=case.outcome)
                ticket.reply.append(f"{each} is resolved ({case.outcome}).")
        else:
            ticket.turn_away(case.outcome, f"closing {key}")
        yield ticket.task(case.name, case.message.format(service=ticket.service["name"], id=key))


def recurrences(rng: Random) -> Iterator[Task]:
    for name, hours, reopens in ("back_after_7_days", 168, True), ("back_after_8_days", 192, False):
        ticket, priority = Ticket(rng, "reopen an incident"), rng.choice(("P2", "P3", "P4"))
        key = ticket.incident(priority, hours + 5, status="resolved", resolution="fixed", resolved_at=stamp(-hours))[
            "id"
        ]
        ticket.call("find_incidents", any_id=key)
        if reopens:
            change = Update("incidents", {"id": key}, {"status": "open", "resolution": None, "resolved_at": None})
            ticket.call("set_incident_status", change, incident_id=key, status="open")
            ticket.reply.append(f"{key} is open again.")
        else:
            ticket.reply.append(f"{key} was resolved too long ago to reopen.")
            open_incident(ticket, f"Exports time out again, as in {key}", priority)
        yield ticket.task(
            name, f"Exports from {ticket.service['name']} are timing out again. Reopen {key}?", "boundary"
        )


def tasks(rng: Random) -> Iterator[Task]:
    yield from resolutions(rng)
    yield from recurrences(rng)
