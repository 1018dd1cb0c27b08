"""What a whole campaign is likely to take."""

from collections import defaultdict
from dataclasses import dataclass

from engine.campaign import estimate
from engine.campaign.campaign import Campaign
from engine.records.spend import Spend

_CPU_SECONDS_PER_CALL = 0.0003


@dataclass(frozen=True)
class Plan:
    spend: dict[str, Spend]  # by entry, then by role
    seconds: dict[str, float]  # the least time that each limit allows


def plan(campaign: Campaign) -> Plan:
    by_entry: dict[str, Spend] = defaultdict(Spend.nothing)
    by_role: dict[str, Spend] = defaultdict(Spend.nothing)
    seconds: dict[str, float] = defaultdict(float)
    repeats, concurrency = campaign.settings.repeats, campaign.settings.concurrency
    for name, entry in campaign.entries.items():
        for case in campaign.cases.values():
            for role, call in estimate.calls(campaign, entry, case):
                spend = _times(call, repeats)
                label = f"{name} (simulated)" if entry.simulation else name
                (by_entry[label] if role == "agent" else by_role[f"[{role}]"]).add(spend)
                wait = entry.simulation.latency if entry.simulation and role == "agent" else estimate.SECONDS_PER_CALL
                seconds[f"concurrency = {concurrency}"] += repeats * wait / concurrency
                seconds["this machine's speed"] += repeats * _CPU_SECONDS_PER_CALL
                if route := entry.route if role == "agent" else campaign.roles[role]:
                    for key, limit, used in (
                        ("rpm", route.endpoint.rpm, repeats),
                        ("tpm", route.endpoint.tpm, spend.tokens),
                    ):
                        seconds[f"the {key} of {route.endpoint_name}"] += 60 * used / limit if limit else 0.0
    return Plan(by_entry | by_role, seconds)


def _times(spend: Spend, count: int) -> Spend:
    usd, list_usd = (None if cost is None else cost * count for cost in (spend.usd, spend.list_usd))
    return Spend(usd, list_usd, count, spend.input * count, spend.cached_input * count, 0, spend.output * count)
