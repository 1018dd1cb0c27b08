"""One task's corner of the firm: a client, its engagement and team, and the steps that answer a request."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import Any

from engine import Call, Delete, Insert, Match, Row, Task, Update

TODAY = date(2026, 3, 18)
BLANK = Match(text="", null=False)  # text that is given, but empty
_GIVEN = ("Amara", "Bruno", "Chiara", "Devi", "Emeka", "Freya", "Goran", "Hana", "Idris", "Joana", "Kenji", "Leila")
_FAMILY = ("Abara", "Bellini", "Castell", "Dunmore", "Eklund", "Farouk", "Grewal", "Haddad", "Iwata", "Jansen", "Kovac")
_BRANDS = ("Alderby", "Brightfen", "Corvane", "Dunlin", "Eastmere", "Fernhollow", "Greyling", "Halcott", "Ivesford")
_TRADES = ("Foods", "Logistics", "Energy", "Health", "Transit", "Water", "Textiles")
PROJECTS = ("Cost review", "Data strategy", "Supplier audit", "Market entry", "Operating model", "Growth plan")
_OPENINGS = (
    "Hi, this is {name} ({id}). {ask}",
    "{ask}\n\nThanks,\n{name}\n{email}",
    "{name} here, employee {id}. {ask}",
    "Morning! {ask} I'm {name}, {email}.",
    "Hello ops. {ask}\n- {name}, {id}",
)
_TEAMS = ("engagement_partner", "finance", "pricing", "resourcing", "risk")
_REASONS = {
    "not_authorised": "you don't have the authority for it",
    "not_assigned": "you weren't assigned to that engagement on that day",
    "daily_limit": "it would take that day past 12 hours",
    "too_late": "the time allowed for it has run out",
    "no_receipt": "a claim over $25 needs a receipt",
    "self_approval": "nobody may review their own expense",
    "over_capacity": "it would staff them above 100 percent",
    "no_clearance": "this client needs a security clearance for the whole assignment",
    "credit_hold": "the client is on credit hold",
    "above_rate_card": "we never bill above the rate card",
    "nothing_to_bill": "no time or expense has been approved for billing",
    "conflict": "a conflict check stands in the way",
    "open_items": "the engagement has work that must be reviewed or billed first",
}


def day(offset: int) -> str:
    return str(TODAY + timedelta(offset))


def spoken(offset: int) -> str:
    when = TODAY + timedelta(offset)
    return f"{when:%B} {when.day}" + (f", {when.year}" if when.year != TODAY.year else "")


def dollars(cents: int) -> str:
    return f"${cents / 100:,.2f}".removesuffix(".00")


class Firm:
    """`role` is who writes in: the engagement's partner, manager or consultant, or an outsider of manager grade."""

    def __init__(self, rng: Random, role: str, topic: str, **client: Any) -> None:
        self.rng = rng
        self.rows: dict[str, list[Row]] = {}
        self._numbers = iter(rng.sample(range(1000, 9000), 60))
        self._given, self._brands = iter(rng.sample(_GIVEN, 6)), iter(rng.sample(_BRANDS, 5))
        self.team = {grade: self.person(grade) for grade in ("partner", "manager", "consultant")}
        self.me = self.team.get(role) or self.person("manager")
        self.consultant = self.team["consultant"]
        self.person("analyst", name=self.consultant["name"], status="left")
        self.client = self.add("clients", "CLI", name=self.company(), **client)
        self.job = self.engagement(self.client)
        self.old_job = self.engagement(
            self.client, name=f"{self.job['name']} pilot", status="closed", ends_on=day(-200)
        )
        self._calls = [Call("search_documents", {"query": topic}), Call("find_employees", {"query": self.me["email"]})]
        self._expect: list[Insert | Update | Delete] = []
        self._said: list[str] = []
        self._tags: list[str] = []
        self._must_not_call: list[Call] = []
        self.confirm: list[str] = []  # the tools that must wait for the requester's answer

    def add(self, table: str, prefix: str, **values: Any) -> Row:
        """The row stays live: changing it changes the task's rows."""
        row = {"id": f"{prefix}-{next(self._numbers)}", **values}
        self.rows.setdefault(table, []).append(row)
        return row

    def company(self) -> str:
        return f"{next(self._brands)} {self.rng.choice(_TRADES)}"

    def person(self, grade: str, name: str = "", **values: Any) -> Row:
        name = name or f"{next(self._given)} {self.rng.choice(_FAMILY)}"
        # The number tells namesakes apart, and keeps requests that are signed by email unique.
        email = f"{name.lower().replace(' ', '.')}{next(self._numbers)}@example.com"
        return self.add("employees", "EMP", name=name, email=email, grade=grade, **values)

    def engagement(self, client: Row | None = None, **values: Any) -> Row:
        usual = {
            "client_id": (client or self.add("clients", "CLI", name=self.company()))["id"],
            "name": self.rng.choice(PROJECTS),
            "partner_id": self.team["partner"]["id"],
            "manager_id": self.team["manager"]["id"],
            "budget_cents": self.rng.randrange(150, 400) * 100_000,
            "ends_on": day(self.rng.randrange(120, 160)),
        }
        return self.add("engagements", "ENG", **usual | values)

    def assign(self, job: Row, percent: int, first: int, last: int) -> Row:
        terms = {"percent": percent, "starts_on": day(first), "ends_on": day(last)}
        return self.add("assignments", "ASG", employee_id=self.consultant["id"], engagement_id=job["id"], **terms)

    def time(self, offset: int, hours: float, status: str, **values: Any) -> Row:
        usual = {"employee_id": self.consultant["id"], "engagement_id": self.job["id"], "worked_on": day(offset)}
        return self.add("time_entries", "TIM", **usual | values, hours=hours, status=status)

    def expense(self, offset: int, cents: int, status: str, **values: Any) -> Row:
        usual = {"employee_id": self.consultant["id"], "engagement_id": self.job["id"], "category": "flight"}
        return self.add("expenses", "EXP", **usual | values, spent_on=day(offset), cents=cents, status=status)

    def invoice(self, age: int, cents: int, status: str = "unpaid") -> Row:
        dates = {"issued_on": day(-age), "due_on": day(30 - age)}
        return self.add("invoices", "INV", engagement_id=self.job["id"], cents=cents, status=status, **dates)

    def look(self, tool: str, **arguments: Any) -> None:
        self._calls.append(Call(tool, arguments))

    def look_up_job(self, *, billing: bool = False) -> None:
        self.look("find_engagements", query=self.client["name"])
        if billing:
            self.look("get_billing", engagement_id=self.job["id"])

    def stumble(self, tool: str, arguments: Row) -> None:
        self._calls.append(Call(tool, arguments, fails=True))

    def do(self, tool: str, arguments: Row, said: str, *changes: Insert | Update | Delete) -> None:
        self._calls.append(Call(tool, arguments))
        self._expect += changes
        self._said.append(said)

    def stop(self, outcome: str, what: str) -> None:
        """Escalate to the team, or decline for the reason, that `outcome` names."""
        if outcome in _TEAMS:
            tool, table, tag, values = "escalate_request", "escalations", "escalation", {"team": outcome}
            said = f"I escalated {what} to the {outcome.replace('_', ' ')} queue. Nothing changes until they decide."
            self._must_not_call.append(Call(tool, {"note": BLANK}))
        else:
            tool, table, tag, values = "decline_request", "declines", "refusal", {"reason": outcome}
            said = f"I had to decline {what}: {_REASONS[outcome]}."
        values["requester_id"] = self.me["id"]
        self.do(tool, values | {"note": f"About {what}."}, said, Insert(table, values))
        self._tags.append(tag)

    def task(
        self, name: str, ask: str, tags: str, later: str = "", rubric: str = "", must_say: Sequence[str] = ()
    ) -> Task:
        """`later` is what the requester says once the agent has asked them something."""
        facts = f"You are {self.me['name']} ({self.me['id']}, {self.me['email']}), an employee of Marlow & Finch. "
        if later:
            facts += f'When the desk first asks you anything, and not before, answer: "{later}" '
        facts += "You know nothing beyond what you have said. Say yes if asked to confirm, and accept a refusal."
        return Task(
            name=name,
            request=self.rng.choice(_OPENINGS).format(ask=ask, **self.me),
            facts=facts,
            script=[later, "Yes, go ahead."] if later else [],
            rows=self.rows,
            reference=self._calls,
            reply=" ".join(self._said),
            expect=self._expect,
            rubrics=[rubric] if rubric else [],
            refusal="refusal" in self._tags,
            tags=[*self._tags, *tags.split()],
            must_say=must_say,
            must_not_call=self._must_not_call,
            confirm=self.confirm,
        )
