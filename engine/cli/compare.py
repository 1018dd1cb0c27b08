"""`compare`: two models of a run, or two runs, paired by task."""

import argparse
from pathlib import Path

import msgspec

from engine import pins
from engine.cli import DONE, INCOMPLETE
from engine.errors import InputError, some
from engine.metrics.figures import Comparison
from engine.metrics.paired import compare
from engine.metrics.summary import FORMAT, label_runs, model_names, summarize
from engine.output import print_output, write_output
from engine.records.run import Run
from engine.report import tables
from engine.report.terminal import print_lines, print_table

_LISTED_TASKS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="RUN", help="the baseline's run")
    parser.add_argument("second", type=Path, metavar="RUN", nargs="?", help="the candidate's run, if it is another")
    parser.add_argument(
        "--models",
        nargs=2,
        metavar=("BASELINE", "CANDIDATE"),
        help="default: the only two models, or each model that two runs share",
    )
    parser.add_argument("--json", action="store_true", help="print the comparisons as JSON")


def run(args: argparse.Namespace) -> int:
    runs = label_runs([Run(path) for path in (args.first, args.second or args.first)])
    labels = list(runs)
    old, new = runs[labels[0]], runs[labels[-1]]
    pairs = _pairs(old, new, args.models)
    report = summarize([old, new], intervals=False)
    names, models = model_names(runs), {model.name: model for model in report.models}
    results = [
        (
            compare(models[names[labels[0], baseline]], models[names[labels[-1], candidate]], report.tasks),
            pins.differences(old.manifest, baseline, new.manifest, candidate),
        )
        for baseline, candidate in pairs
    ]
    if args.json:
        comparisons = [msgspec.structs.asdict(paired) | {"pins": changes} for paired, changes in results]
        document = {"format": FORMAT, "comparisons": comparisons, "notes": report.notes}
        write_output(msgspec.json.encode(document) + b"\n")
    else:
        for index, (paired, changes) in enumerate(results):
            if index:
                print_output()
            _print(paired, changes, tables.every_time(report.models))
        print_lines([f"Note: {note}" for note in report.notes], "yellow")
    return DONE if all(paired.complete for paired, _ in results) else INCOMPLETE


def _pairs(old: Run, new: Run, chosen: list[str] | None) -> list[tuple[str, str]]:
    if chosen:
        old.require_model(chosen[0])
        new.require_model(chosen[1])
        return [(chosen[0], chosen[1])]
    before, after = old.active_models, new.active_models
    if old is new:
        pairs = [(before[0], before[1])] if len(before) == 2 else []
    elif len(before) == len(after) == 1:
        pairs = [(before[0], after[0])]
    else:
        pairs = [(name, name) for name in before if name in after]
    if not pairs:
        known = list(dict.fromkeys(before + after))
        raise InputError(
            f"Say what to compare: two runs, or --models BASELINE CANDIDATE. The models are {some(known, 20)}."
        )
    return pairs


def _print(paired: Comparison, changes: list[str], all_n: str) -> None:
    print_table(tables.comparison(paired, all_n))
    print_lines([paired.answer], "bold")
    for title, lines in (
        (f"Dependable tasks gained ({len(paired.gained):,}):", _listed(paired.gained)),
        (f"Dependable tasks lost ({len(paired.lost):,}):", _listed(paired.lost)),
        ("What differs in the pins:", changes or ["nothing"]),
    ):
        if lines:
            print_lines([title, *(f"  {line}" for line in lines)])


def _listed(tasks: list[str]) -> list[str]:
    if len(tasks) <= _LISTED_TASKS:
        return tasks
    return [*tasks[:_LISTED_TASKS], f"and {len(tasks) - _LISTED_TASKS:,} more, which --json lists"]
