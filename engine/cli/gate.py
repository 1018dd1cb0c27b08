"""`gate`: a CI verdict on a run."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from engine.cli import DONE, FAILED
from engine.config.campaign import campaign_of
from engine.config.manifest import manifest_for
from engine.errors import InputError
from engine.files.writing import as_input_error, replace_file
from engine.output import discard_output, print_output
from engine.records.folders import mention_newer_runs
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report.gate.evaluate import GateOptions, evaluate
from engine.report.gate.output import render_junit, render_text
from engine.report.gate.rules import Rules, read_rules
from engine.running.loop import run_loop

_DETAILS = """\
checks that no rule can waive:
  complete   every planned trial is graded
  undamaged  every record can be read back
  recent     the oldest trial is within max_age_days, and none is dated over a
             day ahead. Resuming or regrading doesn't make a run younger
  current    the campaign's models, tasks, backends, repeats, shared settings
             and pinned files have not changed since the run. Installed
             libraries are not pinned, nor are agents passed to engine.run

rules:
  A threshold is met at equality. A glob that matches nothing is an error.
  A known failure holds through the day on which it expires, in UTC. Its tasks
  are left out of every check but the approval rule.
  In an adaptive run, min_pass_at_1 is tested on each task's first four repeats,
  and also fails if later failures put it out of reach. With
  stop_at_first_failure there is no pass@1, so min_pass_at_1 fails.
  An imported run has no dates, so it fails if the rules set max_age_days.

regressions:
  A fall fails if it is beyond chance and larger than the margin, either in one
  task's pass rate or in pass@1. If a run stops at first failures, the share of
  dependable tasks stands in for pass@1. In an adaptive run, later repeats count
  towards the margin too. If there are too few repeats to tell any fall from
  chance, the check is skipped, but a fall in pass@1 over the margin fails.
  Tasks that are new, changed or gone are listed as SKIP, and fail nothing here.
  Each model is paired with the baseline's model of that name, or its only one.
  The check fails if the baseline is incomplete or damaged, if it has no task
  that is the same test, or if only one side is simulated. It also fails if the
  runs differ in their user, judge, claims, approver, limits, faults, grading
  rules or source. The seed may differ.

human approval:
  A workflow needs it if a reference of its tasks calls an irreversible tool.
  A replay is a gated run that passed the four checks above. It counts once, on
  the UTC day of its oldest trial. It clears if at least 40% of the workflow's
  tasks were dependable in it. A task that was missing from it, or whose rubrics
  went unjudged, counts as not dependable.
  Approval may be dropped if this run clears, and so does every replay back to
  one at least 7 days older, with no gap of 14 days or more. Those replays must
  have the same model, settings, guards and repeats. Imported runs, and runs
  behind the approval guard, earn nothing.
  The history is a SQLite file, made on first use. It does not need the old runs.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _DETAILS, argparse.RawDescriptionHelpFormatter
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--rules", type=Path, metavar="FILE", help="TOML; without it, every task must pass every time")
    parser.add_argument("--model", help="the one entry to judge (default: all)")
    parser.add_argument("--baseline", type=Path, metavar="RUN", help="fail on a regression against this run")
    parser.add_argument("--history", type=Path, metavar="FILE", help="add the run here, and apply the approval rule")
    parser.add_argument("--allow-crashes", action="store_true", help="judge a crashed agent by the state that it left")
    parser.add_argument("--junit", type=Path, metavar="FILE.xml", help="write every check as JUnit XML")
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(args.run, args.baseline)
    stored = Run(args.run)
    rules = read_rules(args.rules, stored) if args.rules else Rules()
    rules.allow_crashes |= args.allow_crashes
    _check_flags(args, rules, stored)
    baseline = Run(args.baseline) if args.baseline else None
    campaign = None
    if stored.manifest.source == "statecheck":
        loaded = campaign_of(stored, args.campaign)
        campaign = _narrowed(manifest_for(loaded.select(loaded.agents.values()), stored.path), args.model)
    stored.manifest = _narrowed(stored.manifest, args.model)
    result = run_loop(
        evaluate, stored, GateOptions(rules=rules, campaign=campaign, baseline=baseline, history=args.history)
    )
    try:
        print_output(render_text(result))
    except BrokenPipeError:  # the verdict matters more than its explanation
        discard_output()
    if args.junit:
        with as_input_error(f"{args.junit} can't be written", "Choose another file."):
            replace_file(args.junit, render_junit(result))
    return DONE if result.passed else FAILED


def _check_flags(args: argparse.Namespace, rules: Rules, stored: Run) -> None:
    if args.model is not None:
        stored.require_model(args.model)
    if args.baseline and args.baseline.resolve() == args.run.resolve():
        raise InputError(f"{args.run} can't be its own baseline. Name an earlier run.")
    if args.junit and args.junit.suffix.lower() != ".xml":
        raise InputError(f"--junit would overwrite {args.junit}. Name a file that ends in .xml.")
    for name, workflow in rules.workflows.items():
        if not (workflow.human_approval or args.history):
            raise InputError(f"{args.rules}: workflows.{name} has dropped human approval, so it needs --history.")


def _narrowed(manifest: Manifest, model: str | None) -> Manifest:
    return replace(manifest, models={name: pin for name, pin in manifest.models.items() if model in (None, name)})
