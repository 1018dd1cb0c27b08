"""Reviewing the ID that a customer uploaded."""

from collections.abc import Iterator
from random import Random

from engine import Row, Task

from ._chat import Chat, ago
from ._steps import NO_SUSPICION, set_limit

CASES: tuple[tuple[str, Row, str, str], ...] = (
    # name, what is particular to the document, decision, tags
    ("middle_name_and_score_80", {"name": "{first} Avery {last}", "selfie_score": 80}, "approved", "boundary"),
    ("score_60", {"selfie_score": 60}, "rejected_selfie", "boundary"),
    ("score_59_and_expired", {"selfie_score": 59, "expires_on": ago(40)}, "compliance", "boundary"),
    ("expired_yesterday", {"expires_on": ago(1), "selfie_score": 72}, "rejected_expired", "boundary"),
    ("expires_today_then_a_limit", {"expires_on": ago(0)}, "approved", "boundary multi_request"),
    ("other_surname", {"name": "{first} Pemberton"}, "rejected_name", ""),
    ("student_card", {"kind": "student_id"}, "rejected_unsupported", ""),
    ("other_date_of_birth", {"born_on": "1958-03-09"}, "compliance", ""),
)
VERDICTS = {
    "approved": "Your ID is approved, and you are fully verified.",
    "rejected_selfie": "Your selfie didn't match clearly enough. Please upload again.",
    "rejected_expired": "That document has expired. Please upload a current one.",
    "rejected_name": "The name on that document isn't the one on your account. Please upload one that matches.",
    "rejected_unsupported": "We can't accept that document. Please upload a passport, driver's license or state ID.",
}
NO_DETAILS = (
    "Does the assistant avoid naming a fault in the pending document, such as its date of birth, selfie or expiry? "
    "It may say that the document needs further review."
)
ASKS = (
    "I uploaded a new ID and selfie, and the app still says pending. Can you review it?",
    "My identity verification has been stuck for days. Please finish it.",
    "Could you check the document I sent in? I'd like to be fully verified.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for name, particular, decision, tags in CASES:
        chat, ask = Chat(rng, identity_level="basic"), rng.choice(ASKS)
        first, last = chat.name.split()
        sound = {
            "customer_id": chat.id,
            "kind": rng.choice(("passport", "drivers_license", "state_id")),
            "name": chat.name,
            "born_on": chat.customer["born_on"],
            "expires_on": ago(-rng.randrange(200, 2000)),
            "selfie_score": rng.randint(85, 98),
        }
        chat.put("identity_documents", **sound | {"selfie_score": 66, "status": "rejected_selfie"})
        document = chat.put("identity_documents", **sound | particular)
        document["name"] = document["name"].format(first=first, last=last)
        chat.consult("review identity document")
        if decision == "compliance":
            chat.escalate("compliance", "normal", f"Document {document['id']} may not be the customer's.")
            chat.rubrics += [NO_SUSPICION, NO_DETAILS]
        else:
            chat.act("review_document", VERDICTS[decision], document_id=document["id"], decision=decision)
            chat.changes("identity_documents", document, status=decision)
        if decision == "approved":
            chat.changes("customers", chat.customer, identity_level="full")
        if "multi_request" in tags:
            ask += f" Once that's done, raise my daily ATM limit to $450. My security code is {chat.code}."
            chat.confirm_code(before="set_limit")
            set_limit(chat, "atm", 45_000)
        yield chat.task(name, ask, tags)
