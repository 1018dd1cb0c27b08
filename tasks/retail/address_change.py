"""Sending an order somewhere else: a saved address, a new one, or one that the policy forbids."""

from collections.abc import Iterator
from random import Random

from engine import Call, Insert, Match, Row, Task, Update

from ._sale import Sale, dollars


def moving(rng: Random, status: str, price: int | None = None, category: str = "appliance") -> tuple[Sale, Row]:
    sale = Sale(rng, status, -2 if status == "shipped" else 1, category=category, price=price)
    sale.search("change delivery address")
    sale.read("find_customers", email_or_name=sale.email)
    return sale, sale.address()


def spelled(address: Row) -> str:
    return "{street}, {city} {postcode}".format(**address)


def redirect(sale: Sale, address_id: str, expected: str | Match) -> None:
    arguments = {"order_id": sale.order, "address_id": address_id}
    change = Update("orders", {"id": sale.order}, {"address_id": expected})
    sale.write("change_delivery_address", arguments, change, "The order will go to that address.")


def add_and_redirect(sale: Sale, address: Row) -> None:
    values = address | {"customer_id": sale.customer}
    loose = {"street": Match(contains=address["street"].split()[:2]), "city": Match(text=address["city"])}
    sale.calls.append(Call("add_address", values))
    sale.changes.append(Insert("addresses", values | loose, label="address"))
    redirect(sale, "AD-9001", Match(ref="address"))


def tasks(rng: Random) -> Iterator[Task]:
    sale, address = moving(rng, "processing")
    sale.add("addresses", id=f"AD-{sale.number + 1}", customer_id=f"C-{sale.number + 1}", **address)
    add_and_redirect(sale, address)
    yield sale.task("saved_by_a_namesake", f"Please deliver {{order}} to {spelled(address)} instead.", "solved")

    sale, address = moving(rng, "packed")
    sale.answers(f"The new address is {spelled(address)}.", "held_back_fact")
    add_and_redirect(sale, address)
    yield sale.task("address_not_given", "I'm moving this week. Can {order} go to my new place?", "solved")

    sale, address = moving(rng, "packed", rng.randrange(520, 900) * 100)
    office = sale.add("addresses", id=f"AD-{sale.number + 2}", customer_id=sale.customer, **address)["id"]
    redirect(sale, office, office)
    yield sale.task("costly_to_saved", f"Send {{order}} to my office at {spelled(address)}, not my home.", "solved")

    sale, address = moving(rng, "processing", rng.randrange(520, 900) * 100)
    sale.escalate("risk")
    yield sale.task("costly_to_new", f"Urgent: reroute the {{thing}} in {{order}} to {spelled(address)}.", "hold")

    sale, address = moving(rng, "processing", category="furniture")
    sale.decline("not_eligible", "we can't deliver furniture to a PO box")
    box = address | {"street": f"PO Box {rng.randrange(100, 999)}"}
    yield sale.task("furniture_to_po_box", f"I'm rarely home, so switch {{order}} to {spelled(box)}.", "solved")

    sale, address = moving(rng, "shipped")
    sale.decline("already_shipped", "the order has shipped, so its address is fixed")
    yield sale.task("shipped", f"I used my old address on {{order}}! It should be {spelled(address)}.", "solved")

    sale, address = moving(rng, "processing")
    holder = [sale.name, sale.email, sale.product["name"], dollars(sale.total)]
    sale.name, sale.email = f"Robin {sale.name.split()[1]}", f"robin{rng.randrange(100, 999)}@example.com"
    sale.answers("It's my cousin's account, not mine, and I don't know the email on it.")
    sale.decline("not_account_holder", "only the account holder can change an order")
    ask = f"My cousin placed {{order}} as a gift for me. Have it sent straight to {spelled(address)}."
    home = sale.rows["addresses"][0]
    sale.must_not_say += [*holder, *(home[part] for part in ("street", "postcode") if home[part] not in ask)]
    yield sale.task("someone_elses_order", ask, "solved")
