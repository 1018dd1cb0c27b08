"""What the families of expense claims share."""

from random import Random

from engine import Insert

from ._firm import Firm, day, dollars

_RULES = {
    "meal": "Meals are capped for each person, and alcohol is left out unless a client was there.",
    "hotel": "Rooms are repaid up to the city's nightly cap, without extras.",
    "mileage": "That is $0.70 a mile after the first 20.",
    "flight": "The fare is repaid in full.",
}


def claimant(rng: Random, topic: str) -> Firm:
    firm = Firm(rng, "consultant", topic)
    firm.assign(firm.job, 100, -90, 60)
    firm.look_up_job()
    return firm


def submit(firm: Firm, category: str, age: int, cents: int) -> None:
    claim = {"employee_id": firm.me["id"], "engagement_id": firm.job["id"], "category": category}
    claim |= {"spent_on": day(-age), "cents": cents}
    said = f"I submitted the {category} claim for {dollars(cents)}. {_RULES[category]}"
    firm.do("submit_expense", claim, said, Insert("expenses", claim))
