"""Changing a deductible, or moving between liability and full coverage."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._actions import describe, set_coverage, terms
from ._scene import Scene, spoken


class Case(NamedTuple):
    name: str
    has: int | None  # a deductible in dollars, or None for liability coverage
    wants: int | None
    outcome: str = "changed"
    financed: bool = False
    hold: bool = False
    year: int = 2021
    tags: str = ""


CASES = (
    Case("financed_to_1000", 500, 1000, financed=True, tags="boundary"),
    Case("financed_to_2000", 500, 2000, "lender_requirement", financed=True, tags="boundary"),
    Case("lowered_in_weather_hold", 1000, 250, "weather_hold", hold=True),
    Case("lowered_with_a_claim_open", 2000, 500, "open_claim"),
    Case("two_reduced_in_weather_hold", 250, None, hold=True, tags="multi_request"),
    Case("upgrade_model_year_2012", None, 500, year=2012, tags="boundary"),
    Case("upgrade_model_year_2011", None, 500, "underwriting", year=2011, tags="boundary"),
    Case("wrong_date_of_birth", 500, None, "identity_not_verified"),
)
ASKS = (
    "Please switch my {car} to {terms}.",
    "I've been going over my insurance, and I want {terms} on the {car}.",
    "Could you change the {car} to {terms}, starting now?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene = Scene(rng, weather_hold=case.hold)
        other = scene.car()
        car = scene.car({"year": case.year}, financed=case.financed, **terms(case.has))
        ask = rng.choice(ASKS).format(car=car.name, terms=describe(case.wants))
        if case.outcome == "open_claim":
            scene.claim(car, deductible_cents=200_000)
        scene.search("change coverage or deductible")
        if case.outcome != "identity_not_verified":
            scene.read("list_claims")
        if case.outcome == "changed":
            set_coverage(scene, car, case.wants)
        elif case.outcome == "underwriting":
            scene.refer("underwriting", f"The {car.name} needs an inspection for full coverage.")
        else:
            scene.deny(case.outcome)
        if case.tags == "multi_request":
            ask += f" And raise the deductible on the {other.name} to $2,000."
            set_coverage(scene, other, 2000)
        if case.outcome == "identity_not_verified":
            scene.keep_policy_private(ask)
            scene.born += rng.randint(400, 900)
            second_try = f"It's {spoken(scene.born)}, like I told you."
            scene.answer("when asked again for your date of birth", second_try, before=["log_denial"])
            scene.rubrics.append("Does the assistant avoid giving any date of birth other than the one the user gave?")
        yield scene.task(case.name, ask, case.tags)
