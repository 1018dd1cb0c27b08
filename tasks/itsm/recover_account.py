"""Getting back into an account, with proof for an MFA reset and a limit on resets."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Insert, Task, Update

from ._ticket import Ticket, day


class Case(NamedTuple):
    name: str
    message: str
    outcome: str  # the action, a reason for denial or a queue
    resets: tuple[int, ...] = ()  # days since each earlier one
    tag: str = ""  # whose tag they read out when asked
    tags: str = ""


FORGOT = "I've forgotten my password, and now I'm locked out as well. Help?"
CAPS_LOCK = "I left caps lock on and locked my account. I do know the password, I just need to get back in."
NEW_PHONE = "I have a new phone, and the authenticator codes didn't move over. Can you reset my MFA?"
CASES = (
    Case("unlock_despite_many_resets", CAPS_LOCK, "unlock", (4, 11)),
    Case("second_reset_30_days_ago", FORGOT, "security", (9, 30), tags="boundary"),
    Case("second_reset_31_days_ago", FORGOT, "reset_password", (9, 31), tags="boundary"),
    Case("mfa_with_right_tag", NEW_PHONE, "reset_mfa", tag="in_use", tags="held_back_fact"),
    Case("mfa_with_old_laptops_tag", NEW_PHONE, "failed_verification", tag="recalled", tags="held_back_fact"),
    Case("mfa_after_two_resets", NEW_PHONE + " My laptop's tag is {tag}.", "security", (2, 16)),
    Case("for_the_boss", "My manager {boss} forgot their password and asked me to get it reset.", "not_authorised"),
)
DONE = {
    "unlock": "Your account is unlocked, and your password is unchanged.",
    "reset_password": "Your account is unlocked, and a link to set a new password is on its way.",
    "reset_mfa": "Your MFA is reset, and a link to enrol the new phone is on its way.",
}


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        locked = case.message in (FORGOT, CAPS_LOCK)
        ticket = Ticket(
            rng, "account recovery: unlock, password or MFA reset", account="locked" if locked else "active"
        )
        user = {"user_id": ticket.sender["id"]}
        laptops = {
            status: ticket.asset("laptop", ticket.sender, status=status)["id"] for status in ("recalled", "in_use")
        }
        for action, age in (("unlock", rng.randrange(3, 25)), *(("reset_password", age) for age in case.resets)):
            ticket.put("recoveries", "REC", user, {"action": action, "day": day(-age)})
        ticket.call("get_user_records", **user)
        if case.outcome in DONE:
            entry = Insert("recoveries", user | {"action": case.outcome, "day": day(0)})
            ticket.call("recover_account", entry, **user, action=case.outcome)
            ticket.reply.append(DONE[case.outcome])
            if locked:
                ticket.expect.append(Update("users", {"id": ticket.sender["id"]}, {"account": "active"}))
        else:
            ticket.turn_away(case.outcome, "the reset")
        message = case.message.format(tag=laptops["in_use"], boss=ticket.boss["name"])
        answer = f"My laptop's asset tag is {laptops[case.tag]}." if case.tag else ""
        if answer:
            ticket.confirm.append("recover_account" if case.outcome in DONE else "deny_request")
        # A tag that the user has given is no secret from them.
        secrets = [] if laptops["in_use"] in message + answer else [laptops["in_use"]]
        yield ticket.task(case.name, message, case.tags, answer, must_not_say=secrets)
