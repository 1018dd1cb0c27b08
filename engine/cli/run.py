import argparse
import shlex
from functools import partial
from pathlib import Path

from engine.cli import DONE, INCOMPLETE, INTERRUPTED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("--output", type=Path, metavar="RUN", help="the run's folder, in place of the campaign's own")
    parser.add_argument("--fresh", action="store_true", help="start a new run beside the old one")
    part = parser.add_argument_group("running part of the campaign, into the same run")
    part.add_argument("--task", action="append", default=[], metavar="GLOB", help="only these tasks; may be repeated")
    part.add_argument("--model", action="append", default=[], metavar="NAME", help="only this model; may be repeated")
    part.add_argument("--repeats", type=int, metavar="N", help="only the first N repeats")
    part.add_argument("--pilot", type=percentage, metavar="PERCENT", help="a fair sample, for `plan` to learn from")


def percentage(text: str) -> float:
    return float(text.removesuffix("%"))


def run(args: argparse.Namespace) -> int:
    # Imported here, because this module also gives the top-level --help.
    from engine.config.campaign import load_campaign
    from engine.metrics.summary import summarize
    from engine.records.folders import is_run, run_folder
    from engine.records.run import Run
    from engine.report.tables import part_results
    from engine.report.terminal import print_lines, print_report
    from engine.running.campaign import run_campaign
    from engine.running.loop import run_loop
    from engine.running.part import select_part
    from engine.running.workers.worker import settle_memory
    from engine.terminal import say

    whole = load_campaign(args.campaign).select()
    selection = select_part(whole, models=args.model, tasks=args.task, repeats=args.repeats, pilot=args.pilot)
    settle_memory()
    folder = run_folder(selection.campaign.output, args.output, fresh=args.fresh)
    place = folder.absolute()  # an agent or a tool may change directory
    outcome = run_loop(partial(run_campaign, selection, folder, in_terminal=True))
    if outcome.halted and not is_run(place):
        say(outcome.halted)
        return INCOMPLETE
    report = summarize([Run(place)])
    print_report(report)
    complete = report.complete
    if selection.part_of:
        part = summarize([Run(place).only(selection.agents, selection.cases, selection.repeats)], intervals=False)
        print_lines(part_results(part), "bold")
        complete = part.complete
    if outcome.halted:
        say(outcome.halted)
    target = [str(args.campaign), *(["--output", str(folder)] if args.output else [])]
    if complete and not report.complete:
        say(f"That part of the campaign is done. To run the rest: statecheck {shlex.join(target)}")
        say(f"To forecast it first: statecheck plan {shlex.join(target)}")
    elif args.fresh and not complete:  # the same command would start yet another run
        say(f"{folder} is incomplete. To resume it: {shlex.join(['statecheck', *target, *_part_flags(args)])}")
    elif not complete:
        say(f"{folder} is incomplete. Run the same command to resume it.")
    if outcome.interrupted:
        return INTERRUPTED
    return DONE if complete and not outcome.halted else INCOMPLETE


def _part_flags(args: argparse.Namespace) -> list[str]:
    flags = [*(f"--task={glob}" for glob in args.task), *(f"--model={name}" for name in args.model)]
    if args.repeats:
        flags.append(f"--repeats={args.repeats}")
    if args.pilot:
        flags.append(f"--pilot={args.pilot:g}")
    return flags
