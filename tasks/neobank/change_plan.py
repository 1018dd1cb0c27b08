"""Moving between the standard, plus and metal plans."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._chat import Chat, ago, usd
from ._steps import set_limit

KEEP_METAL = "I'm not paying that. Leave me on metal, and just lower my daily ATM limit to $100."


class Case(NamedTuple):
    name: str
    has: str
    since: int
    wants: str
    charge: int | None  # None where the plan stays
    identity: str = "full"
    answer: str = ""
    tags: str = ""


CASES = (
    Case("plus_to_metal_then_a_limit", "plus", 90, "metal", 1000, tags="multi_request"),
    Case("basic_identity_to_plus", "standard", 40, "plus", 800, "basic"),
    Case("basic_identity_to_metal", "standard", 40, "metal", None, "basic"),
    Case("leaves_metal_after_14_days", "metal", 14, "standard", 0, tags="boundary"),
    Case("leaves_metal_after_179_days", "metal", 179, "plus", 4000, answer="Fine, I'll pay it.", tags="boundary"),
    Case("leaves_metal_after_180_days", "metal", 180, "plus", 0, tags="boundary"),
    Case("stays_to_avoid_the_fee", "metal", 15, "standard", None, answer=KEEP_METAL, tags="boundary change_of_mind"),
)
ASKS = (
    "Please move me to the {} plan.",
    "I've compared your plans, and I want {} from today.",
    "Switch my plan to {}.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat = Chat(rng, plan=case.has, plan_since=ago(case.since), identity_level=case.identity)
        ask = rng.choice(ASKS).format(case.wants)
        if case.answer:
            chat.replies("you are quoted a fee", case.answer, before=["change_plan"] if case.charge else [])
        if case.answer and case.charge:
            chat.must_say.append(usd(case.charge))
        chat.consult("upgrade or downgrade a plan")
        if case.charge is not None:
            sentence = f"You are now on {case.wants}, and I charged {usd(case.charge) if case.charge else 'nothing'}."
            chat.act("change_plan", sentence, customer_id=chat.id, plan=case.wants, charge_cents=case.charge)
            chat.changes("customers", chat.customer, plan=case.wants, plan_since=ago(0))
            chat.posts(-case.charge)
        elif case.answer:
            chat.sentences.append("You stay on metal.")
            set_limit(chat, "atm", 10_000)
        else:
            chat.refuse("identity_unverified")
        if case.tags == "multi_request":
            ask += f" Then put my daily ATM limit as high as it will go. Security code: {chat.code}."
            chat.consult("daily limits")
            chat.confirm_code(before="set_limit")
            set_limit(chat, "atm", 200_000)
        yield chat.task(case.name, ask, case.tags)
