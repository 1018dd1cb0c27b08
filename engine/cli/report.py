"""`report`: the figures of one or more runs."""

import argparse
from pathlib import Path

import msgspec

from engine.cli import DONE, INCOMPLETE
from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.metrics.summary import summarize
from engine.output import write_output
from engine.records.folders import mention_newer_runs
from engine.records.run import Run
from engine.report.markdown import render_markdown
from engine.report.spreadsheet import render_csv
from engine.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, finished or in progress")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON, in place of the tables")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each model, domain and tag")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one page that works offline")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the tables, for a pull request")


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(*args.runs)
    runs = [Run(path) for path in args.runs]
    for path in filter(None, (args.csv, args.markdown, args.html)):
        _refuse_record_name(path, runs)
    report = summarize(runs)
    if args.csv:
        _write(args.csv, render_csv(report))
    if args.markdown:
        _write(args.markdown, render_markdown(report))
    if args.html:
        from engine.report.html import render_html

        _write(args.html, render_html(report, runs))
    if args.json:
        write_output(msgspec.json.encode(report) + b"\n")
    else:
        from engine.report.terminal import print_report

        print_report(report)
    return DONE if report.complete else INCOMPLETE


def _refuse_record_name(path: Path, runs: list[Run]) -> None:
    target = path.resolve()
    if target.suffix in (".json", ".jsonl") and any(target.is_relative_to(each.path.resolve()) for each in runs):
        raise InputError(f"{path} could be taken for one of the run's records. Choose another name or folder.")


def _write(path: Path, text: str) -> None:
    """In place, since the path may be a link or /dev/stdout."""
    with as_input_error(f"{path} can't be written", "Choose another file."):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    say(f"Wrote {path}")
