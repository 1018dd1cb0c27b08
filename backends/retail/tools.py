"""The support desk of an online shop."""

from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

Positive = Annotated[int, Meta(gt=0)]
RefundReason = Literal[
    "cancellation", "damaged", "delay", "duplicate_charge", "lost", "price_adjustment", "promotion", "return", "swap",
    "warranty",
]  # fmt: skip
DenialReason = Literal[
    "already_compensated", "already_shipped", "not_account_holder", "not_eligible", "outside_window", "too_early"
]


@tool
def find_customers(db: Database, email_or_name: str) -> list[Row]:
    """Find accounts by email address or full name, each with its saved addresses."""
    found = db.query("select * from customers where lower(?) in (lower(email), lower(name))", email_or_name.strip())
    return [customer | {"addresses": db.find("addresses", customer_id=customer["id"])} for customer in found]


@tool
def list_orders(db: Database, customer_id: str) -> list[Row]:
    """List a customer's orders, each with its items, refunds and replacements."""
    return [
        order | {"items": _items(db, order["id"]), "refunds": db.find("refunds", order_id=order["id"])}
        for order in db.find("orders", customer_id=customer_id)
    ]


@tool
def get_order(db: Database, order_id: str) -> Row:
    """Look up an order with its customer, charges, refunds, tickets and items, and their returns and replacements."""
    order = db.get("orders", order_id)
    related = {table: db.find(table, order_id=order_id) for table in ("charges", "refunds", "tickets")}
    return order | {"customer": db.get("customers", order["customer_id"]), "items": _items(db, order_id)} | related


@tool
def track_order(db: Database, order_id: str) -> list[Row]:
    """List an order's shipments, with their promised and delivery dates and any courier traces."""
    shipments = db.find("shipments", order_id=order_id)
    return [shipment | {"traces": db.find("traces", shipment_id=shipment["id"])} for shipment in shipments]


@tool
def search_products(db: Database, query: str) -> list[Row]:
    """Find products whose SKU or name contains every word of the query, with today's price, stock and warranty."""
    words, products = query.lower().split(), db.find("products")
    return [row for row in products if all(word in f"{row['sku']} {row['name']}".lower() for word in words)]


@tool
def find_promotion(db: Database, code: str) -> list[Row]:
    """Look up the terms of a promo code."""
    return db.find("promotions", code=code.strip().upper())


@tool(irreversible=True)
def cancel_order(db: Database, order_id: str) -> Row:
    """Cancel an order that hasn't shipped. This refunds nothing."""
    _unshipped(db, order_id)
    return db.update("orders", order_id, status="cancelled")


@tool(writes=True)
def add_address(db: Database, customer_id: str, street: str, city: str, postcode: str) -> Row:
    """Save a new address to a customer's account."""
    db.get("customers", customer_id)
    return db.insert("addresses", customer_id=customer_id, street=street, city=city, postcode=postcode)


@tool(writes=True)
def change_delivery_address(db: Database, order_id: str, address_id: str) -> Row:
    """Send an order that hasn't shipped to another of the customer's saved addresses."""
    if _unshipped(db, order_id)["customer_id"] != db.get("addresses", address_id)["customer_id"]:
        raise ToolError("That address belongs to another account.")
    return db.update("orders", order_id, address_id=address_id)


@tool(writes=True)
def swap_item(db: Database, item_id: str, sku: str) -> Row:
    """Change every unit of an unshipped order item to another product, at today's price. This moves no money."""
    item = db.get("order_items", item_id)
    _unshipped(db, item["order_id"])
    return db.update("order_items", item_id, sku=sku, unit_cents=_in_stock(db, sku, item["quantity"])["price_cents"])


@tool(irreversible=True)
def charge_order(db: Database, order_id: str, cents: Positive) -> Row:
    """Take a further payment for an order that hasn't shipped."""
    _unshipped(db, order_id)
    return db.insert("charges", order_id=order_id, cents=cents)


