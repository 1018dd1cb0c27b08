import argparse
from typing import get_args

from engine.cli import DONE
from engine.cli.picking import add_trial_arguments, picked
from engine.errors import InputError, some
from engine.output import print_output
from engine.records.folders import mention_newer_runs
from engine.records.run import Run
from engine.records.trial import CUT_SHORT, Signature, Status, Trial
from engine.report.trial_text import transcript_text, verdict_text
from engine.terminal import counted, printable

_NOTED = frozenset({"detour", "side_effect", "late_crash"})
_OUTCOMES = {"pass": "passed", "fail": "failed", "error": "ended in an error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_arguments(parser)
    parser.add_argument(
        "--status", choices=get_args(Status), help="list only trials with this status (default: failures and errors)"
    )
    parser.add_argument("--silent", action="store_true", help="list only silent failures")
    parser.add_argument("--signature", choices=get_args(Signature), help="list only failures with this signature")
    parser.add_argument(
        "--field",
        metavar="TABLE.COLUMN",
        help="list only failures in which that field is wrong, was not changed, or should not have changed",
    )
    parser.add_argument("--limit", type=int, default=20, help="list at most this many (default: 20)")
    parser.epilog = "When --model, --task and --repeat leave one trial, it is shown whole."


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(args.run)
    stored = Run(args.run)
    trials = picked(stored, args)
    if not trials:
        repeats = stored.manifest.repeats
        planned = args.repeat is None or 0 <= args.repeat < repeats
        reason = "It has not been run." if planned else f"It has {repeats} repeats, counted from 0."
        raise InputError(f"{args.run} holds no such trial. {reason}")
    if len(trials) == 1 and args.status in (None, trials[0].status):
        print_output(f"{transcript_text(stored.detail(trials[0]))}\n\n{_verdict(stored, trials[0])}")
        return DONE
    listed = sorted((trial for trial in trials if _wanted(trial, args)), key=lambda trial: trial.status == "pass")
    advice = ""
    if args.field:
        fields = [_faulty_fields(stored, trial) for trial in listed]
        listed = [trial for trial, own in zip(listed, fields, strict=True) if args.field in own]
        advice = "" if listed else _about_fields(sorted(set[str]().union(*fields)))
    shown = listed[: max(args.limit, 0)]
    for trial in shown:
        print_output(_verdict(stored, trial), end="\n\n")
    if len(shown) < len(listed):
        advice = f" The list stops after {len(shown):,}. Raise --limit to see more."
    print_output(printable(_count(listed, len(trials), args) + advice))
    return DONE


def _faulty_fields(stored: Run, trial: Trial) -> set[str]:
    """Each `table.column` that a finding names. The slim record has only those with a wrong value."""
    if set(trial.kinds or ()) <= {"wrong"}:
        return set(trial.fields)
    return {f"{finding.table}.{finding.field}" for finding in stored.detail(trial).findings if finding.field}


def _about_fields(others: list[str]) -> str:
    advice = " --field matches findings about one field, and not those about a whole row that is missing or extra."
    return f"{advice} These fields have findings: {some(others, 20)}." if others else advice


def _count(listed: list[Trial], total: int, args: argparse.Namespace) -> str:
    filters = ["--silent"] if args.silent else []
    filters += [f"--{name} {value}" for name in ("signature", "field") if (value := getattr(args, name))]
    trials = counted(total, "trial")
    if filters:
        status = [f"--status {args.status}"] if args.status else []
        return f"{len(listed):,} of {trials} matched {' '.join(status + filters)}."
    if args.status:
        return f"{len(listed):,} of {trials} {_OUTCOMES[args.status]}."
    passes = sum(trial.status == "pass" for trial in listed)
    noted = f" Another {passes:,} passed, but were cut short, crashed or undid a write." if passes else ""
    return f"{len(listed) - passes:,} of {trials} did not pass.{noted}"


def _wanted(trial: Trial, args: argparse.Namespace) -> bool:
    needs_a_look = trial.status != "pass" or trial.ending in CUT_SHORT or not _NOTED.isdisjoint(trial.flags)
    return (
        (trial.status == args.status if args.status else needs_a_look)
        and (bool(trial.silent) or not args.silent)
        and args.signature in (None, trial.signature)
    )


def _verdict(stored: Run, trial: Trial) -> str:
    return verdict_text(trial, stored.detail(trial), simulated=stored.manifest.models[trial.model].simulated)
