"""`report`: the figures of one or more runs."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from engine.cli import DONE, INCOMPLETE
from engine.errors import InputError
from engine.metrics.summary import Report, summarize
from engine.records.run import Run
from engine.report.markdown import render_markdown
from engine.report.spreadsheet import render_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, finished or in progress")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON, in place of the tables")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each model, domain and tag")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one page that works offline")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the tables, for a pull request")


def run(args: argparse.Namespace) -> int:
    runs = [Run(path) for path in args.runs]
    for path in filter(None, (args.csv, args.markdown, args.html)):
        _spare_records(path, runs)
    report = summarize(runs)
    for path, text in _files(args, report, runs):
        _write(path, text)
    if args.json:
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
    else:
        from engine.report.terminal import print_report

        print_report(report)
    return DONE if report.complete else INCOMPLETE


def _spare_records(path: Path, runs: list[Run]) -> None:
    target = path.resolve()
    if target.suffix in (".json", ".jsonl") and any(target.is_relative_to(each.path.resolve()) for each in runs):
        raise InputError(f"{path} could be taken for one of the run's records. Choose another name or folder.")


def _files(args: argparse.Namespace, report: Report, runs: list[Run]) -> Iterator[tuple[Path, str]]:
    if args.csv:
        yield args.csv, render_csv(report)
    if args.markdown:
        yield args.markdown, render_markdown(report)
    if args.html:
        from engine.report.html import render_html

        yield args.html, render_html(report, runs)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}. Choose another file.") from None
    print(f"Wrote {path}", file=sys.stderr)
