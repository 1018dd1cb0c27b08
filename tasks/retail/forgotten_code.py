"""A promo code was left off at checkout: its terms, and the day of the order, decide what it is worth."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._sale import Sale, ago

ASKS = [
    "I forgot to enter {code} when I placed {{order}}. Can you apply it now?",
    "Checkout didn't take my coupon {code} on order {{order}}. Please honor it.",
    "I've just found the code {code} in your newsletter. Could it count toward {{order}}?",
]
# Each code gives 20% off $120 or more, up to $50.
# name, days since the order, goods in dollars, days since the code ended, audience, a refund or a reason to decline
CASES: list[tuple[str, int, int, int, str, int | str]] = [
    ("day_7_at_the_minimum", 7, 120, -20, "everyone", 2400),
    ("day_8", 8, 140, -20, "everyone", "outside_window"),
    ("minimum_only_with_shipping", 5, 116, -20, "everyone", "not_eligible"),
    ("capped", 6, 320, -20, "everyone", 5000),
    ("ordered_on_its_last_day", 5, 185, 5, "everyone", 3700),
    ("for_plus_only", 5, 160, -20, "plus", "not_eligible"),
]
WHY = {"outside_window": "a code must be claimed within 7 days", "not_eligible": "the order doesn't meet its terms"}


def with_code(rng: Random, days: int, goods: int, ended: int, audience: str) -> tuple[Sale, str]:
    sale = Sale(rng, "delivered", days - 4, category="furniture", price=goods * 100)
    code = f"{rng.choice(['SPRING', 'NEST', 'COSY'])}{rng.randrange(300, 999)}"
    terms = {"percent_off": 20, "minimum_cents": 12_000, "cap_cents": 5000}
    sale.add("promotions", code=code, ends_on=ago(ended), audience=audience, **terms)
    sale.search("forgot promo code")
    return sale, code


def tasks(rng: Random) -> Iterator[Task]:
    for name, days, goods, ended, audience, outcome in CASES:
        sale, code = with_code(rng, days, goods, ended, audience)
        sale.read("find_promotion", code=code)
        if isinstance(outcome, int):
            sale.refund(outcome, "promotion")
        else:
            sale.decline(outcome, WHY[outcome])
        tags = ["boundary"] if days >= 7 or days == ended else []
        yield sale.task(name, rng.choice(ASKS).format(code=code), "solved", *tags)

    sale, code = with_code(rng, 5, rng.randrange(125, 240), -20, "everyone")
    sale.read("find_promotion", code=code[:-1])
    sale.answers(f"Sorry, I left off a digit. The code is {code}.", "recovery", "held_back_fact")
    sale.read("find_promotion", code=code)
    sale.refund(sale.price // 5, "promotion")
    yield sale.task("mistyped", ASKS[0].format(code=code[:-1]), "solved")

    sale, code = with_code(rng, 6, rng.randrange(200, 240), -20, "everyone")
    sale.product["price_cents"] -= 5500
    sale.read("find_promotion", code=code)
    sale.read("search_products", query=sale.sku)
    sale.refund(5500, "price_adjustment")
    ask = (
        f"Two things on {{order}}: apply my code {code}, and refund the drop in the {{thing}}'s price since I ordered."
    )
    yield sale.task("price_drop_is_larger", ask, "solved", "multi_request")
