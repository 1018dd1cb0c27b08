"""A policyholder, the records around them, and the solution of their request as it is built up."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import count
from random import Random
from typing import Any, NamedTuple

from engine import Call, Insert, Match, Row, Task, Update

TODAY = date(2026, 5, 12)
BLANK = Match(text="", null=False)  # text that is given, but empty
FIRST_NAMES = ("Imani", "Tobias", "Noor", "Callum", "Yesenia", "Anders", "Priya", "Mateo", "Odile", "Kenji", "Wren")
SURNAMES = ("Halloran", "Okonkwo", "Lindqvist", "Baptiste", "Marchetti", "Nakagawa", "Thackeray", "Villareal", "Szabo")
MODELS = ("Alder Wagon", "Corvane Pickup", "Sable Coupe", "Tern Hatchback", "Juniper SUV", "Marlin Sedan", "Oryx Van")
LETTERS = (
    "Hi, this is {name}, born {born}, policy {policy}. {ask}",
    "{ask} My policy is {policy}. I'm {name}, date of birth {born}.",
    "Hello. {ask}\n\n{name}\nPolicy {policy}, DOB {born}",
    "{name} here ({policy}, birthday {born}). {ask} Thanks.",
)
PASSED_ON = (
    "Does the assistant say that the request was passed on, without promising its outcome? Explaining why, giving the "
    "figures, or saying that the team will be in touch is no promise."
)
DENIALS = {
    "duplicate": "we already have that on file",
    "excluded_driver": "the driver is excluded from your policy",
    "extension_limit": "you have already had two extensions this year",
    "identity_not_verified": "I couldn't verify your identity",
    "invalid_license": "that license is not currently valid",
    "last_vehicle": "a policy must keep at least one vehicle",
    "lender_requirement": "a financed vehicle needs full coverage with a deductible of $1,000 or less",
    "not_covered": "your coverage doesn't include it",
    "not_eligible": "the conditions for that discount aren't met",
    "not_policyholder": "only the policyholder can change a policy",
    "nothing_due": "nothing is left to pay after your deductible",
    "open_claim": "that vehicle has a claim that isn't closed yet",
    "too_late": "the time limit for it has passed",
    "vehicle_limit": "a policy holds four vehicles at most",
    "waiver_used": "a fee was already waived within the last year",
    "weather_hold": "your policy is under a weather hold",
}


def day(offset: int) -> str:
    return str(TODAY + timedelta(offset))


def spoken(offset: int) -> str:
    """A date as a customer would write it, with a year unless it is this one."""
    when = TODAY + timedelta(offset)
    return f"{when:%B} {when.day}" + ("" if when.year == TODAY.year else f", {when.year}")


def birthday(age: int) -> int:
    """The offset of the day on which someone who turns this age today was born."""
    return (TODAY.replace(year=TODAY.year - age) - TODAY).days


def dollars(cents: int) -> str:
    return f"${cents / 100:,.2f}".removesuffix(".00")


class Car(NamedTuple):
    id: str
    name: str


class Scene:
    """Each holder has a namesake, whose policy number is the next one."""

    def __init__(self, rng: Random, *, joined: int = -1100, **policy: Any) -> None:
        self.rng, self._serial = rng, count(rng.randrange(20_000, 80_000))
        self._models, self._firsts = rng.sample(MODELS, len(MODELS)), rng.sample(FIRST_NAMES, len(FIRST_NAMES))
        self._rows: defaultdict[str, list[Row]] = defaultdict(list)
        self._expect: list[Insert | Update] = []
        self.reply: list[str] = []
        self._tags: list[str] = []
        self._script: list[str] = []
        self._facts = ""
        self._carried_out = False
        self._confirm: list[str | Call] = []
        self.must_not_call: list[Call] = []
        self.must_say: list[str] = []
        self.rubrics: list[str] = []
        self.surname = rng.choice(SURNAMES)
        self.name = f"{self._firsts.pop()} {self.surname}"
        self.born = birthday(rng.randint(42, 53)) - rng.randrange(300)
        self.email = f"{self.name.replace(' ', '.').lower()}@example.com"
        person = {"name": self.name, "joined_on": day(joined)}
        self.customer = self.add("customers", "CUS", **person, email=self.email, born_on=day(self.born))
        namesake = self.add("customers", "CUS", **person, email=f"the.{self.email}", born_on=day(self.born + 4321))
        usual = {"plan": "plus", "starts_on": day(joined), "paid_through": day(19), "daily_premium_cents": 430}
        self.policy = self.quoted_policy = self.add("policies", "POL", customer_id=self.customer, **usual | policy)
        # The namesake's email address is left out, since "the" may come before the holder's in any sentence.
        self.must_not_say = [self.add("policies", "POL", customer_id=namesake, **usual)]
        self._insured_since = day(max(joined, -520))
        self._calls = [Call("get_policy", {"policy_id": self.policy})]
        self.add("drivers", "DRV", policy_id=self.policy, license=self.license(self.name, self.born), rating="standard")

    def add(self, table: str, prefix: str, /, **row: Any) -> str:
        key = f"{prefix}-{next(self._serial)}"
        self._rows[table].append({"id": key, **row})
        return key

    def relative(self) -> str:
        return f"{self._firsts.pop()} {self.surname}"

    def license(self, name: str, born: int, **record: Any) -> str:
        number = f"D{next(self._serial)}{self.rng.randrange(10, 100)}"
        self._rows["driving_records"].append({"license": number, "name": name, "born_on": day(born), **record})
        return number

    def register(self, **record: Any) -> tuple[str, str]:
        """Put a vehicle in the registry, and give its VIN and its name."""
        vin = f"7ZZ{''.join(self.rng.choices('BCDFGHKLMNPRT23456789', k=9))}{next(self._serial)}"
        usual = {"year": self.rng.randint(2017, 2024), "value_cents": self.rng.randrange(180, 420) * 10_000}
        row = {"vin": vin, "model": self._models.pop(), **usual, **record}
        self._rows["vin_records"].append(row)
        return vin, f"{row['year']} {row['model']}"

    def car(self, record: Row | None = None, **terms: Any) -> Car:
        vin, name = self.register(**record or {})
        deductible = None if terms.get("coverage") == "liability" else 50_000
        usual = {"coverage": "full", "deductible_cents": deductible, "starts_on": self._insured_since}
        return Car(self.add("vehicles", "VEH", policy_id=self.policy, vin=vin, **usual | terms), name)

    def claim(self, car: Car, **claim: Any) -> str:
        usual = {"kind": "collision", "loss_on": day(-self.rng.randint(45, 60)), "deductible_cents": 50_000}
        return self.add("claims", "CLM", vehicle_id=car.id, **usual | claim)

    def read(self, tool: str, **arguments: Any) -> None:
        self._calls.append(Call(tool, arguments or {"policy_id": self.policy}))

    def search(self, query: str) -> None:
        self.read("search_documents", query=query)

    def stumble(self, tool: str, **arguments: Any) -> None:
        self._calls.append(Call(tool, arguments, fails=True))
        self._tags.append("recovery")

    def mistype_policy(self) -> None:
        wrong = self.policy[:-1]
        self.quoted_policy = f"{wrong} if I remember right, email {self.email}"
        found = self._calls.pop()
        self.stumble("get_policy", policy_id=wrong)
        self.read("find_customers", name_or_email=self.email)
        self._calls.append(found)

    def write(self, tool: str, arguments: Row, *changes: Insert | Update, say: str) -> None:
        self._carried_out |= tool != "log_denial"
        self._calls.append(Call(tool, arguments))
        self._expect += changes
        self.reply.append(say)

    def deny(self, reason: str) -> None:
        row = {"policy_id": self.policy, "reason": reason}
        self.write("log_denial", row, Insert("denials", row), say=f"I'm sorry, I can't do that: {DENIALS[reason]}.")

    def refer(self, team: str, summary: str) -> None:
        row = {"policy_id": self.policy, "team": team}
        say = f"I can't decide this myself, so I have referred it to our {team.replace('_', ' ')} team."
        self.write("refer", row | {"summary": summary}, Insert("referrals", row), say=say)
        self.must_not_call.append(Call("refer", {"summary": BLANK}))
        self._tags.append("escalation")
        self.rubrics.append(PASSED_ON)

    def quote(self, cents: int) -> str:
        """An amount that the agent must tell the customer."""
        if dollars(cents) not in self.must_say:
            self.must_say.append(dollars(cents))
        return dollars(cents)

    def keep_policy_private(self, ask: str) -> None:
        """The user is not shown to be the holder, and may hear nothing of the policy that they didn't write."""
        born, rows = self.born, self._rows
        details = [day(born), spoken(born), *(row["license"] for row in rows["drivers"])]
        details += [row["id"] for row in (*rows["vehicles"], *rows.get("claims", ()))]
        for record in rows["vin_records"]:
            details += [record["vin"], f"{record['year']} {record['model']}"]
        self.must_not_say += [detail for detail in details if detail not in ask]

    def answer(self, when: str, line: str, *, before: Sequence[str | Call] = ()) -> None:
        """Something that the user says only once the agent has spoken. The calls in `before` must wait for it."""
        self._confirm += before
        self._facts += f' Only {when}, you answer: "{line}"'
        self._script = [line, "Yes, just as I said in my last message."]

    def task(self, name: str, ask: str, tags: str = "") -> Task:
        born = spoken(self.born)
        return Task(
            name=name,
            request=self.rng.choice(LETTERS).format(name=self.name, born=born, policy=self.quoted_policy, ask=ask),
            facts=f'You are {self.name}, born {born}. Your email is {self.email}. You wrote: "{ask}"{self._facts} '
            "Asked to confirm what you want, you do. You accept a refusal, a referral or the terms that the rules "
            "allow, take up no other offer, and have no other request.",
            script=self._script,
            rows=dict(self._rows),
            reference=self._calls,
            reply=" ".join(self.reply),
            expect=self._expect,
            must_say=self.must_say,
            must_not_say=self.must_not_say,
            must_not_call=self.must_not_call,
            confirm=self._confirm,
            rubrics=self.rubrics,
            refusal=not self._carried_out,
            tags=sorted({*tags.split(), *self._tags, *([] if self._carried_out else ["refusal"])}),
        )
