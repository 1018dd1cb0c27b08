"""A message to the service desk, the records behind it, and the work that answers it."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from engine import Call, Delete, Insert, Match, Row, Task, Update

NOW = datetime(2026, 5, 12, 9)
BLANK = Match(text="", null=False)  # text that is given, but empty
_FIRST = ("Anika", "Bashir", "Carmen", "Dmitri", "Esi", "Farid", "Greta", "Hugo", "Imani", "Jun", "Katya", "Lorenzo")
_LAST = ("Lindgren", "Mbeki", "Novak", "Okafor", "Petrakis", "Quiroga", "Rahman", "Sandoval", "Takeda", "Ueland")
_SERVICES = ("Atlas", "Beacon", "Compass", "Drift", "Ember", "Fathom", "Gantry", "Harbor")
_PRODUCTS = ("Sketchloom", "Plotwise", "Codeharp", "Gridnote", "Framelight", "Querybird")
_SIGNATURES = (
    "{message}\n\n{name} | {department} | {email}",
    "Hi IT, {name} here ({id}). {message}",
    "{message} (This is {name}, {email}.)",
    "Hey service desk. {message}\nCheers, {name}, user id {id}",
    "From: {name} <{email}>\n\n{message}",
)
_DENIALS = {
    "not_authorised": "you aren't the person who may ask for it",
    "no_approval": "the approval it needs is not on record",
    "within_sla": "the service level has not been breached",
    "waiting_on_user": "the engineers are waiting for your answer on it",
    "too_late": "only last month can be claimed",
    "duplicate": "it has been claimed already",
    "short_notice": "a normal change needs 72 hours of notice",
    "change_freeze": "tier 1 services are frozen from the 28th to the end of the month",
    "window_taken": "another change is booked in that window",
    "failed_verification": "that asset tag doesn't match our records",
    "banned_software": "that product is banned here",
}


def stamp(hours: int) -> str:
    return f"{NOW + timedelta(hours=hours):%Y-%m-%d %H:%M}"


def day(days: int) -> str:
    return stamp(24 * days)[:10]


def in_words(days: int) -> str:
    moment = NOW + timedelta(days)
    return f"{moment:%A} {moment.day} {moment:%B}"


class Ticket:
    """It starts with the sender, their boss, and a service that a third person owns, each open to change."""

    def __init__(self, rng: Random, runbook: str, *, tier: int = 2, **sender: Any) -> None:
        self.rng = rng
        self.rows: dict[str, list[Row]] = {}
        self.calls = [Call("search_documents", {"query": runbook})]
        self.expect: list[Insert | Update | Delete] = []
        self.reply: list[str] = []
        self.tags: list[str] = []
        self.confirm: list[str | Call] = []
        self.must_not_call: list[Call] = []
        self._serials = rng.sample(range(1000, 9000), 50)
        self._names = [f"{first} {rng.choice(_LAST)}" for first in rng.sample(_FIRST, 9)]
        self._brands, self._products = rng.sample(_SERVICES, 3), rng.sample(_PRODUCTS, 3)
        self.boss, self.owner = self.user(), self.user(department="IT")
        self.sender = self.user(manager_id=self.boss["id"], **sender)
        self.namesake(self.sender)
        self.service = self.new_service(tier=tier)
        self.new_service(name=f"{self.service['name']} Sandbox", tier=3)
        self.call("find_users", query=self.sender["email"])

    def put(self, table: str, prefix: str, usual: Row, values: Row) -> Row:
        self.rows.setdefault(table, []).append({"id": f"{prefix}-{self._serials.pop()}"} | usual | values)
        return self.rows[table][-1]

    def user(self, **values: Any) -> Row:
        name, department = self._names.pop(), self.rng.choice(("Sales", "Finance", "Marketing", "Support"))
        # Without a serial, two short messages signed by email could be identical.
        email = f"{name[0]}{name.split()[1]}{self._serials.pop()}@example.com".lower()
        return self.put("users", "USR", {"name": name, "email": email, "department": department}, values)

    def namesake(self, user: Row) -> None:
        self.user(name=user["name"], email=user["email"].replace("@", ".old@"), account="disabled")

    def new_service(self, **values: Any) -> Row:
        name = f"{self._brands.pop()} {self.rng.choice(('CRM', 'Payroll', 'Wiki', 'Billing', 'Analytics'))}"
        return self.put("services", "SVC", {"name": name, "tier": 2, "owner_id": self.owner["id"]}, values)

    def incident(self, priority: str, hours_ago: int, **values: Any) -> Row:
        usual = {"service_id": self.service["id"], "reporter_id": self.sender["id"], "summary": "Exports time out"}
        return self.put("incidents", "INC", usual | {"priority": priority, "opened_at": stamp(-hours_ago)}, values)

    def change(self, start: int, hours: int, **values: Any) -> Row:
        usual = {"service_id": self.service["id"], "requester_id": self.boss["id"], "summary": "Database upgrade"}
        usual |= {"kind": "normal", "starts_at": stamp(start), "ends_at": stamp(start + hours), "risk": "low"}
        return self.put("changes", "CHG", usual | {"rollback_plan": "Restore the snapshot", "tested": 1}, values)

    def asset(self, kind: str, user: Row | None, **values: Any) -> Row:
        """Without a user, it is in stock."""
        model = {"laptop": "Slate 14", "phone": "Pebble 8", "monitor": "Vista 27"}[kind]
        usual = {"kind": kind, "model": model, "purchased_on": day(-self.rng.randrange(200, 600))}
        return self.put("assets", "AST", usual | ({"user_id": user["id"]} if user else {"status": "in_stock"}), values)

    def product(self, **values: Any) -> Row:
        usual = {"name": self._products.pop(), "seats": 5, "seat_cents_a_year": self.rng.randrange(60, 450) * 100}
        return self.put("products", "PRD", usual, values)

    def licence(self, product: Row, user: Row, idle_days: int) -> Row:
        held = {"product_id": product["id"], "user_id": user["id"]}
        return self.put("licences", "LIC", held, {"last_used_on": day(-idle_days)})

    def grant(self, user: Row, service: Row, role: str) -> Row:
        return self.put("grants", "GRA", {"user_id": user["id"], "service_id": service["id"]}, {"role": role})

    def approval(self, approver: Row, subject: Row, **values: Any) -> None:
        parties = {"user_id": self.sender["id"], "approver_id": approver["id"], "subject_id": subject["id"]}
        self.put("approvals", "APR", parties, values)

    def call(self, tool: str, *changes: Insert | Update | Delete, fails: bool = False, **arguments: Any) -> None:
        self.calls.append(Call(tool, arguments, fails))
        self.expect.extend(changes)

    def turn_away(self, code: str, item: str) -> None:
        """Deny for this reason, or refer to this queue."""
        sender = {"requester_id": self.sender["id"]}
        if code in _DENIALS:
            self.call("deny_request", Insert("denials", sender | {"reason": code}), **sender, reason=code)
            self.reply.append(f"I can't go ahead with {item}, because {_DENIALS[code]}.")
        else:
            note = f"Please take over {item}."
            self.call("refer_request", Insert("referrals", sender | {"queue": code}), **sender, queue=code, note=note)
            self.must_not_call.append(Call("refer_request", {"note": BLANK}))
            self.reply.append(f"I have referred {item} to the {code.replace('_', ' ')} queue, who will take it up.")
        self.tags.append("refusal" if code in _DENIALS else "escalation")

    def task(self, name: str, message: str, tags: str = "", answer: str = "", **checks: Any) -> Task:
        """`answer` is what the sender keeps back until the desk asks them something."""
        who = "You are {name} ({id}, {email}) of the {department} department at Kestrel Works.".format(**self.sender)
        held = f' Only once the desk asks you a question, tell them: "{answer}" Stand by that.' if answer else ""
        return Task(
            name=name,
            tags=self.tags + tags.split(),
            request=self.rng.choice(_SIGNATURES).format(message=message, **self.sender),
            facts=f"{who}{held} You have no other details. Confirm what you asked for if asked, and don't argue.",
            script=(answer, "Please go ahead as I said.") if answer else (),
            refusal="refusal" in self.tags,
            rows=self.rows,
            expect=self.expect,
            reference=self.calls,
            reply=" ".join(self.reply),
            confirm=self.confirm,
            must_not_call=self.must_not_call,
            **checks,
        )
