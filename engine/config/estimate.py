"""What a trial is likely to take, worked out from its task alone."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from engine.agents.protocol import Agent
from engine.models.resolved import ResolvedModel
from engine.records.spend import Role, Spend
from engine.records.trial import Detail
from engine.sandbox.protocol import Backend
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig

CHARS_PER_TOKEN = 4
CALL_RATIO = 1.5  # an agent's tool calls, for each one of the reference solution
RESULT_TOKENS = 250
OUTPUT_TOKENS = 250  # for each of the agent's calls, reasoning included
USER_TURNS = 2
SECONDS_PER_CALL = 6.0
SECONDS_PER_SIDE_CALL = 2.0
_SIDE_CALL_TOKENS = 900  # in a call of the user, the judge or the approver


def calls(config: TrialConfig, agent: Agent, case: Case) -> Iterator[tuple[Role, Spend]]:
    """Each model call of a typical trial, priced. Earlier trials have left the prompt in the provider's cache."""
    task, roles = case.task, config.models
    turns = max(USER_TURNS, len(task.script)) if "user" in roles else len(task.script)
    held = sum(case.backend.tools[call.tool].irreversible for call in task.reference)
    cached = prefix_tokens(case.backend) + len(agent.instructions) // CHARS_PER_TOKEN
    fresh = (len(task.request) + sum(len(repr(entry)) for entry in task.history)) // CHARS_PER_TOKEN
    for _ in range(round(len(task.reference) * CALL_RATIO) + turns + 1):
        spend = Spend(None, None, 1, cached_input=cached, cache_write=fresh, output=OUTPUT_TOKENS)
        if agent.model:
            agent.model.cost(spend, _tier(agent.model))
        else:
            agent.cost(spend)
        yield "agent", spend
        fresh, cached = OUTPUT_TOKENS + RESULT_TOKENS, cached + fresh
    counts: dict[Role, int] = {
        "user": turns,
        "judge": len(case.rubrics),
        "approver": held if "approval" in agent.settings.guards else 0,
    }
    for role, model in roles.items():
        yield from [(role, _priced(model, _SIDE_CALL_TOKENS))] * counts[role]
    if config.claims:
        yield "judge", _claims_call(config, case)


def seconds_per_call(agent: Agent, role: Role) -> float:
    if role != "agent":
        return SECONDS_PER_SIDE_CALL
    return SECONDS_PER_CALL if agent.seconds_per_call is None else agent.seconds_per_call


def trial_usd(config: TrialConfig, agent: Agent, case: Case) -> float:
    return sum(spend.usd or 0.0 for _, spend in calls(config, agent, case))


def judging_usd(config: TrialConfig, case: Case, detail: Detail) -> float:
    """For the questions about a stored trial that the judge has yet to answer."""
    if "judge" not in config.models:
        return 0.0
    spends = [_priced(config.models["judge"], _SIDE_CALL_TOKENS) for key in case.rubrics if key not in detail.answers]
    if config.claims and detail.claims is None:
        spends.append(_claims_call(config, case))
    return sum(spend.usd or 0.0 for spend in spends)


def _claims_call(config: TrialConfig, case: Case) -> Spend:
    policy = sum(map(len, case.backend.instructions)) // CHARS_PER_TOKEN
    calls = round(len(case.task.reference) * CALL_RATIO) * RESULT_TOKENS
    return _priced(config.models["judge"], _SIDE_CALL_TOKENS + policy + calls)


def _priced(model: ResolvedModel, tokens: int) -> Spend:
    spend = Spend(None, None, 1, input=tokens, output=60)
    model.cost(spend, _tier(model))
    return spend


def _tier(model: ResolvedModel) -> str:
    return str(model.params.get("service_tier", ""))


def size(case: Case) -> int:
    """Orders tasks by what they cost, whatever the model."""
    return (len(case.task.reference) + len(case.task.script) + 1) * prefix_tokens(case.backend)


@lru_cache(maxsize=64)
def prefix_tokens(backend: Backend) -> int:
    return len(msgspec.json.encode((backend.instructions, list(backend.tools.values())))) // CHARS_PER_TOKEN
