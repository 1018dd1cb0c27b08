"""`synth`: new validated tasks where a target fails and a teacher passes."""

import argparse
from functools import partial
from pathlib import Path

from engine.cli import DONE, FAILED, INCOMPLETE, INTERRUPTED
from engine.errors import InputError
from engine.output import print_output
from engine.records.run import Run
from engine.running.loop import run_loop
from engine.synthesis.candidates import Interrupted
from engine.synthesis.round import Round, RoundOptions
from engine.terminal import printable, say

_MAX_COUNT, _MAX_VARIANTS = 20_000, 100
_DETAILS = """\
the output folder:
  backends/, tasks/  an ordinary suite, with a campaign.toml to validate it.
                     An app or server outside a backend's folder is not copied
  teacher*.jsonl     the teacher's passes, as `export --format sft` writes them
  cards.json         the tags, tools or backends where the target is weak
  funnel.json        what was made, rejected and kept, and the cost
  rejected.jsonl     each rejected task, with its gate and the reason
  run/               the trials. `export --format preference` on this run pairs
                     the teacher's passes with the target's failures

gates, which reject a task:
  malformed   it is not a task, or names an unknown table, column or tool
  off_card    it lacks the tag, tool or backend that it was made for
  unsolvable  its own reference solution can't pass
  trivial     doing nothing passes, or a wrong outcome does
  duplicate   it is too like a task of RUN, or an earlier new task
  errors      one of its trials ended in an error
  too_easy    the target passes more than 1 of 3 trials
  too_hard    the teacher passes fewer than 2 of 3 trials

After any of the first four gates, a writer is told why and gets two more tries.
Its task is read as JSON, and may have 100,000 characters, 100 reference calls
and 5 invariants, each a single SELECT of up to five seconds. Its reference
calls are made as an agent's are: on a backend with no tools, that is any SQL.

A source of tasks is given up after 12 rejections in a row. The exit status is
1 if all are given up before --count is reached. It is 3 if the budget, a
provider or errors stopped the work. To resume, repeat the command with the
same flags: no finished trial or reply is paid for again."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _DETAILS, argparse.RawDescriptionHelpFormatter
    parser.add_argument("run", type=Path, metavar="RUN", help="a run of both the target and the teacher")
    parser.add_argument("--target", required=True, metavar="NAME", help="the model to improve")
    parser.add_argument("--teacher", required=True, metavar="NAME", help="a stronger model")
    parser.add_argument("--output", required=True, type=Path, metavar="FOLDER", help="a new suite, or one to resume")
    parser.add_argument(
        "--count",
        type=int,
        default=100,
        metavar="N",
        help=f"tasks to keep, variants included (default: 100, most: {_MAX_COUNT:,})",
    )
    parser.add_argument(
        "--variants", type=int, default=2, metavar="N", help="variations to try of each task that is kept (default: 2)"
    )
    parser.add_argument(
        "--writer",
        metavar="NAME",
        help="one of the campaign's models, with an endpoint, to write the tasks (default: redraw Python families)",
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
    print_output(printable("\n".join(funnel.lines())))
    if stop:
        say(f"{stop} The same command resumes.")
        return INTERRUPTED if isinstance(stop, Interrupted) else INCOMPLETE
    if funnel.kept < args.count:
        say(f"Every source ran dry at {funnel.kept:,} of {args.count:,} tasks. {args.output}/rejected.jsonl says why.")
        return INCOMPLETE if funnel.rejected["errors"] else FAILED
    return DONE
