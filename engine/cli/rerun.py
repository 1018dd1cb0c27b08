import argparse
from dataclasses import replace
from pathlib import Path

from engine.agents.protocol import Agent
from engine.cli import DONE, INCOMPLETE
from engine.cli.picking import add_trial_arguments, picked_one
from engine.config.campaign import campaign_of
from engine.config.manifest import manifest_for
from engine.errors import InputError, Interruption
from engine.output import print_output
from engine.pins import changes
from engine.records.folders import mention_newer_runs
from engine.records.run import Run
from engine.records.spend import Spend
from engine.report.trial_text import transcript_text, verdict_text
from engine.running.loop import run_loop
from engine.running.runner import open_runner
from engine.suites.protocol import Case
from engine.terminal import printable, say
from engine.trial.config import TrialConfig
from engine.trial.records import Records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_arguments(parser)
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(args.run)
    stored = Run(args.run)
    old, campaign = picked_one(stored, args), campaign_of(stored, args.campaign)
    if old.model not in campaign.agents or old.task not in campaign.cases:
        raise InputError(f"{campaign.path} no longer has {old.model} on {old.task}. Put it back, or use --campaign.")
    agent, case = campaign.agents[old.model], campaign.cases[old.task]
    now = manifest_for(campaign.select([agent], [case]), args.run)
    for change in changes(stored.manifest, now, [old.model], [old.task]):
        say(f"Since the run, {change.text}.")
    agent.check([case])
    # Time at a breakpoint must not end the trial.
    config = replace(campaign.config, limits={**campaign.config.limits, "seconds": 1e9})
    spent = Spend.nothing()
    try:
        trial, detail = run_loop(_rerun, config, agent, case, old.repeat, spent)
    except Interruption as stop:
        say(f"{old.model} is stopped: {stop}")
        return INCOMPLETE
    print_output(f"{transcript_text(detail)}\n\n{verdict_text(trial, detail, simulated=agent.simulated)}")
    cost = "an unknown amount" if spent.usd is None else f"${spent.usd:,.4f}{' (simulated)' if agent.simulated else ''}"
    say(f"The stored verdict is {old.status}, and the run is unchanged. This cost {cost}.")
    return INCOMPLETE if trial.status == "error" else DONE


async def _rerun(config: TrialConfig, agent: Agent, case: Case, repeat: int, spent: Spend) -> Records:
    async with open_runner(config, lambda charge: spent.add(charge.spend), [agent], [case]) as runner:
        runner.providers.on_request = lambda url, body: print_output(printable(f"POST {url}\n{body.decode()}\n"))
        return await runner.run(agent, case, repeat)
