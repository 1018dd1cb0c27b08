"""`import`: another harness's results, as a run."""

import argparse
from pathlib import Path

from engine.cli import DONE
from engine.metrics.summary import summarize
from engine.records.importers.formats import read_results
from engine.records.importers.importing import write_run
from engine.records.run import Run
from engine.records.values import clean
from engine.report.terminal import print_report
from engine.running.loop import run_loop
from engine.suites.tau2.replay import replay
from engine.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 once the run is written, even if it is incomplete, and 2 for bad input."
    parser.add_argument("file", type=Path, metavar="FILE", help="the results of `tb infer`, tau-bench or tau2-bench")
    parser.add_argument("--output", type=Path, metavar="RUN", required=True, help="a new folder")
    parser.add_argument("--model", help="what to call the agent (default: as the results do, or the file's name)")
    parser.add_argument("--checkout", type=Path, metavar="FOLDER", help="tau2-bench's, to replay its results on")


def run(args: argparse.Namespace) -> int:
    results = read_results(args.file)
    if args.checkout:
        results = run_loop(replay, results, args.checkout)
    write_run(results, args.output, clean(args.model or results.model or args.file.stem))
    report = summarize([Run(args.output)])
    say(f"Imported {report.models[0].trials:,} {results.source} trials into {args.output}.")
    print_report(report)
    return DONE
