"""More time to pay an invoice."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._actions import invoice
from ._scene import Scene, day, spoken


class Case(NamedTuple):
    name: str
    due: int
    asked: int  # days after the due date
    outcome: int | str  # the days given, the team, or the reason for denial
    extended: tuple[int, ...] = ()  # when the invoices that were extended before fell due
    why: str = ""
    tags: str = ""


def cases(rng: Random) -> tuple[Case, ...]:
    soon, few = rng.randint(2, 12), rng.randint(3, 9)
    return (
        Case("due_today", 0, few, few, tags="boundary"),
        Case("due_yesterday", -1, few, "too_late", tags="boundary"),
        Case("asks_for_11_days", soon, 11, 10, tags="boundary"),
        Case("third_this_year", soon, few, "extension_limit", (-110, -50)),
        Case("one_of_two_was_last_year", soon, 10, 10, (-155, -50), tags="boundary"),
        Case("lost_job_and_overdue", -2, few, "hardship", why="I was laid off last week."),
        Case("policy_number_mistyped", soon, few, few, tags="recovery"),
    )


REASONS = ("My payday has moved.", "I had a big vet bill this month.", "A client is slow to pay me.")


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        scene = Scene(rng)
        scene.car()
        for due in case.extended:
            invoice(scene, due, status="paid", extended_to=day(due + 7))
        invoice(scene, case.due - 30, status="paid")
        bill = invoice(scene, case.due)
        if case.tags == "recovery":
            scene.mistype_policy()
        scene.read("get_billing")
        scene.search("extend a due date")
        if isinstance(case.outcome, int):
            until = {"extended_to": day(case.due + case.outcome)}
            change, say = Update("invoices", {"id": bill.id}, until), f"You have until {until['extended_to']} to pay."
            scene.write("extend_invoice", {"invoice_id": bill.id, **until}, change, say=say)
        elif case.outcome == "hardship":
            scene.refer("hardship", f"Was laid off, and needs more time for {bill.id}.")
        else:
            scene.deny(case.outcome)
        ask = f"{case.why or rng.choice(REASONS)} Can I have until {spoken(case.due + case.asked)} to pay my bill?"
        yield scene.task(case.name, ask, case.tags)
