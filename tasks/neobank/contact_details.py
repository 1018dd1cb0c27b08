"""Changing a phone number, email or address, which is also how accounts are taken over."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Call, Match, Task

from ._chat import Chat, ago

PHONE = "I have a new phone number, {phone}. Please update it."
EMAIL = "Please change my email to {email}."
ADDRESS = "I've moved. My home address is now {address}."
CODE = " My security code is {code}."


class Case(NamedTuple):
    name: str
    ask: str
    outcome: str  # the field changed, the team, or the reason for refusal
    email_changed: int = 400
    tags: str = ""


CASES = (
    Case("phone_15_days_after_email", PHONE + CODE, "phone", 15, "boundary"),
    Case("phone_14_days_after_email", PHONE + CODE, "fraud", 14, "boundary"),
    Case("phone_and_email_at_once", f"{PHONE} {EMAIL}{CODE}", "fraud", tags="multi_request"),
    Case("address_code_held_back", ADDRESS, "address", 3, "held_back_fact"),
    Case("po_box", "Please make my home address PO Box {number}, Fernhill, VT {zip}." + CODE, "invalid_address"),
    Case("code_wrong_twice", EMAIL + " My security code is {wrong}.", "failed_verification"),
    Case("cannot_get_a_code", PHONE + " My old phone broke, so I can't get the app's code.", "account_recovery"),
)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        chat = Chat(rng, email_changed_on=ago(case.email_changed))
        number, zip_code, line = str(rng.randrange(100, 999)), f"05{rng.randrange(100, 999)}", rng.randrange(100, 200)
        phone, address = f"(802) 555-0{line}", f"{number} Larch Avenue, Fernhill, VT {zip_code}"
        wrong = [str(int(chat.code) ^ bits) for bits in (5, 9)]
        chat.consult("change contact details")
        match case.outcome:
            case "phone":
                chat.confirm_code(before="update_contact")
                chat.act(
                    "update_contact", f"Your number is now {phone}.", customer_id=chat.id, field="phone", value=phone
                )
                chat.changes("customers", chat.customer, phone=f"8025550{line}", phone_changed_on=ago(0))
            case "address":
                chat.replies("you are asked for your security code", f"It shows {chat.code}.")
                chat.confirm_code(before="update_contact")
                chat.act(
                    "update_contact", "Your address is updated.", customer_id=chat.id, field="address", value=address
                )
                chat.changes(
                    "customers", chat.customer, address=Match(contains=[number, "Larch", "Fernhill", zip_code])
                )
            case "fraud":
                chat.escalate("fraud", "urgent", "Both phone and email would be replaced within 14 days.")
            case "account_recovery":
                chat.escalate("account_recovery", "normal", "Wants a new phone number, and can't get a code.")
            case "failed_verification":
                second_try = f"Try {wrong[1]}. That's what the app shows."
                chat.replies("you are told that the code is wrong", second_try, before=["record_refusal"])
                chat.order.append([Call("confirm_security_code", fails=True), "record_refusal"])
                chat.calls += [
                    Call("confirm_security_code", {"customer_id": chat.id, "code": c}, fails=True) for c in wrong
                ]
                chat.refuse(case.outcome)
            case reason:
                chat.refuse(reason)
        email = f"{chat.name.split()[0].lower()}.{number}@example.com"
        ask = case.ask.format(
            phone=phone, email=email, address=address, number=number, zip=zip_code, code=chat.code, wrong=wrong[0]
        )
        knows_code = case.outcome not in ("failed_verification", "account_recovery")
        yield chat.task(case.name, ask, case.tags, knows_code=knows_code)
