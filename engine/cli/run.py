import argparse
import shlex
from functools import partial
from pathlib import Path

from engine.cli import DONE, INCOMPLETE, INTERRUPTED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("--output", type=Path, metavar="RUN", help="the run's folder, in place of the campaign's own")
    parser.add_argument("--fresh", action="store_true", help="start a new run beside the old one")


def run(args: argparse.Namespace) -> int:
    # Imported here, because this module also gives the top-level --help.
    from engine.config.campaign import load_campaign
    from engine.metrics.summary import summarize
    from engine.records.run import Run
    from engine.report.terminal import print_report
    from engine.running.campaign import run_campaign
    from engine.running.loop import run_loop
    from engine.running.store import is_run, run_folder
    from engine.running.workers.worker import settle_memory
    from engine.terminal import say

    selection = load_campaign(args.campaign).select()
    settle_memory()
    folder = run_folder(selection.campaign.output, args.output, fresh=args.fresh)
    place = folder.absolute()  # an agent or a tool may change directory
    outcome = run_loop(partial(run_campaign, selection, folder, in_terminal=True))
    if outcome.halted and not is_run(place):
        say(outcome.halted)
        return INCOMPLETE
    report = summarize([Run(place)])
    print_report(report)
    if outcome.halted:
        say(outcome.halted)
    if args.fresh and not report.complete:  # the same command would start yet another run
        words = ["statecheck", args.campaign, *(["--output", folder] if args.output else [])]
        say(f"{folder} is incomplete. To resume it: {shlex.join(map(str, words))}")
    elif not (report.complete or outcome.halted):
        say(f"{folder} is incomplete. Run the same command to resume it.")
    if outcome.interrupted:
        return INTERRUPTED
    return DONE if report.complete and not outcome.halted else INCOMPLETE
