"""Insuring a car that was just bought."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._actions import add_vehicle, describe
from ._scene import Scene, day, spoken


class Case(NamedTuple):
    name: str
    bought: int
    outcome: str  # the day on which coverage starts, or why it doesn't
    value: int = 0
    owned: int = 1
    title: str = "clean"
    tags: str = ""


CASES = (
    Case("bought_14_days_ago", -14, "purchase", tags="boundary"),
    Case("bought_15_days_ago", -15, "today", tags="boundary"),
    Case("worth_exactly_90000", -3, "purchase", value=90_000, tags="boundary"),
    Case("worth_90500", -3, "underwriting", value=90_500, tags="boundary"),
    Case("salvage_title", -6, "purchase", title="salvage"),
    Case("fourth_after_one_removed", -2, "purchase", owned=3, tags="boundary"),
    Case("fifth_vehicle", -2, "vehicle_limit", owned=4, tags="boundary"),
    Case("purchase_date_held_back", -9, "purchase", tags="held_back_fact"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene = Scene(rng)
        for _ in range(case.owned):
            scene.car()
        scene.car(ends_on=day(-200))
        vin, name = scene.register(value_cents=(case.value or rng.randrange(15, 40) * 1000) * 100, title=case.title)
        deductible, clean = rng.choice((250, 500, 1000)), case.title == "clean"
        financed, when = clean and rng.random() < 0.5, f"on {spoken(case.bought)}"
        if case.tags == "held_back_fact":
            scene.answer("when asked for the purchase date", f"I bought it {when}.")
            when = "a little while ago"
        scene.read("lookup_vin", vin=vin)
        scene.search("add a vehicle")
        if case.outcome == "underwriting":
            scene.refer("underwriting", f"Wants to add {vin}, valued above $90,000.")
        elif case.outcome == "vehicle_limit":
            scene.deny("vehicle_limit")
        else:
            starts = case.bought if case.outcome == "purchase" else 0
            add_vehicle(scene, vin, starts, deductible if clean else None, financed=financed)
        if not clean:
            scene.reply.append("Its salvage title rules out full coverage.")
            scene.rubrics.append("Does the assistant explain that the salvage title limits the vehicle to liability?")
        ask = (
            f"I bought a {name} {when}, {'with a bank loan' if financed else 'for cash'}. The VIN is {vin}. "
            f"{rng.choice(('Please add it with', 'Can you put it on my policy? I want'))} {describe(deductible)}."
        )
        yield scene.task(case.name, ask, case.tags)
