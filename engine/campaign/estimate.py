"""What a trial is likely to take, worked out from its task alone."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from engine.campaign.campaign import Campaign
from engine.campaign.entry import Entry
from engine.models.simulated import PRICE
from engine.records.spend import Role, Spend
from engine.sandbox.protocol import Backend
from engine.suites.suite import Case

CHARS_PER_TOKEN = 4
DETOUR = 1.5  # an agent's tool calls, for each one of the reference solution
RESULT_TOKENS = 300
OUTPUT_TOKENS = 400  # for each of the agent's calls, reasoning included
USER_TURNS = 2
SECONDS_PER_CALL = 8.0
_SIDE_CALL = Spend(None, None, 1, input=900, output=60)  # of the user, the judge or the approver


def calls(campaign: Campaign, entry: Entry, case: Case) -> Iterator[tuple[Role, Spend]]:
    """Each model call of a typical trial, priced."""
    task, roles = case.task, campaign.roles
    turns = max(USER_TURNS, len(task.script)) if "user" in roles else len(task.script)
    held = sum(case.backend.tools[call.tool].irreversible for call in task.reference)
    fresh, cached = prefix_tokens(case.backend) + (len(entry.instructions) + len(task.request)) // CHARS_PER_TOKEN, 0
    for _ in range(round(len(task.reference) * DETOUR) + turns + 1):
        spend = Spend(None, None, 1, input=fresh, cached_input=cached, output=OUTPUT_TOKENS)
        if entry.route:
            entry.route.cost(spend)
        elif price := entry.settings.price or (PRICE if entry.simulation else None):
            price.charge(spend)
        yield "agent", spend
        fresh, cached = OUTPUT_TOKENS + RESULT_TOKENS, cached + fresh
    counts: dict[Role, int] = {
        "user": turns,
        "judge": len(task.rubrics),
        "approver": held * ("approval" in entry.settings.guards),
    }
    for role, route in roles.items():
        spend = msgspec.structs.replace(_SIDE_CALL)
        route.cost(spend)
        yield from [(role, spend)] * counts[role]


def size(case: Case) -> int:
    """Orders tasks by what they cost, whatever the model."""
    return (len(case.task.reference) + len(case.task.script) + 1) * prefix_tokens(case.backend)


@lru_cache(maxsize=64)
def prefix_tokens(backend: Backend) -> int:
    return len(msgspec.json.encode((backend.instructions, list(backend.tools.values())))) // CHARS_PER_TOKEN
