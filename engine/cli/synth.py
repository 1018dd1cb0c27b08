"""`synth`: new validated tasks where a target fails and a teacher passes."""

import argparse
from functools import partial
from pathlib import Path

from engine.cli import DONE, FAILED, INCOMPLETE, INTERRUPTED
from engine.errors import InputError
from engine.records.run import Run
from engine.running.loop import run_loop
from engine.synthesis.candidates import Interrupted
from engine.synthesis.round import Round, RoundOptions
from engine.terminal import printable, say

_MAX_COUNT, _MAX_VARIANTS = 20_000, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run of both the target and the teacher")
    parser.add_argument("--target", required=True, metavar="NAME", help="the model to improve")
    parser.add_argument("--teacher", required=True, metavar="NAME", help="a stronger model")
    parser.add_argument("--output", required=True, type=Path, metavar="FOLDER", help="a new suite, or one to resume")
    parser.add_argument("--count", type=int, default=100, metavar="N", help="tasks to keep (default: 100)")
    parser.add_argument("--variants", type=int, default=2, metavar="N", help="tried for each original (default: 2)")
    parser.add_argument(
        "--writer", metavar="NAME", help="a model to write tasks, which are otherwise drawn from families"
    )


def run(args: argparse.Namespace) -> int:
    if not (1 <= args.count <= _MAX_COUNT and 0 <= args.variants <= _MAX_VARIANTS):
        raise InputError(f"--count must be from 1 to {_MAX_COUNT:,}, and --variants from 0 to {_MAX_VARIANTS}.")
    options = RoundOptions(
        target=args.target,
        teacher=args.teacher,
        writer=args.writer,
        count=args.count,
        variants=args.variants,
        folder=args.output,
    )
    funnel, stop = run_loop(partial(Round(Run(args.run), options).run, in_terminal=True))
    print(printable("\n".join(funnel.lines())))
    if stop:
        say(f"{stop} The same command resumes.")
        return INTERRUPTED if isinstance(stop, Interrupted) else INCOMPLETE
    if funnel.kept < args.count:
        say(f"Every source ran dry at {funnel.kept:,} of {args.count:,} tasks. {args.output}/rejected.jsonl says why.")
        return INCOMPLETE if funnel.rejected["errors"] else FAILED
    return DONE
