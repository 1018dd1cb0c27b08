import argparse
from pathlib import Path

from engine.campaign.campaign import Campaign, campaign_of
from engine.campaign.pins import changes, manifest_for
from engine.cli import DONE, INCOMPLETE
from engine.cli.picking import add_trial_arguments, picked
from engine.errors import InputError, Interruption
from engine.files.terminal import printable
from engine.records.run import Run
from engine.records.spend import Spend
from engine.records.trial import Trial
from engine.report.account import transcript_text, verdict_text
from engine.scheduler.loop import run_loop
from engine.scheduler.progress import say
from engine.scheduler.worker import staged
from engine.trial.run import Records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_arguments(parser)
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")


def run(args: argparse.Namespace) -> int:
    stored = Run(args.run)
    if len(trials := picked(stored, args)) != 1:
        raise InputError(
            f"That picks {len(trials):,} trials of {args.run}. Pick one, with --model, --task and --repeat."
        )
    (old,), campaign = trials, campaign_of(stored, args.campaign)
    if old.model not in campaign.entries or old.task not in campaign.cases:
        raise InputError(f"{campaign.path} no longer has {old.model} on {old.task}. Put it back, or use --campaign.")
    campaign.entries = {old.model: campaign.entries[old.model]}  # so that no other model's key is needed
    for change, _ in changes(stored.manifest, manifest_for(campaign, args.run), [old.model], [old.task]):
        say(f"Since the run, {change}.")
    campaign.settings.limits.seconds = 1e9  # time at a breakpoint must not end the trial
    for route in campaign.routes():
        route.require_key()
    spent = Spend.nothing()
    try:
        trial, detail = run_loop(_rerun, campaign, old, spent)
    except Interruption as stop:
        say(f"{old.model} is stopped: {stop}")
        return INCOMPLETE
    simulated = campaign.entries[old.model].simulation is not None
    print(f"{transcript_text(detail)}\n\n{verdict_text(trial, detail, simulated=simulated)}")
    cost = "an unknown amount" if spent.usd is None else f"${spent.usd:,.4f}{' (simulated)' * simulated}"
    say(f"The stored verdict is {old.status}, and the run is unchanged. This cost {cost}.")
    return INCOMPLETE if trial.status == "error" else DONE


async def _rerun(campaign: Campaign, old: Trial, spent: Spend) -> Records:
    async with staged(campaign, lambda charge: spent.add(charge.spend)) as stage:
        stage.providers.on_request = lambda url, body: print(printable(f"POST {url}\n{body.decode()}\n"), flush=True)
        return await stage.trial(old.model, old.task, old.repeat)
