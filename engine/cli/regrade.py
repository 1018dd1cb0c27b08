import argparse
from pathlib import Path

from engine.campaign.campaign import Campaign, campaign_of
from engine.cli import DONE, FAILED, INCOMPLETE
from engine.files.terminal import printable
from engine.records.run import Run
from engine.records.trial import Trial
from engine.scheduler.loop import run_loop
from engine.scheduler.regrade import regrade, verify
from engine.trial.run import Records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")
    parser.add_argument(
        "--verify", action="store_true", help="change nothing: replay the tool calls, and confirm the pins and verdicts"
    )


def run(args: argparse.Namespace) -> int:
    stored = Run(args.run)
    return run_loop(_verify if args.verify else _regrade, campaign_of(stored, args.campaign), stored)


async def _regrade(campaign: Campaign, stored: Run) -> int:
    changed: list[str] = []

    def note(old: Trial, revised: Records) -> None:
        new, detail = revised
        if new.status != old.status:
            changed.append(new.status)
            reason = new.error or next(map(str, detail.findings), "")
            print(
                printable(f"{old.task}   {old.model} #{old.repeat}   {old.status} -> {new.status}   {reason}").rstrip()
            )

    examined = await regrade(campaign, stored, note)
    print(f"{len(changed):,} of {examined:,} verdicts changed. The old ones are kept as earlier revisions.")
    return INCOMPLETE if "error" in changed or stored.damage else DONE


async def _verify(campaign: Campaign, stored: Run) -> int:
    replayed, problems = await verify(campaign, stored)
    for problem in problems:
        print(printable(problem))
    print(
        f"Replayed {replayed:,} trials: "
        + (f"{len(problems):,} problems." if problems else "the pins and every verdict hold.")
    )
    return FAILED if problems else DONE
