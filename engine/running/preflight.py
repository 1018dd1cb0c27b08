"""The last checks before anything is spent."""

from collections.abc import Collection, Iterable, Iterator

from engine.config.campaign import Selection
from engine.errors import InputError, some
from engine.suites.protocol import Case
from engine.suites.reference import solve


def check_access(selection: Selection) -> None:
    """Every agent can work, every key is set, and a budget has a price for everything that it must count."""
    campaign, roles = selection.campaign, selection.config.models
    for agent in selection.agents.values():
        agent.check(selection.cases.values())
    for model in roles.values():
        model.require_key()
    budget = campaign.settings.budget_usd
    if budget is None and campaign.settings.limits.usd is None:
        return
    unpriced = [f'"{name}"' for name, agent in selection.agents.items() if agent.price_pin() is None]
    if budget:
        unpriced += [f"[{role}]" for role, model in roles.items() if model.price_pin() is None]
    setting = "budget_usd" if budget else "usd under [limits]"
    if unpriced:
        raise InputError(
            f"{campaign.path} sets {setting}, but no price is known for {', '.join(unpriced)}. "
            "Add price = { input = …, output = … }, in USD per million tokens."
        )


async def check_references(selection: Selection, cases: Iterable[Case]) -> None:
    """A task that its own solution can't pass would only waste money."""
    simulated = any(agent.simulated for agent in selection.agents.values())
    for case in cases:
        try:
            if case.task.reference or simulated:
                await solve(case)
            else:
                await (await case.template.open(0)).close()
        except InputError as error:
            raise InputError(f"{case.where}: {error}") from None


def warnings(selection: Selection) -> list[str]:
    """What is allowed, but would make the results mean less than they seem to."""
    found = [warning for model in selection.models() for warning in model.warnings]
    scripted = "user" not in selection.config.models and not selection.config.nudges
    if scripted and not all(agent.simulated for agent in selection.agents.values()):
        found += _unanswerable(selection.cases.values())
    if selection.config.faults.stale_lookup:
        for name in sorted({case.backend.name for case in selection.cases.values() if not case.backend.in_memory}):
            found.append(f'stale_lookup does not apply to the backend "{name}", which has no copy to read from.')
    return found


def _unanswerable(cases: Collection[Case]) -> Iterator[str]:
    """Where a scripted user with no nudges would leave at an agent's first question."""
    advice = "Set nudges = 2 under [user], or have a model play the user."
    with_scripts = {case.suite for case in cases if case.task.script}
    if unscripted := [case.id for case in cases if case.suite not in with_scripts]:
        yield f"The scripted user will leave at any question, having no script for {some(unscripted)}. {advice}"
    elif unconfirmable := [case.id for case in cases if case.task.confirm and not case.task.script]:
        yield f"No agent can pass {some(unconfirmable)}, which need the user's consent and have no script. {advice}"
