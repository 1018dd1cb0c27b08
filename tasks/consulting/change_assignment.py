"""Extending, enlarging or ending an assignment."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Row, Task, Update

from ._firm import Firm, day, spoken


class Case(NamedTuple):
    name: str
    ask: str
    last: int  # the last day asked for, in days from today
    stop: str = ""
    job_ends: int = 120
    percent: int = 0  # the percentage asked for; 0 leaves it
    booked_next: bool = False
    role: str = "manager"
    tags: str = ""


RELEASE = "{client} no longer needs {who}. Please roll them off, with {last} as their last day."
EXTEND = "Can you extend {who} on {client} through {last}?"


def cases(rng: Random) -> Iterator[Case]:
    later, percent = rng.choice((58, 65, 72)), rng.choice((70, 80, 90))
    both = "Two changes for {who} on {client}: take them up to {percent}%, and keep them until {last}."
    own = "I'd like to come off {client} early. Please make {last} my last day there."
    yield Case("10_days_notice", RELEASE, 10, tags="boundary")
    yield Case("9_days_notice", RELEASE, 9, "resourcing", tags="boundary")
    yield Case("extend", EXTEND, later)
    yield Case("extend_past_engagement", EXTEND, later + 14, job_ends=later, tags="recovery")
    yield Case("extend_into_next_booking", EXTEND, later, "over_capacity", booked_next=True)
    yield Case("extend_and_raise", both, later, percent=percent, role="partner", tags="multi_request")
    yield Case("rolling_oneself_off", own, 23, "not_authorised", role="consultant")


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        firm = Firm(rng, case.role, "extend or roll off an assignment")
        who, ends = firm.consultant["name"], rng.choice((30, 37, 44))
        firm.job["ends_on"] = day(case.job_ends)
        firm.assign(firm.old_job, 100, -280, -200)
        key = firm.assign(firm.job, rng.choice((40, 50, 60)), -44, ends)["id"]
        if case.booked_next:
            firm.assign(firm.engagement(), 80, ends + 3, 110)
        firm.look("find_employees", query=who)
        firm.look_up_job()
        if case.last > case.job_ends:
            firm.stumble("amend_assignment", {"assignment_id": key, "ends_on": day(case.last)})
        if case.stop:
            firm.stop(case.stop, f"the change to {key}")
        else:
            last = min(case.last, case.job_ends)
            values: Row = {"ends_on": day(last)} | ({"percent": case.percent} if case.percent else {})
            said = f"{who}'s last day is now {spoken(last)}"
            said += ", when the engagement itself ends" * (last < case.last) + f", at {case.percent}%" * (
                case.percent > 0
            )
            change = Update("assignments", {"id": key}, values)
            firm.do("amend_assignment", {"assignment_id": key} | values, f"{said}.", change)
        ask = case.ask.format(who=who, client=firm.client["name"], last=spoken(case.last), percent=case.percent)
        yield firm.task(case.name, ask, case.tags)
