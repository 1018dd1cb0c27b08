"""`compare`: two models of a run, or two runs, paired by task."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from engine import pins
from engine.cli import DONE, INCOMPLETE
from engine.errors import InputError, some
from engine.metrics.changes import Changes, find_changes, pair_tasks
from engine.metrics.counts import read_statuses
from engine.metrics.figures import Comparison, ModelReport, TaskFacts
from engine.metrics.paired import compare
from engine.metrics.summary import FORMAT, label_runs, model_names, summarize
from engine.output import print_output, write_output
from engine.records.folders import mention_newer_runs
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report import tables
from engine.report.task_changes import OVERALL, Side, TaskChange, explain, power_warning
from engine.report.terminal import print_lines, print_table
from engine.terminal import printable

_LISTED_TASKS = 10
_DETAILS = """\
what is compared:
  RUN                        its two models
  RUN --models OLD NEW       those two
  RUN RUN                    each model that they share, or their only models
  RUN RUN --models OLD NEW   one from each

Each task gets an exact test, which allows for the number of tasks and models
and leaves out errors. The table's intervals answer another question: how much
the change might differ on other tasks like these. They resample families.

--json prints {"format", "comparisons", "notes"}. In each comparison,
`task_changes` has the tasks that changed beyond chance, and `overall` is
"worse", "better", "within chance", or null while a run is unfinished.

The exit status is 3 if either side is incomplete. Otherwise it is 0, whichever
side is better: use `statecheck gate` to fail a build.
"""


class _Result(NamedTuple):
    paired: Comparison
    changes: Changes
    named: list[TaskChange]
    warnings: list[str]
    pins: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _DETAILS, argparse.RawDescriptionHelpFormatter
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
    mention_newer_runs(args.first, args.second)
    runs = label_runs([Run(path) for path in (args.first, args.second or args.first)])
    labels = list(runs)
    old, new = runs[labels[0]], runs[labels[-1]]
    pairs = _pairs(old, new, args.models)
    report = summarize([old, new], intervals=False)
    names, models = model_names(runs), {model.name: model for model in report.models}
    statuses = {label: read_statuses(each) for label, each in runs.items()}
    tasks = pins.comparable_tasks(old.manifest, new.manifest)
    results = []
    for baseline, candidate in pairs:
        before, after = models[names[labels[0], baseline]], models[names[labels[-1], candidate]]
        counts = pair_tasks(before, statuses[labels[0]][baseline], after, statuses[labels[-1]][candidate], tasks)
        changes = find_changes(counts, comparisons=len(pairs))
        results.append(
            _Result(
                paired=_paired(before, after, report.tasks, tasks, changes),
                changes=changes,
                named=explain(changes, Side(old, baseline), Side(new, candidate)),
                warnings=_warnings(changes, old.manifest, new.manifest, len(report.tasks)),
                pins=pins.differences(old.manifest, baseline, new.manifest, candidate),
            )
        )
    if args.json:
        document = {"format": FORMAT, "comparisons": [_as_json(result) for result in results], "notes": report.notes}
        write_output(msgspec.json.encode(document) + b"\n")
    else:
        for index, result in enumerate(results):
            if index:
                print_output()
            _print(result, tables.every_time(report.models))
        print_lines([f"Note: {note}" for note in report.notes], "yellow")
    return DONE if all(result.paired.complete for result in results) else INCOMPLETE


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


def _paired(
    before: ModelReport, after: ModelReport, facts: dict[str, TaskFacts], comparable: list[str], changes: Changes
) -> Comparison:
    """Without the tasks that changed. Where all did, as between two harnesses, the figures come with no answer."""
    if not comparable:
        answer = "No answer: no task is the same test in both runs, so these changes may not be the agent's."
        return msgspec.structs.replace(compare(before, after, facts), gain=None, answer=answer)
    by_chance = changes.overall == "worse" or (changes.overall != "better" and not changes.better)
    return compare(before, after, {task: facts[task] for task in comparable}, by_chance=by_chance)


def _warnings(changes: Changes, old: Manifest, new: Manifest, tasks: int) -> list[str]:
    warnings = []
    if untested := tasks - len(changes.pairs):
        warnings.append(
            f"Tasks not tested for a change: {untested:,} of {tasks:,}. "
            "A task needs graded trials in both runs, and the same request, data and checks."
        )
    if unlike := pins.unlike_settings(old, new):
        warnings.append(f"The runs differ in their settings for {some(unlike, 9)}, so a change may not be the agent's.")
    if warning := power_warning(changes):
        warnings.append(warning)
    return warnings


def _as_json(result: _Result) -> dict[str, Any]:
    return msgspec.structs.asdict(result.paired) | {
        "overall": result.changes.overall,
        "task_changes": result.named,
        "warnings": result.warnings,
        "pins": result.pins,
    }


def _print(result: _Result, all_n: str) -> None:
    paired = result.paired
    print_table(tables.comparison(paired, all_n))
    print_lines([paired.answer], "bold")
    _print_tasks("worse", [change for change in result.named if change.worse])
    _print_tasks("better", [change for change in result.named if not change.worse])
    if result.changes.pairs and not result.named:
        print_lines(["No single task got worse or better beyond chance."])
    if result.changes.pairs:
        print_lines([OVERALL[result.changes.overall]])
    print_lines(result.warnings, "yellow")
    for title, lines in (
        (f"Dependable tasks gained ({len(paired.gained):,}):", _listed(paired.gained)),
        (f"Dependable tasks lost ({len(paired.lost):,}):", _listed(paired.lost)),
        ("What differs in the pins:", result.pins or ["nothing"]),
    ):
        if lines:
            print_lines([title, *(f"  {line}" for line in lines)])


def _print_tasks(direction: str, changes: list[TaskChange]) -> None:
    """The lines are not wrapped, so that a command can be copied. Only the first tasks come with their findings."""
    if changes:
        print_lines([f"Tasks that got {direction} beyond chance ({len(changes):,}):"], "bold")
    for index, change in enumerate(changes):
        counts, *explanation = change.lines()
        print_output(printable(f"  {change.task}   {counts}"))
        if index < _LISTED_TASKS:
            for line in explanation:
                print_output(printable(f"    {line}"))


def _listed(tasks: list[str]) -> list[str]:
    if len(tasks) <= _LISTED_TASKS:
        return tasks
    return [*tasks[:_LISTED_TASKS], f"and {len(tasks) - _LISTED_TASKS:,} more, which --json lists"]
