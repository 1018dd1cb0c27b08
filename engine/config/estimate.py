"""What a trial is likely to take, worked out from its task alone."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from engine.agents.protocol import Agent
from engine.models.route import Route
from engine.records.spend import Role, Spend
from engine.sandbox.protocol import Backend
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig

CHARS_PER_TOKEN = 4
DETOUR = 1.5  # an agent's tool calls, for each one of the reference solution
RESULT_TOKENS = 300
OUTPUT_TOKENS = 400  # for each of the agent's calls, reasoning included
USER_TURNS = 2
SECONDS_PER_CALL = 8.0


def calls(config: TrialConfig, agent: Agent, case: Case) -> Iterator[tuple[Role, Spend]]:
    """Each model call of a typical trial, priced."""
    task, roles = case.task, config.models
    turns = max(USER_TURNS, len(task.script)) if "user" in roles else len(task.script)
    held = sum(case.backend.tools[call.tool].irreversible for call in task.reference)
    fresh, cached = prefix_tokens(case.backend) + (len(agent.instructions) + len(task.request)) // CHARS_PER_TOKEN, 0
    for _ in range(round(len(task.reference) * DETOUR) + turns + 1):
        spend = Spend(None, None, 1, input=fresh, cached_input=cached, output=OUTPUT_TOKENS)
        agent.cost(spend)
        yield "agent", spend
        fresh, cached = OUTPUT_TOKENS + RESULT_TOKENS, cached + fresh
    counts: dict[Role, int] = {
        "user": turns,
        "judge": len(task.rubrics),
        "approver": held if "approval" in agent.settings.guards else 0,
    }
    for role, model in roles.items():
        yield from [(role, _side_call(model))] * counts[role]


def trial_usd(config: TrialConfig, agent: Agent, case: Case) -> float:
    return sum(spend.usd or 0.0 for _, spend in calls(config, agent, case))


def judging_usd(config: TrialConfig, questions: int) -> float:
    return questions * (_side_call(config.models["judge"]).usd or 0.0) if "judge" in config.models else 0.0


def _side_call(model: Route) -> Spend:
    """Of the user, the judge or the approver."""
    spend = Spend(None, None, 1, input=900, output=60)
    model.cost(spend)
    return spend


def size(case: Case) -> int:
    """Orders tasks by what they cost, whatever the model."""
    return (len(case.task.reference) + len(case.task.script) + 1) * prefix_tokens(case.backend)


@lru_cache(maxsize=64)
def prefix_tokens(backend: Backend) -> int:
    return len(msgspec.json.encode((backend.instructions, list(backend.tools.values())))) // CHARS_PER_TOKEN
