"""`report`: the figures of one or more runs."""

import argparse
import sys
from pathlib import Path

import msgspec

from engine.cli import DONE, INCOMPLETE
from engine.metrics.summary import summarize
from engine.records.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, finished or in progress")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON, in place of the tables")


def run(args: argparse.Namespace) -> int:
    report = summarize([Run(path) for path in args.runs])
    if args.json:
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
    else:
        from engine.report.terminal import print_report

        print_report(report)
    return DONE if report.complete else INCOMPLETE