@tool(irreversible=True)
def issue_refund(
    db: Database, order_id: str, cents: Positive, method: Literal["card", "store_credit"], reason: RefundReason
) -> Row:
    """Give money back on an order, to the card that paid for it or as store credit."""
    db.get("orders", order_id)
    captured = sum(charge["cents"] for charge in db.find("charges", order_id=order_id, status="captured"))
    refunded = sum(refund["cents"] for refund in db.find("refunds", order_id=order_id, method="card"))
    if method == "card" and cents > captured - refunded:
        raise ToolError(f"Only {captured - refunded} cents are left to refund to the card.")
    return db.insert("refunds", order_id=order_id, cents=cents, method=method, reason=reason)


@tool(writes=True)
def open_trace(db: Database, shipment_id: str) -> Row:
    """Ask the courier to investigate a shipment."""
    db.get("shipments", shipment_id)
    return db.insert("traces", shipment_id=shipment_id)


@tool(irreversible=True)
def send_replacement(
    db: Database, item_id: str, quantity: Positive, reason: Literal["damaged", "lost", "warranty"]
) -> Row:
    """Ship new units of an order item free of charge, if they are in stock."""
    _in_stock(db, _shipped_item(db, item_id, quantity)["sku"], quantity)
    return db.insert("replacements", item_id=item_id, quantity=quantity, reason=reason)


@tool(writes=True)
def create_return(
    db: Database,
    item_id: str,
    quantity: Positive,
    reason: Literal["damaged", "unwanted", "warranty"],
    fee_cents: Annotated[int, Meta(ge=0)],
) -> Row:
    """Authorize a return or repair, and email the customer a label.

    Args:
        fee_cents: The total to take off the eventual refund.
    """
    _shipped_item(db, item_id, quantity)
    return db.insert("returns", item_id=item_id, quantity=quantity, reason=reason, fee_cents=fee_cents)


@tool(writes=True)
def close_return(db: Database, return_id: str) -> Row:
    """Mark a return that the warehouse has received as settled. This refunds nothing."""
    if (status := db.get("returns", return_id)["status"]) != "received":
        raise ToolError(f"This return is {status}. Only a received one can be closed.")
    return db.update("returns", return_id, status="closed")


@tool(writes=True)
def decline_request(db: Database, ticket_id: str, reason: DenialReason) -> Row:
    """Log that a request was turned down. The ticket's status stays as it is."""
    _live_ticket(db, ticket_id)
    return db.insert("denials", ticket_id=ticket_id, reason=reason)


@tool(writes=True)
def escalate_ticket(db: Database, ticket_id: str, team: Literal["billing", "logistics", "risk", "safety"]) -> Row:
    """Hand a ticket to another team. Its status stays as it is."""
    _live_ticket(db, ticket_id)
    return db.update("tickets", ticket_id, team=team)


@tool(writes=True)
def update_ticket(db: Database, ticket_id: str, status: Literal["pending", "hold", "solved"], note: str = "") -> Row:
    """Set a ticket's status, with an internal note if you wish."""
    ticket = _live_ticket(db, ticket_id)
    return db.update("tickets", ticket_id, status=status, note=note or ticket["note"])


def _items(db: Database, order_id: str) -> list[Row]:
    items = db.query(
        "select i.*, name, category, sale_terms from order_items i join products using (sku) where order_id = ?",
        order_id,
    )
    return [item | {t: db.find(t, item_id=item["id"]) for t in ("returns", "replacements")} for item in items]


def _unshipped(db: Database, order_id: str) -> Row:
    order = db.get("orders", order_id)
    if order["status"] not in ("processing", "packed"):
        raise ToolError(f"This order is {order['status']}, so it can't be changed.")
    return order


def _shipped_item(db: Database, item_id: str, quantity: int) -> Row:
    item = db.get("order_items", item_id)
    if db.get("orders", item["order_id"])["status"] not in ("shipped", "delivered"):
        raise ToolError("This item hasn't shipped.")
    if quantity > item["quantity"]:
        raise ToolError(f"The order has only {item['quantity']} of this item.")
    return item


def _in_stock(db: Database, sku: str, quantity: int) -> Row:
    product = db.get("products", sku)
    if product["stock"] < quantity:
        raise ToolError(f"{product['name']} is out of stock.")
    return product


def _live_ticket(db: Database, ticket_id: str) -> Row:
    ticket = db.get("tickets", ticket_id)
    if ticket["status"] == "closed":
        raise ToolError("This ticket is closed, and can't be changed.")
    return ticket
