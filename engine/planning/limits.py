"""What a model's trials take of each limit that the campaign sets.

Those are the campaign's `concurrency` and the model's own, each endpoint's `connections`, `rpm`, `tpm` and
`output_tpm`, each backend's `max_open`, and the workers' CPU. Outages and retries are not foreseen.
"""

from collections import defaultdict

from engine.agents.protocol import Agent
from engine.config.campaign import Selection
from engine.models.bucket import HEADROOM
from engine.models.counting import TokenCounter
from engine.models.resolved import ResolvedModel
from engine.planning.samples import ROLES, Array, Column
from engine.planning.schedule import Uses
from engine.records.spend import Spend

CPU = "the workers' CPU"
_CPU_SECONDS_PER_CALL = 0.0006


def in_flight_uses(selection: Selection, agent: Agent) -> Uses:
    concurrency = selection.campaign.settings.concurrency
    uses = {f"concurrency = {concurrency:,}": 1 / concurrency}
    if cap := agent.limits.concurrency:
        uses[f'the concurrency of model "{agent.name}"'] = 1 / cap
    return uses


def rate_uses(selection: Selection, agent: Agent, usage: Array, task_seconds: Array, workers: int) -> Uses:
    """`usage` is that of a mean trial, and `task_seconds` is each task's part of that trial's length."""
    uses: dict[str, float] = defaultdict(float)
    uses[CPU] = max(usage[:, Column.CALLS].sum(), 1) * _CPU_SECONDS_PER_CALL / workers
    for role, used in zip(ROLES, usage, strict=True):
        model = agent.model if role == "agent" else selection.config.models.get(role)
        if model and used[Column.CALLS]:
            for setting, share in _endpoint_uses(model, used).items():
                uses[f'the {setting} of endpoint "{model.endpoint_name}"'] += share
    for case, seconds in zip(selection.cases.values(), task_seconds, strict=True):
        if case.backend.max_open:
            uses[f'the max_open of backend "{case.backend.name}"'] += seconds / case.backend.max_open
    return uses


def _endpoint_uses(model: ResolvedModel, used: Array) -> Uses:
    endpoint, calls = model.endpoint, used[Column.CALLS]
    uncached, cached, output = (
        round(used[each] / calls) for each in (Column.UNCACHED_INPUT, Column.CACHED_INPUT, Column.OUTPUT)
    )
    call = Spend(None, None, 1, input=uncached, cached_input=cached, output=output)
    counted = TokenCounter(model).count(call, size=0, first=False, cap_refunded=True)
    quotas = {
        "rpm": (counted.requests, endpoint.rpm),
        "tpm": (counted.tokens, endpoint.tpm),
        "output_tpm": (counted.output_tokens, endpoint.output_tpm),
    }
    uses = {name: calls * amount * 60 / (quota * HEADROOM) for name, (amount, quota) in quotas.items() if quota}
    if endpoint.connections:
        uses["connections"] = used[Column.SECONDS] / endpoint.connections
    return uses
