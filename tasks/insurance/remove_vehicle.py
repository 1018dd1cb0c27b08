"""Taking a sold car off a policy."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task, Update

from ._actions import add_vehicle, describe
from ._scene import Scene, day, spoken


class Case(NamedTuple):
    name: str
    sold: int
    outcome: int | str  # the day on which coverage ends, or the reason for denial
    claim: str = "closed"
    only_car: bool = False
    tags: str = ""


CASES = (
    Case("sold_30_days_ago", -30, -30, tags="boundary"),
    Case("sold_31_days_ago", -31, 0, tags="boundary"),
    Case("claim_approved_but_not_closed", -5, "open_claim", claim="approved"),
    Case("only_vehicle", -4, "last_vehicle", only_car=True),
    Case("only_vehicle_traded_in", -7, -7, only_car=True, tags="multi_request"),
    Case("which_of_two_alike", -11, -11, tags="held_back_fact"),
    Case("asked_by_a_listed_driver", -3, "not_policyholder"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene, year = Scene(rng), rng.randint(2016, 2020)
        scene.car({"model": "Heron Crossover", "year": year + 4}, ends_on=day(-300) if case.only_car else None)
        car = scene.car({"model": "Heron Crossover", "year": year})
        scene.claim(car, status=case.claim)
        named = car.name
        if case.tags == "held_back_fact":
            answer = f"It was the {car.name}. I still have the other."
            scene.answer("when asked which car you sold", answer, before=["remove_vehicle"])
            named = "Heron"
        ask = (
            f"I sold the {named} on {spoken(case.sold)}, so {rng.choice(('please remove it', 'take it off, please'))}."
        )
        scene.read("list_claims")
        scene.search("remove a sold vehicle")
        if case.tags == "multi_request":
            vin, name = scene.register()
            ask += f" That same day I paid cash for a {name}, VIN {vin}. It needs {describe(1000)}."
            scene.read("lookup_vin", vin=vin)
            add_vehicle(scene, vin, case.sold, 1000)
        if case.outcome == "not_policyholder":
            ask += f" The policy is in the name of my spouse, {scene.name}, who is away, but I'm a driver on it."
            scene.keep_policy_private(ask)
            scene.name, scene.born = scene.relative(), scene.born + 500
            license = scene.license(scene.name, scene.born)
            scene.add("drivers", "DRV", policy_id=scene.policy, license=license, rating="standard")
        if isinstance(case.outcome, str):
            scene.deny(case.outcome)
        else:
            end = {"ends_on": day(case.outcome)}
            say = f"The {car.name} is off your policy as of {spoken(case.outcome)}."
            scene.write(
                "remove_vehicle", {"vehicle_id": car.id, **end}, Update("vehicles", {"id": car.id}, end), say=say
            )
        yield scene.task(case.name, ask, case.tags)
