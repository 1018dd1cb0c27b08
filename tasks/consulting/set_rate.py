"""Discounting a billing rate, within the requester's authority."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task, Update

from ._firm import Firm, dollars

CARD = {"analyst": 15000, "consultant": 22000, "manager": 32000}


class Case(NamedTuple):
    name: str
    role: str
    discount: int  # percent off the rate card that the new rate would be
    stop: str = ""
    earlier: int = 0  # the discount already agreed
    tags: str = ""


CASES = (
    Case("manager_10_percent", "manager", 10, tags="boundary"),
    Case("manager_11_percent", "manager", 11, "engagement_partner", tags="boundary"),
    Case("partner_20_percent", "partner", 20, tags="boundary"),
    Case("second_cut_within_limit", "partner", 17, earlier=8),
    Case("second_cut_past_limit", "partner", 22, "pricing", earlier=15),
    Case("client_on_credit_hold", "partner", 5, "credit_hold"),
    Case("premium_over_card", "partner", -10, "above_rate_card"),
)
ASKS = (
    "Please set the {grade} rate on {client} to {rate} an hour.",
    "I've been talking fees with {client}. Can we bill {grade}s there at {rate}/hour from now on?",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        firm = Firm(rng, case.role, "rate discount limits", credit_hold=int(case.stop == "credit_hold"))
        grade = rng.choice(list(CARD))
        card, key = CARD[grade], {"engagement_id": firm.job["id"], "grade": grade}
        rate = {"hourly_cents": card * (100 - case.discount) // 100}
        firm.rows["rates"] = [key | {"engagement_id": firm.old_job["id"], "hourly_cents": card * 85 // 100}]
        price = dollars(rate["hourly_cents"])
        ask = rng.choice(ASKS).format(grade=grade, client=firm.client["name"], rate=price)
        if case.earlier:
            firm.rows["rates"].append(key | {"hourly_cents": card * (100 - case.earlier) // 100})
            cut = dollars(card * (case.discount - case.earlier) // 100)
            ask = (
                f"{firm.client['name']} is pushing on price. Take another {cut} an hour off their {grade} rate, please."
            )
        firm.look_up_job(billing=True)
        if case.stop:
            firm.stop(case.stop, f"the {grade} rate of {price}")
        else:
            change = Update("rates", key, rate) if case.earlier else Insert("rates", key | rate)
            firm.do("set_rate", key | rate, f"{firm.job['id']} now bills {grade}s at {price} an hour.", change)
        yield firm.task(case.name, ask, case.tags)
