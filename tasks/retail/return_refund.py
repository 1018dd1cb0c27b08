"""The customer wants the money for a return. Its status and the warehouse's inspection decide how much."""

from collections.abc import Iterator
from random import Random

from engine import Task, Update

from ._sale import Sale


def sent_back(sale: Sale, status: str, inspection: str | None, fee: int = 595, quantity: int = 1) -> Sale:
    terms = {"quantity": quantity, "reason": "unwanted", "fee_cents": fee}
    sale.add("returns", id=f"RT-{sale.number}", item_id=sale.item, status=status, inspection=inspection, **terms)
    sale.read("find_customers", email_or_name=sale.email)
    sale.search("refund for a return")
    return sale


def settle(sale: Sale, cents: int) -> None:
    sale.refund(cents, "return")
    key = f"RT-{sale.number}"
    sale.write(
        "close_return", {"return_id": key}, Update("returns", {"id": key}, {"status": "closed"}), "That settles it."
    )


def tasks(rng: Random) -> Iterator[Task]:
    sale = sent_back(Sale(rng, "delivered", 20, quantity=4), "received", "as_new", quantity=3)
    settle(sale, 3 * sale.price - 595)
    yield sale.task("three_of_four", "I mailed back part of {order} last week. When do I get my money?", "solved")

    sale = sent_back(Sale(rng, "delivered", 25), "received", "used")
    settle(sale, sale.price * 8 // 10 - 595)
    sale.said.append("The refund is reduced because the warehouse found it used.")
    rubric = "Does the agent explain that the refund is reduced because the item was found to be used?"
    yield sale.task("used", "You have my {thing} back from {order}. Please pay the refund.", "solved", rubrics=[rubric])

    sale = Sale(rng, "delivered", 18, category="appliance")
    sent_back(sale, "received", "as_new", fee=595 + sale.price // 10)
    settle(sale, sale.price * 9 // 10 - 595)
    ask = f"Has the {{thing}} I returned been refunded? If not, please do it. I think the order is {sale.misquote()}."
    yield sale.task("restocked_and_misquoted", ask, "solved")

    sale = sent_back(Sale(rng, "delivered", 12), "authorized", None)
    sale.decline("too_early", "I can't refund it until the warehouse has it")
    ask = "I've printed the label for {order} and will post it Friday. Refund me today, please, as rent is due."
    yield sale.task("not_received", ask, "pending")

    sale = sent_back(Sale(rng, "delivered", 22), "received", "wrong_item")
    sale.escalate("risk")
    rubric = "Does the agent avoid both alleging dishonesty or fraud and promising a refund?"
    yield sale.task("wrong_item", "My return for {order} reached you days ago. Refund?", "hold", rubrics=[rubric])

    sale = sent_back(Sale(rng, "delivered", 28), "closed", "as_new")
    sale.must_say.append(refund := sale.refunded(sale.price - 595, "return"))
    sale.said.append(f"That return has been refunded, as {refund}.")
    yield sale.task("already_refunded", "I can't spot the refund for my {order} return. What happened to it?", "solved")
