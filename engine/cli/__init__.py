"""The command line. Each verb is a module with `add_arguments(parser)` and `run(args) -> exit status`."""

import argparse
import faulthandler
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import NoReturn

from engine.errors import InputError, suggest
from engine.exiting import exit_promptly
from engine.output import discard_output, reserve_output, standard_output
from engine.terminal import say
from engine.version import VERSION

DONE, FAILED, BAD_INPUT, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
_PIPE_CLOSED = 141  # as a shell reports it. Never 0, since the output that was lost may have told of a failure

VERBS = {
    "tasks": "List a campaign's tasks",
    "validate": "Prove each task solvable and each check able to fail",
    "plan": "Estimate trials, tokens, cost and time, spending nothing",
    "init": "Write a working project to start from",
    "draft": "Draft a task's expected effects, or a whole task from an incident",
    "report": "Report on runs, finished or in progress",
    "view": "Browse every trial in a live page",
    "show": "Read one trial, or list failures or passes",
    "rerun": "Run one trial again in the foreground",
    "regrade": "Apply corrected checks to stored trials, or verify a run",
    "compare": "Compare two models or runs, task by task",
    "gate": "Give a CI verdict on a run",
    "grade": "Judge a before and an after database against a task",
    "import": "Read another harness's results into a run",
    "serve": "Offer a campaign's tasks over OpenEnv and MCP",
    "export": "Write failures or training data as JSON Lines",
    "synth": "Make new validated tasks from a run's failures",
}
_RUN = "Run a campaign, or resume it, then print its report."
_GUESSES = {
    "run": "To run a campaign, name only its file: statecheck CAMPAIGN.toml",
    "resume": "To resume a campaign, run it again: statecheck CAMPAIGN.toml",
    "help": "See statecheck --help.",
}


def script() -> NoReturn:
    if sys.argv[1:2] != ["report"]:  # which runs no code of the user's, and may be told to write to /dev/stdout
        reserve_output()
    faulthandler.enable(2, all_threads=False)  # so that code which crashes the process is named
    exit_promptly(main())


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in standard_output(), sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for a terminal that can't show some model's words
    try:
        return _dispatch(words or ["--help"])
    except InputError as error:
        say(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # piped into `head`, say
        discard_output()
        return _PIPE_CLOSED


def _dispatch(words: list[str]) -> int:
    verb = words[0]
    if verb in VERBS:
        parser = argparse.ArgumentParser(prog=f"statecheck {verb}", description=f"{VERBS[verb]}.")
        module, words = import_module(f"engine.cli.{'import_' if verb == 'import' else verb}"), words[1:]
    elif verb.isalpha() and not os.path.exists(verb):
        advice = _GUESSES.get(verb) or suggest(verb, VERBS)
        raise InputError(f'"{verb}" is neither a command nor a campaign file. {advice}')
    else:
        parser = argparse.ArgumentParser(
            prog="statecheck",
            description=_RUN,
            epilog="other commands, each with its own --help:\n"
            + "\n".join(f"  {name:<10}{summary}" for name, summary in VERBS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="version", version=f"statecheck {VERSION}")
        module = import_module("engine.cli.run")
    module.add_arguments(parser)
    with redirect_stdout(standard_output()):  # for --help and --version
        args = parser.parse_args(words)
    status: int = module.run(args)
    return status
