"""The last checks before anything is spent."""

from collections.abc import Collection, Iterable, Iterator

from engine.agents.external import ExternalAgent
from engine.agents.protocol import Agent
from engine.config.campaign import Selection
from engine.errors import InputError, some
from engine.running.slow_work import SlowWork
from engine.sandbox.protocol import REFERENCE_SQL, shares_database
from engine.suites.protocol import Case
from engine.suites.reference import solve
from engine.trial.environment import Faults


def check_access(selection: Selection) -> None:
    """Every agent can work, every key is set, and a budget has a price for everything that it must count."""
    campaign, roles = selection.campaign, selection.config.models
    for agent in selection.agents.values():
        agent.check(selection.cases.values())
        _check_has_tools(agent, selection.cases.values())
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


def _check_has_tools(agent: Agent, cases: Iterable[Case]) -> None:
    if isinstance(agent, ExternalAgent):
        return
    if toolless := [case.id for case in cases if REFERENCE_SQL in case.backend.tools]:
        raise InputError(
            f'"{agent.name}" has no tools of its own, and the backend of {some(toolless)} offers none. '
            "Use an agent, a command or a webhook there, or give the backend tools."
        )


async def check_references(selection: Selection, cases: Iterable[Case]) -> None:
    """A task that its own solution can't pass would only waste money."""
    simulated = any(agent.simulated for agent in selection.agents.values())
    with SlowWork() as slow:
        for case in cases:
            try:
                with slow.step(f"{case.id}: its reference solution has yet to return, so no trial has begun"):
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
    if unseen := _needs_calls(selection):
        for name in sorted({case.backend.name for case in selection.cases.values() if shares_database(case.backend)}):
            found.append(f'On the backend "{name}", an agent\'s own tools are out of the reach of {", ".join(unseen)}.')
    return found


def _needs_calls(selection: Selection) -> list[str]:
    guards = {guard for agent in selection.agents.values() for guard in agent.settings.guards}
    used = [f"the {guard} guard" for guard in ("approval", "retry") if guard in guards]
    if selection.config.faults != Faults():
        used.append("faults")
    if selection.config.claims:
        used.append("the judge of claims")
    return used


def _unanswerable(cases: Collection[Case]) -> Iterator[str]:
    """Where a scripted user with no nudges would leave at an agent's first question."""
    advice = "Set nudges = 2 under [user], or have a model play the user."
    with_scripts = {case.suite for case in cases if case.task.script}
    if unscripted := [case.id for case in cases if case.suite not in with_scripts]:
        yield f"The scripted user will leave at any question, having no script for {some(unscripted)}. {advice}"
    elif unconfirmable := [case.id for case in cases if case.task.confirm and not case.task.script]:
        yield f"No agent can pass {some(unconfirmable)}, which need the user's consent and have no script. {advice}"
