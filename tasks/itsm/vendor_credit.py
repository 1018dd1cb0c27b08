"""Claiming a credit from a vendor for a month's downtime."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Row, Task

from ._ticket import Ticket


class Case(NamedTuple):
    name: str
    minutes: int  # unplanned, in the month asked about
    outcome: int | str  # percent of the fee, a reason for denial or a queue
    fee: int = 0  # dollars; 0 is any modest fee
    month: str = "2026-04"
    claimed: str = "2026-02"
    tags: str = ""


CASES = (
    Case("45_minutes", 45, "within_sla", tags="boundary"),
    Case("46_minutes", 46, 10, tags="boundary"),
    Case("240_minutes", 240, 10, tags="boundary"),
    Case("241_minutes", 241, 25, tags="boundary"),
    Case("too_large_to_file", 400, "procurement", fee=20_400),
    Case("month_before_last", 180, "too_late", month="2026-03"),
    Case("already_claimed", 120, "duplicate", claimed="2026-04"),
)
MONTHS = {"2026-03": "March", "2026-04": "April"}
MESSAGES = (
    "{service} was down a lot in {month}. Please claim whatever SLA credit the vendor owes us.",
    "As the owner of {service}, I'd like to file for a downtime credit for {month}. How much do we get?",
    "Can you put in a claim to the {service} vendor for the {month} outages?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        # The credit must be said, so it is kept above any count of minutes, and apart from another month's claim.
        ticket, fee = Ticket(rng, "vendor downtime credit"), (case.fee or rng.randrange(60, 180) * 100) * 100
        earlier = fee // (4 if case.outcome == 10 else 10)
        ticket.service |= {"owner_id": ticket.sender["id"], "vendor_monthly_cents": fee}
        service, first = {"service_id": ticket.service["id"]}, rng.randrange(10, case.minutes - 10)
        for when, minutes, planned in (
            (f"{case.month}-0{rng.randrange(1, 10)}", first, 0),
            (f"{case.month}-15", rng.randrange(90, 200), 1),
            (f"{case.month}-{rng.randrange(20, 31)}", case.minutes - first, 0),
            ("2026-05-01", rng.randrange(20, 70), 0),
        ):
            ticket.put("outages", "OUT", service, {"day": when, "minutes": minutes, "planned": planned})
        ticket.put("credit_claims", "CLM", service, {"month": case.claimed, "cents": earlier})
        ticket.call("find_services", query=ticket.service["name"])
        ticket.call("get_downtime", **service)
        amounts = []
        if isinstance(case.outcome, str):
            ticket.turn_away(case.outcome, f"the claim for {MONTHS[case.month]}")
        else:
            claim: Row = service | {"month": case.month, "cents": fee * case.outcome // 100}
            amounts.append(f"${claim['cents'] // 100:,}")
            ticket.call("claim_vendor_credit", Insert("credit_claims", claim), **claim)
            ticket.reply.append(f"There were {case.minutes} minutes of unplanned downtime, so I claimed {amounts[0]}.")
        message = rng.choice(MESSAGES).format(service=ticket.service["name"], month=MONTHS[case.month])
        yield ticket.task(case.name, message, case.tags, must_say=amounts)
