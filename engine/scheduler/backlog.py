"""What a run has left to do."""

from collections.abc import Iterable
from heapq import nsmallest

from engine.campaign import estimate
from engine.campaign.campaign import Campaign
from engine.records.run import Run
from engine.records.spend import Total
from engine.scheduler.forecast import Forecast
from engine.scheduler.lane import PILOT_TRIES, Lane
from engine.scheduler.worker import done

_COMMANDS_AT_ONCE = 8


def lanes_for(campaign: Campaign, run: Run, totals: Iterable[Total]) -> list[Lane]:
    """A graded trial is kept, unless its record is damaged. Only missing and errored ones are left."""
    settings = campaign.settings
    lanes = {
        name: Lane(name, campaign.cases, settings.repeats, one_at_a_time=settings.stop_at_first_failure)
        for name in campaign.entries
    }
    for name, entry in campaign.entries.items() if settings.budget_usd else ():
        lanes[name].forecast = Forecast(campaign, entry)
    for trial in run.trials():
        whole = run.is_whole(trial)
        stored = run.detail(trial) if whole and trial.gradable else None
        rerun = trial.status == "error" or not whole
        lanes[trial.model].recall(trial, done(trial).usd or 0.0, rerun=rerun, stored=stored)
    for total in totals:
        if total.model in lanes:
            lanes[total.model].usd += total.known_usd
    cheapest = nsmallest(PILOT_TRIES, campaign.cases.values(), key=estimate.size)
    for name, entry in campaign.entries.items():
        lane, chosen = lanes[name], entry.settings
        lane.cap = 1 if chosen.connector else chosen.concurrency or (_COMMANDS_AT_ONCE if chosen.command else None)
        if not entry.simulation or settings.budget_usd:
            lane.pilot_with(case.id for case in cheapest)
    return list(lanes.values())
