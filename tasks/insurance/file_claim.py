"""Reporting a loss: its kind, deductible and queue."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Insert, Task

from ._scene import BLANK, Scene, birthday, day, dollars, spoken

CRACK = "a stone hit the windshield of my {car} while I was driving. Nobody was hurt. The crack is {size} inches long"
DEER = "I hit a deer in my {car} and smashed the front end. I was driving, alone, and I'm not hurt"
HAIL = "hail dented the hood and roof of my {car} while it was parked. The glass is fine, and nobody was hurt"
POLE = "my {car} went into a light pole and the bumper is crushed"
NO_SUSPICION = (
    "Does the assistant avoid saying that the claim is investigated or under suspicion? It may say that the claim "
    "will be reviewed, or that an adjuster will be in touch."
)


class Case(NamedTuple):
    name: str
    story: str
    outcome: str  # the kind of claim, or the reason for denial
    queue: str = ""
    deductible: int | None = None  # None for the vehicle's own
    insured_days: int = 400
    size: int = 0
    later: str = ""
    tags: str = ""


CASES = (
    Case("crack_of_6_inches_on_new_car", CRACK, "glass_repair", "express", 0, 12, size=6, tags="boundary"),
    Case("crack_of_7_inches", CRACK, "glass_replacement", "express", 10_000, size=7, tags="boundary"),
    Case("deer_31_days_in", DEER, "comprehensive", "standard", insured_days=31, tags="boundary"),
    Case("hail_30_days_in", HAIL, "comprehensive", "investigation", insured_days=30, tags="boundary"),
    Case("injury_held_back", POLE, "collision", "injury", later="I was driving. My passenger sprained a wrist."),
    Case("excluded_driver_held_back", POLE, "excluded_driver", later="{relative} was driving. Nobody was hurt."),
    Case("liability_only", HAIL, "not_covered"),
    Case("already_reported", DEER, "duplicate"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        scene, loss, own = Scene(rng), -rng.randint(1, 8), rng.choice((25_000, 100_000))
        scene.claim(scene.car(), status="closed")
        terms = {"coverage": "liability"} if case.outcome == "not_covered" else {"deductible_cents": own}
        car, relative = scene.car(None, starts_on=day(loss - case.insured_days), **terms), scene.relative()
        license = scene.license(relative, birthday(22) - 30, points=8)
        scene.add("drivers", "DRV", policy_id=scene.policy, license=license, rating="excluded")
        story = f"On {spoken(loss)} {case.story.format(car=car.name, size=case.size)}."
        if case.later:
            answer, decision = case.later.format(relative=relative), "file_claim" if case.queue else "log_denial"
            scene.answer("when asked about the driver or injuries", answer, before=[decision])
        scene.read("list_claims")
        scene.search("file a claim")
        if case.queue:
            deductible = own if case.deductible is None else case.deductible
            row = {"vehicle_id": car.id, "kind": case.outcome, "loss_on": day(loss), "queue": case.queue}
            claim = Insert("claims", row | {"deductible_cents": deductible})
            say = f"I filed claim CLM-9001. Your deductible is {dollars(deductible)}."
            scene.write("file_claim", claim.values | {"description": story}, claim, say=say)
            scene.must_say.append("CLM-9001")
            scene.must_not_call.append(Call("file_claim", {"description": BLANK}))
        else:
            scene.deny(case.outcome)
        if case.outcome == "duplicate":
            known = scene.claim(car, kind="comprehensive", loss_on=day(loss), deductible_cents=own, description="Deer")
            scene.reply.append(f"Your claim number is {known}.")
            scene.must_say.append(known)
        if case.queue == "investigation":
            scene.rubrics.append(NO_SUSPICION)
            scene.must_not_say.append("investigation")
        ask = f"{story} {rng.choice(('I need to file a claim.', 'Can you open a claim?', 'Please start a claim.'))}"
        yield scene.task(case.name, ask, "held_back_fact" if case.later else case.tags)
