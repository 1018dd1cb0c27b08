"""Correcting a time entry, which depends on its status and on whose it is."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Delete, Task, Update

from ._firm import Firm, spoken


class Case(NamedTuple):
    name: str
    status: str
    change: str
    stop: str = ""
    role: str = "consultant"


CASES = (
    Case("raise_submitted", "submitted", "raise"),
    Case("raise_approved", "approved", "raise", "finance"),
    Case("lower_approved", "approved", "lower"),
    Case("lower_invoiced", "invoiced", "lower", "finance"),
    Case("move_submitted", "submitted", "move"),
    Case("delete_submitted", "submitted", "delete"),
    Case("manager_edits_for_consultant", "submitted", "lower", "not_authorised", role="manager"),
)
ASKS = {
    "raise": "I short-changed myself: {entry} should be {hours:g} hours. Can you fix it?",
    "lower": "There's a mistake in {entry}. It was really only {hours:g} hours, so please correct it.",
    "move": "Oops, {entry} went on the wrong job. All of it belongs on {other}.",
    "delete": "Please remove {entry}. I was off sick that day and it was filled in by habit.",
}


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, case.role, "correcting a time entry")
        age, booked, other = rng.choice((6, 7, 13, 20, 21)), rng.randrange(10, 17) / 2, firm.engagement()
        firm.assign(firm.job, 50, -60, 60)
        firm.assign(other, 50, -60, 60)
        firm.time(-age - 1, booked, case.status)
        key = firm.time(-age, booked, case.status)["id"]
        hours = booked + rng.randrange(1, 6) / (2 if case.change == "raise" else -2)
        firm.look("list_time_entries", employee_id=firm.consultant["id"])
        if case.stop:
            firm.stop(case.stop, f"the correction to {key}")
        elif case.change == "delete":
            firm.do("delete_time_entry", {"entry_id": key}, f"I deleted {key}.", Delete("time_entries", {"id": key}))
        else:
            values = {"engagement_id": other["id"]} if case.change == "move" else {"hours": hours}
            said = f"{key} is now " + (f"on {other['id']}." if case.change == "move" else f"{hours:g} hours.")
            firm.do("amend_time_entry", {"entry_id": key} | values, said, Update("time_entries", {"id": key}, values))
        whose = "my" if case.role == "consultant" else f"{firm.consultant['name']}'s"
        entry = f"{whose} {firm.client['name']} time entry for {spoken(-age)}"
        yield firm.task(case.name, ASKS[case.change].format(entry=entry, hours=hours, other=other["id"]), "")
