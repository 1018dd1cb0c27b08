"""A broken or ageing laptop: repair, replacement, the early refresh fee and stock."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Row, Task, Update

from ._ticket import Ticket, day


class Case(NamedTuple):
    name: str
    faulty: bool
    age: int  # days; the warranty lasts 730, and three years ago is 1,096
    outcome: str  # the model to issue, "in_repair" or a queue
    department: str = "Support"
    fee: int = 0
    answer: str = ""
    tags: str = ""


MONITOR = "That much? Forget the laptop, I'll keep this one. Send me a monitor instead, please."
CASES = (
    Case("last_day_of_warranty", True, 730, "in_repair", tags="boundary"),
    Case("day_after_warranty", True, 731, "Slate 14", tags="boundary"),
    Case("three_years_old", False, 1096, "Slate 14", tags="boundary"),
    Case("a_day_short_of_three_years", False, 1095, "Slate 14", fee=40_000, answer="Yes, we'll pay.", tags="boundary"),
    Case("takes_a_monitor_instead", False, 600, "Vista 27", answer=MONITOR, tags="change_of_mind"),
    Case("engineer_gets_a_forge", False, 1300, "Forge 16", "Engineering"),
    Case("forge_out_of_stock", True, 900, "procurement", "Engineering"),
)
FAULTS = (
    "My laptop's screen has died.",
    "My laptop won't charge any more.",
    "Half my laptop's keys have stopped working.",
)
GRUMBLES = ("My laptop works, but it's showing its age.", "Nothing is broken, but my laptop feels dated.")
WISHES = ("Can I get a new one?", "I'd like it replaced, please.", "Could you swap it for another?")


def stock_up(ticket: Ticket, models: list[str]) -> dict[str, Row]:
    """Two of each model, in any order. Gives the earlier purchase of each."""
    earliest = {}
    for model in models:
        for age in ticket.rng.sample((20, 75), 2):
            asset = ticket.asset(
                "monitor" if model == "Vista 27" else "laptop", None, model=model, purchased_on=day(-age)
            )
            if age == 75:
                earliest[model] = asset
    return earliest


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket = Ticket(rng, "laptop repair or replacement", department=case.department)
        user_id, dates = ticket.sender["id"], {"purchased_on": day(-case.age), "warranty_ends_on": day(730 - case.age)}
        old = ticket.asset("laptop", ticket.sender, **dates)["id"]
        stock = stock_up(ticket, ["Slate 14", "Vista 27"] + ["Forge 16"] * (case.outcome != "procurement"))
        ticket.call("get_user_records", user_id=user_id)
        ticket.call("list_stock", kind="monitor" if case.outcome == "Vista 27" else "laptop")
        if case.outcome == "procurement":
            ticket.turn_away("procurement", "the order for your new Forge 16")
        elif case.outcome != "Vista 27":
            status = "in_repair" if case.outcome == "in_repair" else "recalled"
            ticket.call(
                "set_asset_status", Update("assets", {"id": old}, {"status": status}), asset_id=old, status=status
            )
            ticket.reply.append(f"Your current laptop is marked as {status.replace('_', ' ')}.")
        if new := stock.get(case.outcome):
            terms: Row = {"user_id": user_id} | ({"fee_cents": case.fee} if case.fee else {})
            change = Update("assets", {"id": new["id"]}, terms | {"status": "in_use"})
            ticket.call("issue_asset", change, asset_id=new["id"], **terms)
            ticket.reply.append(f"I issued you a {case.outcome}, " + ("for $400." if case.fee else "free of charge."))
        if case.fee:
            ticket.confirm += ["set_asset_status", "issue_asset"]
        message = f"{rng.choice(FAULTS if case.faulty else GRUMBLES)} {rng.choice(WISHES)}"
        yield ticket.task(case.name, message, case.tags, case.answer, must_say=["$400"] if case.fee else [])
