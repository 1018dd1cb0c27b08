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


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
