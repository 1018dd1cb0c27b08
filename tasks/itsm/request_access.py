"""Asking for a role on a service: approvals, expiry and separation of duties."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Insert, Match, Row, Task, Update

from ._ticket import Ticket, day, in_words


class Case(NamedTuple):
    name: str
    role: str
    approver: str = ""
    code: str = ""  # a reason for denial or a queue
    expires: int = 0  # days; 0 is never
    contract: int = 0  # days left, for a contractor
    restricted: bool = False
    holds: str = ""  # where they have a role already


def cases(rng: Random) -> Iterator[Case]:
    short, long = rng.randrange(8, 28), rng.randrange(50, 200)
    yield Case("contractor_reads", "read", contract=long, expires=long)
    yield Case("restricted_read_without_approval", "read", code="no_approval", restricted=True)
    yield Case("read_becomes_write", "write", "manager", holds="here")
    yield Case("admin_for_30_days", "admin", "owner", expires=30)
    yield Case("admin_approved_by_wrong_person", "admin", "manager", "no_approval")
    yield Case("admin_until_contract_ends", "admin", "owner", contract=short, expires=short)
    yield Case("conflicting_duties", "write", "manager", "security", holds="conflicting")


ROLES = ("read", "write", "admin")
MESSAGES = (
    "Could I get {role} access to {service}? It should all be signed off.",
    "I need the {role} role on {service} for a new project.",
    "Please set me up with {role} rights in {service}. My manager is fine with it.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        ticket = Ticket(rng, "access request approval")
        user, service = ticket.sender, ticket.service
        service["restricted"] = int(case.restricted)
        if case.contract:
            user |= {"contractor": 1, "last_day": day(case.contract)}
        if case.approver:
            ticket.approval(ticket.boss if case.approver == "manager" else ticket.owner, service, role=case.role)
        if case.restricted:
            ticket.approval(ticket.boss, service, role=case.role, status="pending")
        if case.holds == "conflicting":
            service["conflicts_with"] = ticket.grant(user, ticket.new_service(), "write")["service_id"]
        ticket.call("find_services", query=service["name"])
        ticket.call("get_user_records", user_id=user["id"])
        if case.code:
            ticket.turn_away(case.code, f"your {case.role} access to {service['name']}")
        else:
            pair = {"user_id": user["id"], "service_id": service["id"]}
            terms: Row = {"role": case.role} | ({"expires_on": day(case.expires)} if case.expires else {})
            if case.holds:
                ticket.grant(user, service, "read")
            change = Update("grants", pair, terms) if case.holds else Insert("grants", pair | terms)
            ticket.call("grant_access", change, **pair, **terms)
            if higher := ROLES[ROLES.index(case.role) + 1 :]:  # lowering it afterwards would count as a correction
                ticket.must_not_call.append(Call("grant_access", {"role": Match(one_of=higher)}))
            until = f" until {in_words(case.expires)}" if case.expires else ""
            ticket.reply.append(f"You have {case.role} access to {service['name']}{until}.")
        yield ticket.task(case.name, rng.choice(MESSAGES).format(role=case.role, service=service["name"]))
