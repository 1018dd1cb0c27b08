"""Discounts: who qualifies, for how much, and the cap on their total."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

from engine import Insert, Task

from ._scene import Scene, birthday

STUDENT = "{who}, who is on my policy, just finished the semester with a {0} GPA. Can we get the student discount?"
COURSE = "{who}, one of my listed drivers, passed a defensive driving course {0}. Please apply the discount for it."
MILES = "Our one car does just {0} miles a year now, so I'd like the low mileage discount."


class Case(NamedTuple):
    name: str
    ask: str
    detail: str
    age: int
    outcome: Mapping[str, int] | str  # the discounts given, or the reason for denial
    held: Mapping[str, int] = {}
    tags: str = "boundary"


CASES = (
    Case("gpa_3_7", STUDENT, "3.7", 19, {"good_student": 15}),
    Case("gpa_2_9", STUDENT, "2.9", 20, "not_eligible"),
    Case("student_aged_25", STUDENT, "3.9", 25, "not_eligible"),
    Case("course_at_55", COURSE, "last month", 55, {"safety_course": 10}),
    Case("course_already_counted", COURSE, "this spring", 40, "duplicate", {"safety_course": 5}, ""),
    Case("cut_to_the_cap", MILES, "7,500", 21, {"low_mileage": 5}, {"good_student": 15, "safety_course": 5}),
    Case(
        "student_and_mileage",
        f"{STUDENT} {MILES.format('6,200')}",
        "3.0",
        22,
        {"good_student": 10, "low_mileage": 8},
        tags="boundary multi_request",
    ),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene = Scene(rng)
        scene.car()
        who = scene.relative()
        license = scene.license(who, birthday(case.age) - rng.randint(50, 300))
        rating = "youthful" if case.age < 25 else "standard"
        scene.add("drivers", "DRV", policy_id=scene.policy, license=license, rating=rating)
        for kind, percent in case.held.items():
            scene.add("discounts", "DSC", policy_id=scene.policy, kind=kind, percent=percent)
        scene.search("discounts")
        if "{who}" in case.ask:
            scene.read("lookup_license", license=license)
        if isinstance(case.outcome, str):
            scene.deny(case.outcome)
        else:
            for kind, percent in case.outcome.items():
                row = {"policy_id": scene.policy, "kind": kind, "percent": percent}
                say = f"I applied a {kind.replace('_', ' ')} discount of {percent}%."
                scene.write("apply_discount", row, Insert("discounts", row), say=say)
        yield scene.task(case.name, case.ask.format(case.detail, who=who), case.tags)
