"""The last checks before anything is spent."""

from collections.abc import Iterable

from engine.campaign.campaign import Campaign
from engine.errors import InputError
from engine.suites.reference import solve
from engine.suites.suite import Case


def check_access(campaign: Campaign) -> None:
    """Every key is set, and a budget has a price for everything that it must count."""
    for route in campaign.routes():
        route.require_key()
    if campaign.settings.budget_usd is None:
        return
    unpriced = [f'"{name}"' for name, entry in campaign.entries.items() if entry.pin().price is None]
    unpriced += [f"[{role}]" for role, route in campaign.roles.items() if route.price_pin() is None]
    if unpriced:
        raise InputError(
            f"{campaign.path} sets budget_usd, but no price is known for {', '.join(unpriced)}. "
            "Add price = { input = …, output = … }, in USD per million tokens."
        )


async def check_references(campaign: Campaign, cases: Iterable[Case]) -> None:
    """A task that its own solution can't pass would only waste money."""
    simulated = any(entry.simulation for entry in campaign.entries.values())
    for case in cases:
        try:
            if case.task.reference or simulated:
                await solve(case)
            else:
                await (await case.template.open(0)).close()
        except InputError as error:
            raise InputError(f"{case.where}: {error}") from None
