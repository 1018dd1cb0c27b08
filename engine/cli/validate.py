import argparse
from collections.abc import Collection
from pathlib import Path

import anyio

from engine.campaign.selection import select
from engine.campaign.settings import read_settings
from engine.cli import DONE, FAILED
from engine.errors import InputError
from engine.files.terminal import printable
from engine.suites.lint import lint_data
from engine.suites.suite import Case
from engine.suites.validate import problems


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")


def run(args: argparse.Namespace) -> int:
    cases = select(read_settings(args.campaign).suites, args.campaign, lint=False).values()
    for backend in dict.fromkeys(case.backend for case in cases):
        lint_data(backend)
    invalid = anyio.run(_count_invalid, cases)
    print(f"{len(cases) - invalid} of {len(cases)} tasks are valid.")
    return FAILED if invalid else DONE


async def _count_invalid(cases: Collection[Case]) -> int:
    invalid = 0
    for case in cases:
        try:
            case.lint()
            found = [f"{case.where}: {problem}" for problem in await problems(case)]
        except InputError as error:
            found = [str(error)]
        for problem in found:
            print(printable(problem))
        invalid += bool(found)
    return invalid
