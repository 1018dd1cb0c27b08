"""`gate`: a CI verdict on a run."""

import argparse
import os
import sys
from pathlib import Path

from msgspec.structs import replace

from engine.cli import DONE, FAILED
from engine.config.campaign import campaign_of
from engine.config.manifest import manifest_for
from engine.errors import InputError, suggest
from engine.records.log import replace_file
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report.gate.output import render_junit, render_text
from engine.report.gate.rules import Rules, read_rules
from engine.report.gate.ruling import Gate, rule_on
from engine.running.loop import run_loop


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--rules", type=Path, metavar="FILE", help="TOML; without it, every task must pass every time")
    parser.add_argument("--model", help="the one entry to judge (default: all)")
    parser.add_argument("--baseline", type=Path, metavar="RUN", help="fail on a regression against this run")
    parser.add_argument("--history", type=Path, metavar="FILE", help="add the run here, and apply the approval rule")
    parser.add_argument("--junit", type=Path, metavar="FILE.xml", help="write every check as JUnit XML")
    parser.add_argument("--campaign", type=Path, metavar="FILE", help="if it has moved since the run")


def run(args: argparse.Namespace) -> int:
    stored = Run(args.run)
    rules = read_rules(args.rules, stored.manifest) if args.rules else Rules()
    _check_flags(args, rules, stored)
    baseline = Run(args.baseline) if args.baseline else None
    campaign = None
    if stored.manifest.source == "statecheck":
        loaded = campaign_of(stored, args.campaign)
        campaign = _narrowed(manifest_for(loaded.select(loaded.agents.values()), stored.path), args.model)
    stored.manifest = _narrowed(stored.manifest, args.model)
    ruling = run_loop(rule_on, stored, Gate(rules=rules, campaign=campaign, baseline=baseline, history=args.history))
    _print(render_text(ruling))
    if args.junit:
        try:
            replace_file(args.junit, render_junit(ruling))
        except OSError as error:
            raise InputError(f"{args.junit} can't be written: {error.strerror}. Choose another file.") from None
    return DONE if ruling.passed else FAILED


def _check_flags(args: argparse.Namespace, rules: Rules, stored: Run) -> None:
    models = [name for name, pin in stored.manifest.models.items() if pin.active]
    if args.model is not None and args.model not in models:
        raise InputError(f'{args.run} has no model "{args.model}". {suggest(args.model, models)}')
    if args.baseline and args.baseline.resolve() == args.run.resolve():
        raise InputError(f"{args.run} can't be its own baseline. Name an earlier run.")
    if args.junit and args.junit.suffix.lower() != ".xml":
        raise InputError(f"--junit would overwrite {args.junit}. Name a file that ends in .xml.")
    for name, workflow in rules.workflows.items():
        if not (workflow.human_approval or args.history):
            raise InputError(f"{args.rules}: workflows.{name} has dropped human approval, so it needs --history.")


def _narrowed(manifest: Manifest, model: str | None) -> Manifest:
    return replace(manifest, models={name: pin for name, pin in manifest.models.items() if model in (None, name)})


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the verdict matters more than its explanation
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
