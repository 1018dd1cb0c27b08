"""`import`: another harness's results, as a run."""

import argparse
from pathlib import Path

from engine.cli import DONE
from engine.metrics.summary import summarize
from engine.records.importers.importing import import_run
from engine.records.run import Run
from engine.records.values import clean
from engine.report.terminal import print_report
from engine.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="`tb infer` JSON Lines, or tau-bench results")
    parser.add_argument("--output", type=Path, metavar="RUN", required=True, help="a new folder")
    parser.add_argument("--model", help="what to call the agent (default: the file's name)")


def run(args: argparse.Namespace) -> int:
    model = clean(args.model or args.file.stem)
    manifest = import_run(args.file, args.output, model=model)
    report = summarize([Run(args.output)])
    say(f"Imported {report.models[0].trials:,} {manifest.source} trials into {args.output}.")
    print_report(report)
    return DONE
