import argparse
from pathlib import Path

from engine.cli import DONE, FAILED, INCOMPLETE
from engine.config.campaign import Campaign, campaign_of
from engine.output import print_output
from engine.records.folders import mention_newer_runs
from engine.records.run import Run
from engine.running.loop import run_loop
from engine.running.regrade import regrade
from engine.running.verify import verify
from engine.terminal import printable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")
    parser.add_argument(
        "--verify", action="store_true", help="change nothing: replay the tool calls, and confirm the pins and verdicts"
    )


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(args.run)
    stored = Run(args.run)
    return run_loop(_verify if args.verify else _regrade, campaign_of(stored, args.campaign), stored)


async def _regrade(campaign: Campaign, stored: Run) -> int:
    outcome = await regrade(campaign, stored, campaign.cases)
    for line in sorted(outcome.changes):
        print_output(printable(line))
    changed = f"{len(outcome.changes):,} of {outcome.examined:,} verdicts changed."
    print_output(f"{changed} The old ones are kept as earlier revisions.")
    problems = []
    if outcome.halted:
        problems += [outcome.halted, "The regrade is unfinished. Run it again before you resume the campaign."]
    if outcome.errors:
        problems.append(f"{len(outcome.errors):,} trials could not be graded. The first: {outcome.errors[0]}")
    for reason, count in outcome.kept.items():
        problems.append(
            f"{count:,} trials keep their old verdict, because {reason}. "
            "To apply the new checks to such trials, start a new run with --fresh."
        )
    if stored.damage:
        problems.append(f"{len(stored.damage):,} damaged records were left out, the first at {min(stored.damage)}.")
    for problem in problems:
        say(problem)
    return INCOMPLETE if problems else DONE


async def _verify(campaign: Campaign, stored: Run) -> int:
    replayed, problems = await verify(campaign, stored)
    for problem in problems:
        print_output(printable(problem))
    result = f"{len(problems):,} problems." if problems else "the pins and every verdict hold."
    print_output(f"Replayed {replayed:,} trials: {result}")
    return FAILED if problems else DONE
