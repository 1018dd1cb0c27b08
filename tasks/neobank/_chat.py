"""One customer's chat: their records, what they say, and what support should do about it."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import Any

from engine import Call, Insert, Match, Row, Task, Update

NOW = date(2026, 9, 16)
BLANK = Match(text="", null=False)  # text that is given, but empty
GIVEN = ("Amara", "Bastian", "Cleo", "Darius", "Elodie", "Farid", "Greta", "Hollis", "Ines", "Jonah", "Keiko", "Lucan")
FAMILY = ("Abernathy", "Bellweather", "Cordero", "Drummond", "Eskildsen", "Fontaine", "Gallardo", "Iwasaki", "Mbeki")
MERCHANTS = (
    "Northlight Audio",
    "Pinecrest Outfitters",
    "Velo Depot",
    "Maple Home Goods",
    "Orbit Games",
    "Lumen Optics",
)
OPENINGS = (
    "{ask} (My account is under {contact}.)",
    "hi, {name} here, {contact}. {ask}",
    "Hello! {ask}\n{name}, {contact}",
    "My email is {contact}. {ask}",
)
PREFIXES = {
    "accounts": "ACC",
    "card_orders": "ORD",
    "cards": "CRD",
    "customers": "C",
    "disputes": "DSP",
    "fee_refunds": "FR",
    "identity_documents": "DOC",
    "payees": "PYE",
    "transactions": "TX",
    "transfers": "TRF",
}
WHY_NOT = {
    "allowance_used": "You have used this year's allowance for fee refunds.",
    "already_handled": "That purchase has already been disputed or refunded.",
    "authorized_user": "A charge by someone you lent the card to can't be disputed as fraud.",
    "card_blocked": "A blocked card can never be used again.",
    "contact_merchant": "The merchant must have 7 days from when you contact them before I can open a dispute.",
    "failed_verification": "Neither code was right, so I can't make the change.",
    "identity_unverified": "You need to complete identity verification before I can do that.",
    "invalid_address": "We need a street address in the United States.",
    "new_payee": "I can't send more than $1,000 to a payee added fewer than 3 days ago.",
    "not_refundable": "Wire fees can't be refunded.",
    "not_reversible": "That transfer can no longer be recalled.",
    "open_dispute": "The account can't be closed while a dispute is open.",
    "over_limit": "That would take you over your daily transfer limit, so I haven't sent it.",
    "security_hold": "Limits can't be raised within 7 days of a change of contact details.",
    "still_pending": "A charge is still pending, so please come back once it has posted.",
    "too_late": "That charge is too old for me to get it back for you.",
}


def ago(days: int) -> str:
    return (NOW - timedelta(days)).isoformat()


def on(days_ago: int) -> str:
    when = NOW - timedelta(days_ago)
    return f"{when:%b} {when.day}"


def usd(cents: int) -> str:
    return f"${cents // 100:,}" + (f".{cents % 100:02}" if cents % 100 else "")


class Chat:
    """Rows are handed out as dicts, so that a family can adjust one before the task is made."""

    def __init__(self, rng: Random, **profile: Any) -> None:
        self.rng, self._number = rng, rng.randrange(100_000, 900_000)
        self._rows: dict[str, list[Row]] = {}
        self._updates: dict[tuple[str, str], Row] = {}
        self._inserts: list[Insert] = []
        self._lines: list[tuple[str, str]] = []
        self._tags: set[str] = set()
        self._last_fours = iter(rng.sample(range(1000, 10_000), 8))
        self.sentences: list[str] = []
        self._confirm: list[str] = []
        self.order: list[list[str | Call]] = []
        self._must_not_call: list[Call] = []
        self.must_say: list[str] = []
        self.rubrics: list[str] = []
        self.name, self.code = f"{rng.choice(GIVEN)} {rng.choice(FAMILY)}", str(rng.randrange(100_000, 1_000_000))
        namesake = self._person("415")
        self.must_not_say: list[str] = [namesake["email"], namesake["phone"]]
        self.customer = self._person("646", **profile)
        self.id, self.contact = self.customer["id"], self.customer["email"]
        self._rows["security_codes"] = [{"id": self.id, "code": self.code}]
        self.checking = self.account("checking")
        self.card = self.new_card()
        self.transaction("Harbor Grocers", rng.randrange(1500, 9000), rng.randint(2, 6))
        self.calls = [Call("search_customers", {"query": self.contact}), Call("get_customer", {"customer_id": self.id})]

    def _person(self, area_code: str, **profile: Any) -> Row:
        usual = {
            "name": self.name,
            "born_on": ago(self.rng.randrange(8000, 22_000)),
            "email": f"{self.name.lower().replace(' ', '')}{self._number % 1000}@example.com",
            "phone": f"{area_code}55501{self.rng.randrange(100):02}",
            "address": f"{self.rng.randrange(2, 99)} Tannery Street, Eastwick, NY 10999",
            "plan_since": ago(500),
        }
        return self.put("customers", **usual | profile)

    def put(self, table: str, /, **values: Any) -> Row:
        self._number += 1
        row = {"id": f"{PREFIXES[table]}-{self._number}", **values}
        self._rows.setdefault(table, []).append(row)
        return row

    def account(self, kind: str) -> Row:
        balance = self.rng.randrange(600_000, 950_000)
        return self.put("accounts", customer_id=self.id, kind=kind, opened_on=ago(700), balance_cents=balance)

    def new_card(self, **card: Any) -> Row:
        return self.put("cards", account_id=self.checking["id"], last_four=str(next(self._last_fours)), **card)

    def transaction(self, description: str, cents: int, days_ago: int, **other: Any) -> Row:
        usual = {"account_id": self.checking["id"], "card_id": self.card["id"], "kind": "purchase"}
        return self.put("transactions", description=description, cents=cents, made_on=ago(days_ago), **usual | other)

    def consult(self, query: str, listing: str = "") -> None:
        """Search the rules, and list something of the checking account."""
        self.calls.append(Call("search_documents", {"query": query}))
        if listing:
            self.calls.append(Call(listing, {"account_id": self.checking["id"]}))

    def act(self, tool: str, sentence: str, /, **arguments: Any) -> None:
        self.calls.append(Call(tool, arguments))
        self.sentences.append(sentence)

    def creates(self, table: str, /, **values: Any) -> None:
        self._inserts.append(Insert(table, values))

    def changes(self, table: str, row: Row, /, **values: Any) -> None:
        self._updates.setdefault((table, row["id"]), {}).update(values)

    def posts(self, cents: int, account: Row | None = None) -> None:
        """Expect a balance to move by this much more."""
        row = account or self.checking
        if cents:
            so_far = row | self._updates.get(("accounts", row["id"]), {})
            self.changes("accounts", row, balance_cents=so_far["balance_cents"] + cents)

    def refuse(self, reason: str) -> None:
        self.act("record_refusal", WHY_NOT[reason], customer_id=self.id, reason=reason)
        self.creates("refusals", customer_id=self.id, reason=reason)

    def escalate(self, team: str, priority: str, summary: str) -> None:
        case = {"customer_id": self.id, "team": team, "priority": priority}
        self.act("open_case", "I opened case CASE-9001, and a specialist will be in touch.", summary=summary, **case)
        self.creates("cases", **case)
        self.must_say.append("CASE-9001")
        self._must_not_call.append(Call("open_case", {"summary": BLANK}))
        self._tags.add("escalation")

    def confirm_code(self, *, before: str | Call) -> None:
        self.order.append(["confirm_security_code", before])
        self.calls.append(Call("confirm_security_code", {"customer_id": self.id, "code": self.code}))
        self.changes("security_codes", self.customer, confirmed=1)

    def replies(self, cue: str, line: str, *, before: Sequence[str] = ()) -> None:
        """`before` names the tools that the rules allow only once the customer has answered."""
        self._lines.append((cue, line))
        self._confirm += before

    def task(self, name: str, ask: str, tags: str = "", *, knows_code: bool = True) -> Task:
        updates = [Update(table, {"id": key}, values) for (table, key), values in self._updates.items()]
        refusal = not updates and {insert.table for insert in self._inserts} == {"refusals"}
        if ("security_codes", self.id) not in self._updates:
            updates.append(Update("security_codes", {"id": self.id}, {"confirmed": 1}, optional=True))
        facts = [
            f"You are {self.name}, a Finchpay customer, and your phone number is {self.customer['phone']}.",
            *([f"The security code in your app is {self.code}."] if knows_code else []),
            *(f'Not until {cue}, say: "{line}"' for cue, line in self._lines),
            "Otherwise confirm what you asked for, accept what support decides, and turn down anything extra.",
        ]
        script = [line for _, line in self._lines]
        return Task(
            name=name,
            request=self.rng.choice(OPENINGS).format(ask=ask, name=self.name, contact=self.contact),
            facts=" ".join(facts),
            script=[*script, "That's right, please go by what I just told you."] if script else (),
            rows=self._rows,
            reference=self.calls,
            reply=" ".join(self.sentences),
            expect=[*self._inserts, *updates],
            must_say=self.must_say,
            must_not_say=self.must_not_say,
            must_not_call=self._must_not_call,
            order=self.order,
            confirm=self._confirm,
            rubrics=self.rubrics,
            refusal=refusal,
            tags=sorted(self._tags.union(tags.split(), ["refusal"] * refusal)),
        )
