import argparse
from pathlib import Path

import orjson

from engine.cli import DONE
from engine.config.settings import read_settings
from engine.output import print_output, write_output
from engine.records.transcript import ToolSpec
from engine.records.values import storable
from engine.suites.selection import select
from engine.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    listing = parser.add_mutually_exclusive_group()
    listing.add_argument("--json", action="store_true", help="with each task's request and reference solution")
    listing.add_argument("--tools", action="store_true", help="list their tools instead, even if the tasks are faulty")


def run(args: argparse.Namespace) -> int:
    cases = select(read_settings(args.campaign).suites, args.campaign, lint=not args.tools).values()
    if args.tools:
        lines = (f"{case.backend.name}: {_outline(tool)}" for case in cases for tool in case.agent_tools.values())
        print_output(printable("\n".join(dict.fromkeys(lines))))
        return DONE
    if not args.json:
        print_output(printable("\n".join(case.id for case in cases)))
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
    write_output(orjson.dumps(storable(listing), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    return DONE


def _outline(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    parameters = [name if name in required else f"[{name}]" for name in tool.parameters.get("properties", {})]
    mark = "irreversible" if tool.irreversible else "writes" if tool.writes else "reads"
    return f"{tool.name}({', '.join(parameters)})   {mark}"
