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
    from engine.campaign.campaign import load_campaign
    from engine.metrics.summary import summarize
    from engine.records.run import Run
    from engine.report.terminal import print_report
    from engine.scheduler.loop import run_loop
    from engine.scheduler.progress import say
    from engine.scheduler.sitting import run_folder, sit
    from engine.scheduler.worker import settle_memory

    campaign = load_campaign(args.campaign)
    settle_memory()
    folder = run_folder(campaign, args.output, fresh=args.fresh)
    place = folder.absolute()  # an agent or a tool may change directory
    sitting = run_loop(partial(sit, campaign, folder, in_terminal=True))
    if sitting.halted and not (place / "manifest.json").exists():
        say(sitting.halted)
        return INCOMPLETE
    report = summarize([Run(place)])
    print_report(report)
    if sitting.halted:
        say(sitting.halted)
    if args.fresh and not report.complete:  # the same command would start yet another run
        words = ["statecheck", args.campaign, *(["--output", sitting.run] if args.output else [])]
        say(f"{sitting.run} is incomplete. To resume it: {shlex.join(map(str, words))}")
    elif not (report.complete or sitting.halted):
        say(f"{sitting.run} is incomplete. Run the same command to resume it.")
    if sitting.interrupted:
        return INTERRUPTED
    return DONE if report.complete and not sitting.halted else INCOMPLETE
