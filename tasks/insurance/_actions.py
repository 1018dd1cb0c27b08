"""The records and writes that several families share."""

from typing import Any, NamedTuple

from engine import Insert, Row, Update

from ._scene import Car, Scene, day


class Priced(NamedTuple):
    id: str
    cents: int


class Method(NamedTuple):
    id: str
    label: str


def invoice(scene: Scene, due: int, **row: Any) -> Priced:
    cents = scene.rng.randrange(9_000, 24_000)
    return Priced(scene.add("invoices", "INV", policy_id=scene.policy, due_on=day(due), cents=cents, **row), cents)


def method(scene: Scene, kind: str, expires_on: str | None = None) -> Method:
    label = f"{kind} ending {scene.rng.randrange(1000, 10_000)}"
    return Method(
        scene.add("payment_methods", "PM", customer_id=scene.customer, label=label, expires_on=expires_on), label
    )


def pay(scene: Scene, bill: Priced, using: Method, late_fee: int = 0, **also_changed: Any) -> None:
    arguments, total = {"invoice_id": bill.id, "method_id": using.id}, bill.cents + late_fee
    scene.write(
        "pay_invoice",
        arguments,
        Update("invoices", {"id": bill.id}, {"status": "paid", **also_changed}),
        Insert("payments", arguments | {"cents": total}),
        say=f"I charged {scene.quote(total)} to your {using.label}.",
    )


def pay_claim(scene: Scene, claim: str, kind: str, cents: int, payee: str = "policyholder") -> None:
    row = {"claim_id": claim, "kind": kind, "payee": payee, "cents": cents}
    say = f"I sent {scene.quote(cents)} for the {kind} to {'the shop' if payee == 'shop' else 'you'}."
    scene.write("pay_claim", row, Insert("claim_payments", row), say=say)


def terms(deductible: int | None) -> Row:
    """Full coverage with a deductible in dollars, or liability coverage for None."""
    return {"coverage": "full" if deductible else "liability", "deductible_cents": deductible and deductible * 100}


def describe(deductible: int | None) -> str:
    return f"full coverage with a ${deductible:,} deductible" if deductible else "liability coverage only"


def set_coverage(scene: Scene, car: Car, deductible: int | None) -> None:
    change = Update("vehicles", {"id": car.id}, terms(deductible))
    say = f"The {car.name} now has {describe(deductible)}."
    scene.write("set_coverage", {"vehicle_id": car.id, **terms(deductible)}, change, say=say)


def add_vehicle(scene: Scene, vin: str, starts: int, deductible: int | None, *, financed: bool = False) -> None:
    row = {"policy_id": scene.policy, "vin": vin, "starts_on": day(starts), "financed": financed, **terms(deductible)}
    say = f"Your new vehicle has {describe(deductible)} from {day(starts)}."
    scene.write("add_vehicle", row, Insert("vehicles", row), say=say)
