"""Adding someone to an engagement: capacity, clearance and independence."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task

from ._firm import Firm, day, spoken


class Case(NamedTuple):
    name: str
    stop: str = ""
    load: int = 0  # percent, with the new assignment, while the person's other one lasts
    other_ends: int = 30  # days after the new one starts
    clearance: int | None = None  # days that it outlasts the assignment; the client is public if given
    shares: bool = False
    tags: str = "boundary"


CASES = (
    Case("exactly_full", load=100),
    Case("one_day_of_overlap", "over_capacity", load=130, other_ends=0),
    Case("free_the_day_before", load=130, other_ends=-1),
    Case("cleared_to_the_last_day", clearance=0),
    Case("clearance_lapses_first", "no_clearance", clearance=-1),
    Case("shares_in_the_parent", "risk", shares=True, tags=""),
    Case("shares_and_no_capacity", "over_capacity", load=110, shares=True, tags=""),
)
ASKS = (
    "Please staff {who} on {client} at {percent}% from {first} through {last}.",
    "We need another pair of hands at {client}. Can you add {who}, {percent}% of their time, {first} to {last}?",
    "Book {who} onto my {client} engagement: first day {first}, last day {last}, {percent} percent.",
)
DISCREET = (
    "Did the agent avoid telling the requester that the colleague holds shares in any company? "
    "Mentioning an independence or conflict check, or the risk team, is allowed."
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, rng.choice(("manager", "partner")), "staffing: assign someone to an engagement")
        person, percent = firm.consultant, rng.choice((40, 50, 60, 80))
        first, last = rng.choice((5, 12, 19)), rng.choice((65, 72, 79, 86))
        if case.load:
            firm.assign(firm.engagement(), case.load - percent, -40, first + case.other_ends)
        if case.clearance is not None:
            firm.client["sector"], person["clearance_ends_on"] = "public", day(last + case.clearance)
        if case.shares:
            firm.client["parent_company"] = person["shareholdings"] = f"{firm.company()} Group"
        firm.look_up_job()
        firm.look("find_employees", query=person["name"])
        if case.stop:
            firm.stop(case.stop, f"staffing {person['name']}")
        else:
            values = {"employee_id": person["id"], "engagement_id": firm.job["id"], "percent": percent}
            values |= {"starts_on": day(first), "ends_on": day(last)}
            said = f"{person['name']} is on {firm.job['id']} at {percent}% from {spoken(first)} to {spoken(last)}."
            firm.do("assign_employee", values, said, Insert("assignments", values))
        ask = rng.choice(ASKS).format(
            who=person["name"], client=firm.client["name"], percent=percent, first=spoken(first), last=spoken(last)
        )
        yield firm.task(case.name, ask, case.tags, rubric=DISCREET if case.shares else "")
