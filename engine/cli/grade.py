import argparse
from pathlib import Path

import anyio

from engine.cli import DONE, FAILED
from engine.config.campaign import load_campaign
from engine.files.text import read_text
from engine.output import print_output
from engine.suites.grade_files import grade_files, unchecked
from engine.suites.lint import lint_case
from engine.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("task", help="the task's id")
    parser.add_argument("--before", type=Path, required=True, metavar="FILE", help="the SQLite database beforehand")
    parser.add_argument("--after", type=Path, required=True, metavar="FILE", help="and afterwards")
    parser.add_argument("--reply", type=Path, metavar="FILE", help="what the agent said, if the task checks that")


def run(args: argparse.Namespace) -> int:
    case = load_campaign(args.campaign).unlinted_case(args.task)
    lint_case(case)
    findings = anyio.run(grade_files, case, args.before, args.after, read_text(args.reply) if args.reply else None)
    lines = [f"{case.id}   {'FAILED' if findings else 'PASSED'}", *(f"  {finding}" for finding in findings)]
    lines += [f"  Not judged: {check}" for check in unchecked(case)]
    print_output(printable("\n".join(lines)))
    return FAILED if findings else DONE
