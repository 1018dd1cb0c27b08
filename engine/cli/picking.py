"""Picking trials out of a run, by the same flags in every command."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from engine.errors import InputError, suggest, suggest_task
from engine.records.run import Run
from engine.records.trial import Trial


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--model", help="an entry's name")
    parser.add_argument("--task", help="a task's id, or a glob")
    parser.add_argument("--repeat", type=int, help="counted from 0")


def picked(run: Run, args: argparse.Namespace) -> list[Trial]:
    models, tasks = run.manifest.models, run.manifest.tasks
    if args.model is not None and args.model not in models:
        raise InputError(f'{run.path} has no model "{args.model}". {suggest(args.model, models)}')
    names = {args.task} if args.task in tasks else {name for name in tasks if fnmatchcase(name, args.task or "*")}
    if args.task is not None and not names:
        raise InputError(f'{run.path} has no task "{args.task}". {suggest_task(args.task, tasks)}')
    trials = [
        trial
        for trial in run.trials()
        if trial.task in names and args.model in (None, trial.model) and args.repeat in (None, trial.repeat)
    ]
    return sorted(trials, key=lambda trial: (trial.task, trial.model, trial.repeat))


def picked_one(run: Run, args: argparse.Namespace) -> Trial:
    if len(trials := picked(run, args)) != 1:
        raise InputError(
            f"That picks {len(trials):,} trials of {run.path}. Pick one, with --model, --task and --repeat."
        )
    return trials[0]
