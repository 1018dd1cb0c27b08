import argparse
import sys
from pathlib import Path

import orjson

from engine.cli import DONE
from engine.config.settings import read_settings
from engine.records.values import storable
from engine.suites.selection import select
from engine.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("--json", action="store_true", help="with each task's request and reference solution")


def run(args: argparse.Namespace) -> int:
    cases = select(read_settings(args.campaign).suites, args.campaign).values()
    if not args.json:
        print(printable("\n".join(case.id for case in cases)))
        return DONE
    listing = [
        {
            "id": case.id,
            "domain": case.backend.name,
            "family": case.family,
            "tags": case.task.tags,
            "request": case.task.request,
            "reference": [{"tool": call.tool, "arguments": call.arguments} for call in case.task.reference],
            "reply": case.task.reply,
            "confirm": case.task.confirmed_tools,
        }
        for case in cases
    ]
    sys.stdout.buffer.write(orjson.dumps(storable(listing), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    return DONE
