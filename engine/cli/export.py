"""`export`: a run's failures, or its trials as training data."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from engine.cli import DONE
from engine.errors import InputError
from engine.records.folders import mention_newer_runs
from engine.records.manifest import FIRST_REPEATS
from engine.records.run import Run
from engine.records.trial import Trial
from engine.synthesis.failures import write_failures
from engine.synthesis.training import HELD_OUT, held_out_path, write_training
from engine.terminal import say

_LISTED_CAUSES = 10
_DETAILS = """\
formats:
  sft         a passing trial, up to the agent's last message
  preference  each distinct failure, paired with the pass of the same task that
              it follows for longest. `prompt` is what the two share. `chosen`
              and `rejected` run to the end, with tool results and user replies
  failures    each failed trial, grouped by cause with the commonest first

fields of a failure:
  cause       how and where it failed, as in "wrong_update: wrong orders.status"
  model, simulated, task, family, repeat
              which trial it is
  signature, silent, ending
              the kind of failure, as reports give it
  expected    the task's checks, read from the run's campaign. It is null if
              the campaign is gone or the checks have changed
  effects     the net changes that the trial made
  findings    each departure from what was expected, with the expected value
  history     the earlier turns, only if the task starts in mid-conversation
  transcript  every message, call and result
  format      the version of these lines: 1

Training data leaves out, and counts:
  - a transcript that repeats another, or lacks its system prompt and tools
  - a pass that was cut off, undid a write or made a faulty claim
  - a pass whose rubrics went unjudged, since it is not known to be right
  - from sft, a trial that starts in mid-conversation, since the model did not
    write the earlier turns
  - a trial in which a guard stepped in, since the model had help
  - a trial in which the agent used its own tools, whose calls are not recorded
  - a trial with a fault of the simulated user, a late crash, a call left as
    text, or arguments that are not a JSON object"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _DETAILS, argparse.RawDescriptionHelpFormatter
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--format", required=True, choices=("failures", "sft", "preference"))
    parser.add_argument("--output", required=True, type=Path, metavar="FILE")
    parser.add_argument("--model", action="append", metavar="NAME", help="only this model's trials; may be repeated")
    parser.add_argument("--silent", action="store_true", help="of the failures, only the silent ones")
    parser.add_argument(
        "--include-simulated",
        action="store_true",
        help="let simulated models into training data; they replay reference solutions, so they teach those",
    )
    parser.add_argument(
        "--held-out",
        type=float,
        default=HELD_OUT,
        metavar="SHARE",
        help=f"the share of families whose training data goes to a second file (default: {HELD_OUT})",
    )


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(args.run)
    source = Run(args.run)
    models = args.model or source.active_models
    for name in models:
        source.require_model(name)
    if not 0 <= args.held_out < 1:
        raise InputError("--held-out is a share of the families: at least 0, and under 1.")
    if args.silent and args.format == "sft":
        raise InputError("--silent selects among failures, and sft holds only passes. Leave it out.")
    if _is_record(args.output.resolve(), args.run.resolve()):
        raise InputError(f"{args.output} is among the run's own records. Choose another output.")
    trials = (trial for trial in source.trials() if trial.model in models)
    if args.silent:
        trials = (trial for trial in trials if trial.status != "fail" or trial.silent)
    if args.format == "failures":
        _failures(source, trials, args)
    else:
        _training(source, trials, args)
    if source.manifest.adaptive and source.manifest.may_lack_repeats:
        say(
            "The run is adaptive, so tasks that pass have more trials, and these counts are not rates. "
            f"Repeats 0 to {FIRST_REPEATS - 1} are a fair sample."
        )
    if source.damage:
        say(f"{len(source.damage):,} damaged records in {args.run}, the first at {min(source.damage)}.")
    return DONE


def _is_record(path: Path, run: Path) -> bool:
    return path == run / "manifest.json" or (path.parent.parent == run and path.parent.is_dir())


def _failures(source: Run, trials: Iterable[Trial], args: argparse.Namespace) -> None:
    causes, unexplained = write_failures(source, trials, args.output)
    say(f"Wrote {causes.total():,} failures, of {len(causes):,} causes, to {args.output}.")
    for cause, count in causes.most_common(_LISTED_CAUSES):
        say(f"{count:>7,}  {cause}")
    if unexplained:
        say(f"{unexplained:,} have no `expected`: the run's campaign is missing, or its checks have changed.")


def _training(source: Run, trials: Iterable[Trial], args: argparse.Namespace) -> None:
    written = write_training(
        source, trials, args.format, args.output, held_out=args.held_out, simulated=args.include_simulated
    )
    say(f"Wrote {written.train:,} lines to {args.output}.")
    if written.held_out:
        families = ", ".join(sorted(written.held_out_families))
        say(f"Wrote {written.held_out:,} lines to {held_out_path(args.output)}, from the held-out {families}.")
    for reason, count in written.left_out.most_common():
        say(f"Left out {count:,} trials, because {reason}.")
