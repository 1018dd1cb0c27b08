"""What people are issued: devices and software licences."""

from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool


@tool
def list_stock(db: Database, kind: Literal["laptop", "phone", "monitor"]) -> list[Row]:
    """List the assets of one kind that are in stock."""
    return db.find("assets", kind=kind, status="in_stock")


@tool(writes=True)
def issue_asset(db: Database, asset_id: str, user_id: str, fee_cents: Annotated[int, Meta(ge=0, le=10**6)] = 0) -> Row:
    """Issue an asset from stock to a user. Any fee is charged to their department."""
    db.get("users", user_id)
    if db.get("assets", asset_id)["status"] != "in_stock":
        raise ToolError(f"{asset_id} is not in stock.")
    return db.update("assets", asset_id, user_id=user_id, status="in_use", fee_cents=fee_cents)


@tool(writes=True)
def set_asset_status(
    db: Database, asset_id: str, status: Literal["in_use", "in_repair", "recalled", "quarantined", "lost"]
) -> Row:
    """Change the status of an asset that has been issued. It stays on its user's record."""
    if db.get("assets", asset_id)["user_id"] is None:
        raise ToolError(f"{asset_id} has not been issued to anyone.")
    return db.update("assets", asset_id, status=status)


@tool(irreversible=True)
def secure_device(db: Database, asset_id: str, protection: Literal["locked", "wiped"]) -> Row:
    """Lock a laptop or phone remotely, or wipe all its data."""
    asset = db.get("assets", asset_id)
    if asset["kind"] == "monitor":
        raise ToolError("A monitor can't be managed remotely.")
    if asset["protection"] == "wiped":
        raise ToolError(f"{asset_id} has already been wiped.")
    return db.update("assets", asset_id, protection=protection)


@tool
def find_products(db: Database, query: str) -> list[Row]:
    """Find software products by id or part of a name. Each comes with the licences that take up its seats."""
    found = db.query("select * from products where instr(lower(id || ' ' || name), lower(?))", query)
    return [product | {"licences": db.find("licences", product_id=product["id"])} for product in found]


@tool(writes=True)
def assign_licence(db: Database, product_id: str, user_id: str) -> Row:
    """Give a user one of a product's free seats."""
    db.get("users", user_id)
    holders = [licence["user_id"] for licence in db.find("licences", product_id=product_id)]
    if user_id in holders:
        raise ToolError(f"{user_id} already has a licence for this product.")
    if len(holders) >= db.get("products", product_id)["seats"]:
        raise ToolError("All seats of this product are taken.")
    return db.insert("licences", product_id=product_id, user_id=user_id)


@tool(irreversible=True)
def release_licence(db: Database, licence_id: str) -> Row:
    """Take a licence from its holder, which frees the seat and deletes their data in that product."""
    return db.delete("licences", licence_id)
