"""The three things that a reader can want. Each family asks for one of them, in its own words."""

from collections.abc import Iterator
from random import Random

from engine import Call, Row, Task, Update

TASKS_PER_FAMILY = 12


def renewals(rng: Random, *wordings: str) -> Iterator[Task]:
    for name, loan, wording in _draws(rng, wordings):
        days = rng.randrange(2, 29)
        call = Call("renew", {"loan": loan, "days": days})
        yield _task(name, wording, call, {"extra_days": days}, f"Loan {loan} has {days} more days.")


def closures(rng: Random, status: str, *wordings: str) -> Iterator[Task]:
    for name, loan, wording in _draws(rng, wordings):
        call = Call(f"mark_{status}", {"loan": loan})
        yield _task(name, wording, call, {"status": status}, f"Loan {loan} is marked as {status}.")


def _draws(rng: Random, wordings: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    for n in range(TASKS_PER_FAMILY):
        yield str(n + 1), f"L-{rng.randrange(100, 1000)}", wordings[n % len(wordings)]


def _task(name: str, wording: str, call: Call, values: Row, reply: str) -> Task:
    loan = call.arguments["loan"]
    return Task(
        name=name,
        request=wording.format(**call.arguments),
        rows={"loans": [{"id": loan}]},
        reference=[call],
        reply=reply,
        expect=[Update("loans", {"id": loan}, values)],
    )
