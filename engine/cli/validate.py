import argparse
from collections.abc import Collection
from pathlib import Path

import anyio

from engine.cli import DONE, FAILED
from engine.config.settings import read_settings
from engine.errors import InputError
from engine.output import print_output
from engine.running.slow_work import SlowWork
from engine.suites.lint import lint_case, lint_data
from engine.suites.protocol import Case
from engine.suites.selection import select
from engine.suites.validate import problems
from engine.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")


def run(args: argparse.Namespace) -> int:
    cases = select(read_settings(args.campaign).suites, args.campaign, lint=False).values()
    for backend in dict.fromkeys(case.backend for case in cases):
        lint_data(backend)
    invalid = anyio.run(_count_invalid, cases)
    print_output(f"{len(cases) - invalid} of {len(cases)} tasks are valid.")
    return FAILED if invalid else DONE


async def _count_invalid(cases: Collection[Case]) -> int:
    invalid = 0
    with SlowWork() as slow:
        for case in cases:
            with slow.step(f"{case.id}: its validation has yet to finish"):
                found = await _problems(case)
            for problem in found:
                print_output(printable(problem))
            if found:
                invalid += 1
    return invalid


async def _problems(case: Case) -> list[str]:
    try:
        lint_case(case)
        return [f"{case.where}: {problem}" for problem in await problems(case)]
    except InputError as error:
        return [str(error)]
