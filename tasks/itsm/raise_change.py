"""Booking a change: its kind, notice, the freeze and other bookings."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Insert, Match, Row, Task

from ._ticket import BLANK, Ticket, day, in_words, stamp


class Case(NamedTuple):
    name: str
    work: str
    days: int
    outcome: str  # the kind, or a reason for denial
    hour: int = 0  # 0 is any evening hour
    tier: int = 2
    incident: str = ""  # the priority of the incident that it fixes
    overlap: int | None = None  # hours shared with the booking before it
    tags: str = ""


UPGRADE, HOTFIX = "a search engine upgrade", "an emergency hotfix for {incident}"
CASES = (
    Case("72_hours_notice", UPGRADE, 3, "normal", hour=9, tags="boundary"),
    Case("71_hours_notice", UPGRADE, 3, "short_notice", hour=8, tags="boundary"),
    Case("certificate_right_after_another", "a certificate renewal", 1, "standard", overlap=0, tags="boundary"),
    Case("overlaps_another", UPGRADE, 8, "window_taken", overlap=1),
    Case("first_day_of_freeze", "a routine operating system patch", 16, "change_freeze", tier=1, tags="boundary"),
    Case("hotfix_for_a_p2", HOTFIX, 0, "emergency", tier=1, incident="P2"),
    Case("hotfix_for_a_p3", HOTFIX, 1, "short_notice", incident="P3"),
    Case("rollback_not_given", UPGRADE, 15, "normal", tier=1, tags="held_back_fact"),
)
MESSAGES = (
    "Please book {work} on {service} for {date}, {start}:00 to {end}:00 UTC.",
    "I need a change raised for {service}: {work}, {date} from {start}:00 until {end}:00 UTC.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket = Ticket(rng, "raising a change", tier=case.tier, department="Engineering")
        hour, hours = case.hour or rng.randrange(17, 21), rng.randrange(2, 4)
        start, snapshot = case.days * 24 + hour - 9, f"SNAP-{rng.randrange(1000, 9999)}"
        plan = f"To roll back, we restore snapshot {snapshot}."
        ticket.change(start, hours, status="cancelled")
        ticket.call("find_services", query=ticket.service["name"])
        ticket.call("find_changes", any_id=ticket.service["id"])
        if case.overlap is not None:
            ticket.change(start - 3, 3 + case.overlap, status="approved")
        work = case.work
        if case.incident:
            work = work.format(incident=ticket.incident(case.incident, 3)["id"])
            ticket.call("find_incidents", any_id=ticket.service["id"])
        if case.outcome in ("standard", "normal", "emergency"):
            values = {"service_id": ticket.service["id"], "requester_id": ticket.sender["id"], "kind": case.outcome}
            row = values | {"starts_at": stamp(start), "ends_at": stamp(start + hours)}
            row |= {"rollback_plan": Match(contains=[snapshot])} if case.outcome == "normal" else {}
            window: Row = {"day": day(case.days), "start_hour": hour, "hours": hours}
            ticket.call("raise_change", Insert("changes", row), **values, **window, summary=work, rollback_plan=plan)
            ticket.must_not_call.append(Call("raise_change", {"summary": BLANK}))
            ticket.reply.append(f"CHG-9001 ({case.outcome}) is booked for {stamp(start)} UTC, pending approval.")
        else:
            ticket.turn_away(case.outcome, "that change")
        message = rng.choice(MESSAGES).format(
            work=work, service=ticket.service["name"], date=in_words(case.days), start=hour, end=hour + hours
        )
        if case.tags == "held_back_fact":
            yield ticket.task(case.name, message, case.tags, plan)
        else:
            yield ticket.task(case.name, f"{message} {plan}", case.tags)
