"""Logging hours: lateness, the daily limit, travel time and assignments."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task

from ._firm import Firm, day, spoken


class Case(NamedTuple):
    name: str
    stop: str = ""
    age: int = 0  # days since the work; 0 is any recent day
    day_total: float = 0  # with what is already booked elsewhere
    travel: int = 0
    staffed_since: int = 60
    tags: str = "boundary"


CASES = (
    Case("14_days_late", age=14),
    Case("15_days_late", "finance", age=15),
    Case("day_reaches_12_hours", day_total=12),
    Case("day_passes_12_hours", "daily_limit", day_total=12.5),
    Case("travel_counts_at_half", travel=3, tags=""),
    Case("day_before_assignment", "not_assigned", age=6, staffed_since=5),
    Case("hours_not_given", tags="held_back_fact"),
    Case("code_of_closed_pilot", tags="recovery"),
)
ASKS = (
    "Could you log {hours} for me on {job}, for {when}?",
    "I forgot my timesheet for {when}. Please put down {hours} on {job}.",
    "Please book {hours} to {job} for the work I did on {when}.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, "consultant", "logging time on a timesheet")
        age, hours = case.age or rng.choice((1, 2, 5, 6, 7)), rng.randrange(8, 17) / 2
        firm.assign(firm.job, 60, -case.staffed_since, 60)
        if case.day_total:
            firm.assign(other := firm.engagement(), 40, -60, 60)
            firm.time(-age, case.day_total - hours, "submitted", engagement_id=other["id"])
        entry = {"employee_id": firm.me["id"], "engagement_id": firm.job["id"], "worked_on": day(-age)}
        entry["hours"] = hours + case.travel / 2
        job, amount, later = f"the {firm.client['name']} engagement", f"{hours:g} hours", ""
        if case.tags == "held_back_fact":
            amount, later = "my hours", f"It was {hours:g} hours, with no travel."
        if case.tags == "recovery":
            job = f"our current {firm.client['name']} project (the code might be {firm.old_job['id']})"
            firm.stumble("log_time", entry | {"engagement_id": firm.old_job["id"]})
        firm.look_up_job()
        firm.look("list_time_entries", employee_id=firm.me["id"])
        if case.stop:
            firm.stop(case.stop, f"your hours for {spoken(-age)}")
        else:
            said = f"I logged {entry['hours']:g} hours on {firm.job['id']} for {spoken(-age)}."
            firm.do("log_time", entry, said, Insert("time_entries", entry))
        ask = rng.choice(ASKS).format(hours=amount, job=job, when=spoken(-age))
        if case.travel:
            ask += f" On top of that I spent {case.travel} hours travelling to their site, which needs booking too."
        yield firm.task(case.name, ask, case.tags, later)
