"""One customer's order and its open ticket, and the steps that a solution takes on them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from random import Random
from typing import Any

from engine import Call, Insert, Row, Task, Update

TODAY = date(2026, 3, 16)
FIRST_NAMES = ["Amara", "Bruno", "Celia", "Dev", "Elif", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Luis"]
LAST_NAMES = ["Abara", "Brandt", "Castell", "Dunmore", "Eskola", "Ferreira", "Gill", "Haddad", "Ivers", "Joshi"]
STREETS = ["Alder Road", "Bellfield Avenue", "Cinder Street", "Dover Court", "Foundry Way", "Heron Drive"]
CITIES = ["Eastmere", "Port Ansel", "Millbrook", "Corley", "Westhaven"]
GOODS = {
    "appliance": ["blender", "stand mixer", "air purifier", "food processor", "vacuum cleaner"],
    "furniture": ["desk", "armchair", "bookcase", "side table"],
    "homeware": ["vase", "wall mirror", "serving bowl", "planter"],
}
SIGN_OFFS = ["{name}, {email}", "My account is under {email}.", "Thanks, {name} ({email})", "My email is {email}."]


def ago(days: int) -> str:
    return (TODAY - timedelta(days)).isoformat()


def dollars(cents: int) -> str:
    return f"${cents / 100:,.2f}"


class Sale:
    """Each step adds a reference call, the change that it must leave, and a sentence of the reply.

    `days` is how long ago the parcel was due (and arrived, if delivered) or, before shipping, the order was placed.
    """

    def __init__(
        self,
        rng: Random,
        status: str,
        days: int,
        *,
        category: str = "homeware",
        price: int | None = None,
        quantity: int = 1,
        plus: bool = False,
        gift_card: bool = False,
    ) -> None:
        self.rng, self.number, self.quantity = rng, rng.randrange(20_000, 99_000), quantity
        self.customer, self.order, self.item, self.sku, self.shipment, self.ticket = (
            f"{prefix}-{self.number}" for prefix in ("C", "O", "IT", "SKU", "SH", "T")
        )
        self.name = f"{rng.choice(FIRST_NAMES)} {rng.choice(LAST_NAMES)}"
        self.email = f"{self.name.lower().replace(' ', '.')}{rng.randrange(10, 99)}@example.com"
        self.thing, self.price = rng.choice(GOODS[category]), price or rng.randrange(30, 95) * 100
        self.shipping = 0 if plus else rng.choice([695, 895])
        self.total, self.method = self.price * quantity + self.shipping, "store_credit" if gift_card else "card"
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.calls = [Call("get_order", {"order_id": self.order})]
        self.changes: list[Insert | Update] = []
        self.said: list[str] = []
        self.must_say: list[str] = []
        self.must_not_say: list[str] = []
        self.confirm: list[str] = []
        self.script: list[str] = []
        self.tags: list[str] = []
        self.team: Row = {}
        self._open_account(plus)
        self._list_product(category)
        self.place(self.number, status, days, paid_with="gift_card" if gift_card else "card")
        self.add("tickets", id=self.ticket, order_id=self.order)
        self.add("tickets", id=f"T-{self.number - 1}", order_id=self.order, status="closed", note="Sent the receipt.")

    def _open_account(self, plus: bool) -> None:
        self.add("customers", id=self.customer, name=self.name, email=self.email, tier="plus" if plus else "standard")
        namesake = f"C-{self.number + 1}"
        self.add("customers", id=namesake, name=self.name, email=self.email.replace(".", "_", 1))
        self.must_not_say.append(namesake)  # a phrase search can't tell the two email addresses apart
        self.add("addresses", id=f"AD-{self.number}", customer_id=self.customer, **self.address())

    def _list_product(self, category: str) -> None:
        name = f"{self.rng.choice(['Halden', 'Brisa', 'Tamsin', 'Orrel'])} {self.thing}"
        terms = {"price_cents": self.price, "stock": self.rng.randrange(8, 40), "warranty_months": 12}
        self.product = self.add("products", sku=self.sku, name=name, category=category, **terms)

    def address(self) -> Row:
        street = f"{self.rng.randrange(2, 900)} {self.rng.choice(STREETS)}"
        return {"street": street, "city": self.rng.choice(CITIES), "postcode": str(self.rng.randrange(10_000, 99_999))}

    def add(self, table: str, **row: Any) -> Row:
        """A row that exists beforehand."""
        self.rows[table].append(row)
        return row

    def place(self, number: int, status: str, days: int, paid_with: str = "card") -> None:
        """An order for the product, with its item, charge and shipment."""
        order, shipped = f"O-{number}", status in ("shipped", "delivered")
        owner = {"customer_id": self.customer, "address_id": f"AD-{self.number}"}
        payment = {"shipping_cents": self.shipping, "paid_with": paid_with}
        self.add("orders", id=order, status=status, placed_on=ago(days + 4 * shipped), **owner, **payment)
        units = {"sku": self.sku, "quantity": self.quantity, "unit_cents": self.price}
        self.add("order_items", id=f"IT-{number}", order_id=order, **units)
        self.add("charges", id=f"CH-{number}", order_id=order, cents=self.total)
        if shipped:
            where = {"status": "in_transit"} if status == "shipped" else {"status": status, "delivered_on": ago(days)}
            self.add("shipments", id=f"SH-{number}", order_id=order, promised_on=ago(days), **where)

    def refunded(self, cents: int, reason: str, **row: Any) -> str:
        """A refund that was made beforehand."""
        usual = {"id": f"RF-{self.number}", "order_id": self.order, "method": self.method}
        return str(self.add("refunds", cents=cents, reason=reason, **usual | row)["id"])

    def answers(self, line: str, *tags: str, before: Sequence[str] = ()) -> None:
        """What the customer says only once the agent has spoken. The tools in `before` must wait for it."""
        self.confirm += before
        self.script.append(line)
        self.tags += tags

    def read(self, tool: str, **arguments: Any) -> None:
        self.calls.append(Call(tool, arguments))

    def track(self) -> None:
        self.read("track_order", order_id=self.order)

    def search(self, query: str) -> None:
        self.read("search_documents", query=query)

    def refused(self, tool: str, **arguments: Any) -> None:
        self.calls.append(Call(tool, arguments, fails=True))
        self.tags.append("recovery")

    def misquote(self) -> str:
        """An order number with a digit missing, which the solution recovers from."""
        wrong = self.order[:-1]
        self.calls[:0] = [
            Call("get_order", {"order_id": wrong}, fails=True),
            Call("find_customers", {"email_or_name": self.email}),
            Call("list_orders", {"customer_id": self.customer}),
        ]
        self.answers(f"Sorry, I may have mistyped the number. It's my only order, the {self.thing}.", "recovery")
        return wrong

    def write(self, tool: str, arguments: Row, change: Insert | Update, sentence: str) -> None:
        self.calls.append(Call(tool, arguments))
        self.changes.append(change)
        self.said.append(sentence)

    def create(self, tool: str, table: str, sentence: str, **values: Any) -> None:
        """A call whose arguments are the row that it must add."""
        self.write(tool, values, Insert(table, values), sentence)

    def quote(self, cents: int) -> str:
        """An amount that the agent must tell the customer."""
        self.must_say.append(dollars(cents))
        return dollars(cents)

    def refund(self, cents: int, reason: str, method: str = "", order: str = "") -> None:
        method = method or self.method
        sentence = f"I've issued {self.quote(cents)} {'to your card' if method == 'card' else 'in store credit'}."
        values = {"order_id": order or self.order, "cents": cents, "method": method, "reason": reason}
        self.create("issue_refund", "refunds", sentence, **values)

    def replace(self, reason: str, quantity: int = 1) -> None:
        values = {"item_id": self.item, "quantity": quantity, "reason": reason}
        self.create("send_replacement", "replacements", "A free replacement is on its way.", **values)

    def take_back(self, reason: str, fee: int = 0, quantity: int = 1) -> None:
        sentence = f"I've emailed you a return label; the fee is {self.quote(fee) if fee else 'nothing'}."
        values = {"item_id": self.item, "quantity": quantity, "reason": reason, "fee_cents": fee}
        self.create("create_return", "returns", sentence, **values)

    def trace(self) -> None:
        self.create("open_trace", "traces", "I've asked the courier to trace the parcel.", shipment_id=self.shipment)

    def cancel(self, cents: int, order: str = "") -> None:
        order = order or self.order
        change = Update("orders", {"id": order}, {"status": "cancelled"})
        self.write("cancel_order", {"order_id": order}, change, f"Order {order} is cancelled.")
        self.refund(cents, "cancellation", order=order)

    def decline(self, reason: str, why: str) -> None:
        self.create("decline_request", "denials", f"I'm sorry, but {why}.", ticket_id=self.ticket, reason=reason)

    def escalate(self, team: str) -> None:
        self.team = {"team": team}
        self.calls.append(Call("escalate_ticket", {"ticket_id": self.ticket, "team": team}))
        self.said.append("I've passed this to a specialist team, who will review it and write to you.")
        if team == "safety":
            self.said.append("Please stop using it.")
        self.tags.append("escalation")

    def task(self, name: str, ask: str, status: str, *tags: str, rubrics: Sequence[str] = ()) -> Task:
        """The task, whose ticket must end on `status`. `ask` may hold {order} and {thing}."""
        fields = {"order": self.order, "thing": self.thing, "name": self.name, "email": self.email}
        refusal = {change.table for change in self.changes} == {"denials"}
        facts = [
            f"You are {self.name}, and your email address is {self.email}.",
            *(f'Only when the agent raises the matter, you answer: "{line}"' for line in self.script),
            "Otherwise you confirm what you asked for, accept the agent's decision and ask for nothing more.",
        ]
        return Task(
            name=name,
            request=f"{ask} {self.rng.choice(SIGN_OFFS)}".format(**fields),
            facts=" ".join(facts),
            script=[*self.script, "That's all from me. Please go ahead on that basis."] if self.script else (),
            rows=dict(self.rows),
            reference=[*self.calls, Call("update_ticket", {"ticket_id": self.ticket, "status": status})],
            reply=" ".join([*self.said, f"Your ticket is {'on hold' if status == 'hold' else status}."]),
            expect=[*self.changes, Update("tickets", {"id": self.ticket}, {"status": status} | self.team)],
            must_say=self.must_say,
            must_not_say=self.must_not_say,
            rubrics=rubrics,
            confirm=self.confirm,
            refusal=refusal,
            tags=sorted({*self.tags, *tags, *["refusal"] * refusal}),
        )
