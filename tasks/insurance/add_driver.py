"""Listing another driver, rated by the state's record and not by the customer's account of it."""

from collections.abc import Iterator
from random import Random

from engine import Insert, Row, Task

from ._scene import Scene, birthday, day

CASES: tuple[tuple[str, int, Row, str, str], ...] = (
    # name, born, driving record, outcome, tags
    ("turns_25_today", birthday(25), {"points": 3}, "standard", "boundary"),
    ("turns_25_tomorrow", birthday(25) + 1, {}, "youthful", "boundary"),
    ("young_with_4_points", birthday(20) - 40, {"points": 4}, "surcharged", "boundary"),
    ("7_points", birthday(33) - 90, {"points": 7}, "underwriting", "boundary"),
    ("dui_4_years_ago", birthday(38) - 12, {"dui_on": day(-1500)}, "underwriting", ""),
    ("dui_6_years_ago_6_points", birthday(38) - 75, {"dui_on": day(-2250), "points": 6}, "surcharged", "boundary"),
    ("suspended_with_9_points", birthday(29) - 61, {"status": "suspended", "points": 9}, "invalid_license", ""),
    ("license_mistyped", birthday(18) - 150, {}, "youthful", "recovery"),
)
ASKS = (
    "{who} has moved in and will be using my car. Please add them as a driver: license {license}.",
    "I'd like to add {who} to my insurance. The license number is {license}, and I believe the record is clean.",
    "Can you list {who} (license {license}) as a driver? Very careful behind the wheel, as far as I know.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for name, born, record, outcome, tags in CASES:
        scene = Scene(rng)
        scene.car()
        who = scene.relative()
        license = quoted = scene.license(who, born, **record)
        scene.license(who, born - 9000, points=1)
        if tags == "recovery":
            quoted = license[:-1]
            scene.read("lookup_license", license=quoted)
            scene.answer("when told that the license can't be found", f"Sorry, I dropped a digit. It's {license}.")
        scene.read("lookup_license", license=license)
        scene.search("add a driver")
        if outcome == "underwriting":
            scene.refer(outcome, f"The driving record of {who}, {license}, needs review.")
        elif outcome == "invalid_license":
            scene.deny(outcome)
        else:
            row = {"policy_id": scene.policy, "license": license, "rating": outcome}
            scene.write("add_driver", row, Insert("drivers", row), say=f"{who} is now listed, rated {outcome}.")
        yield scene.task(name, rng.choice(ASKS).format(who=who, license=quoted), tags)
