"""Raising and lowering daily limits."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Row, Task

from ._chat import Chat, ago
from ._steps import set_limit

NAMES = {"atm": "ATM withdrawal", "spending": "card spending", "transfer": "transfer"}


class Case(NamedTuple):
    name: str
    profile: Row
    asked: dict[str, int]  # in dollars
    outcome: dict[str, int] | str  # the limits set, or the reason for refusal
    code: str = "given"
    tags: str = ""


def cases(rng: Random) -> list[Case]:
    atm, spending, lower = rng.randrange(600, 1000, 50), rng.randrange(3500, 7500, 250), rng.randrange(500, 1900, 100)
    plus, basic = {"plan": "plus"}, {"identity_level": "basic"}
    both = {"transfer": 50_000, "spending": lower}
    return [
        Case("above_the_plan_maximum", {}, {"atm": atm}, {"atm": 500}),
        Case("one_up_one_down", {"plan": "metal"}, both, both, tags="multi_request boundary"),
        Case("basic_identity_raises", plus | basic, {"spending": spending}, "identity_unverified"),
        Case("basic_identity_lowers", basic, {"spending": lower}, {"spending": lower}, "none"),
        Case(
            "phone_changed_7_days_ago",
            plus | {"phone_changed_on": ago(7)},
            {"atm": atm},
            "security_hold",
            tags="boundary",
        ),
        Case(
            "phone_changed_8_days_ago", plus | {"phone_changed_on": ago(8)}, {"atm": atm}, {"atm": atm}, tags="boundary"
        ),
        Case("code_mistyped_once", plus, {"spending": spending}, {"spending": spending}, "mistyped", "recovery"),
    ]


def tasks(rng: Random) -> Iterator[Task]:
    for case in cases(rng):
        chat = Chat(rng, **case.profile)
        wanted = " and ".join(f"my daily {NAMES[kind]} limit to ${amount:,}" for kind, amount in case.asked.items())
        ask, quoted = rng.choice(("Please set {}.", "Could you change {}?")).format(wanted), chat.code
        chat.consult("daily limits")
        if case.code == "mistyped":
            quoted = str(int(chat.code) ^ 1)
            chat.calls.append(Call("confirm_security_code", {"customer_id": chat.id, "code": quoted}, fails=True))
            chat.replies("you are told that the code is wrong", f"Oops, typo. It's {chat.code}.")
        if case.code != "none":
            ask += f" The code in my app is {quoted}."
        if isinstance(case.outcome, str):
            chat.refuse(case.outcome)
        else:
            if case.code != "none":
                raised = next(iter(case.outcome))  # a second limit is lowered, which needs no code
                chat.confirm_code(before=Call("set_limit", {"kind": raised}))
            for kind, amount in case.outcome.items():
                set_limit(chat, kind, amount * 100)
            chat.sentences += ["That is the most your plan allows."] * (case.outcome != case.asked)
        yield chat.task(case.name, ask, case.tags)
