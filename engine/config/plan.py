"""What a whole campaign is likely to take."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from engine.config import estimate
from engine.config.campaign import Selection
from engine.records.spend import Spend

_CPU_SECONDS_PER_CALL = 0.0003


@dataclass(frozen=True)
class Plan:
    spend: dict[str, Spend]  # by agent, then by role
    seconds: dict[str, float]  # the least time that each limit allows


def plan(selection: Selection) -> Plan:
    by_agent: dict[str, Spend] = defaultdict(Spend.nothing)
    by_role: dict[str, Spend] = defaultdict(Spend.nothing)
    seconds: dict[str, float] = defaultdict(float)
    config, repeats, concurrency = selection.config, selection.repeats, selection.campaign.settings.concurrency
    for agent, case in product(selection.agents.values(), selection.cases.values()):
        for role, call in estimate.calls(config, agent, case):
            spend, wait = _times(call, repeats), estimate.SECONDS_PER_CALL
            if role == "agent":
                by_agent[f"{agent.name} (simulated)" if agent.simulated else agent.name].add(spend)
                wait = wait if agent.seconds_per_call is None else agent.seconds_per_call
            else:
                by_role[f"[{role}]"].add(spend)
            seconds[f"concurrency = {concurrency}"] += repeats * wait / concurrency
            seconds["this machine's speed"] += repeats * _CPU_SECONDS_PER_CALL
            if model := agent.model if role == "agent" else config.models[role]:
                if rpm := model.endpoint.rpm:
                    seconds[f"the rpm of {model.endpoint_name}"] += 60 * repeats / rpm
                if tpm := model.endpoint.tpm:
                    seconds[f"the tpm of {model.endpoint_name}"] += 60 * spend.tokens / tpm
    return Plan(by_agent | by_role, seconds)


def _times(spend: Spend, count: int) -> Spend:
    usd, list_usd = (None if cost is None else cost * count for cost in (spend.usd, spend.list_usd))
    return Spend(usd, list_usd, count, spend.input * count, spend.cached_input * count, 0, spend.output * count)
