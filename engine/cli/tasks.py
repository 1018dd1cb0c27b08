import argparse
from collections.abc import Sequence
from pathlib import Path

import orjson

from engine.cli import DONE
from engine.config.settings import read_settings
from engine.output import print_output, write_output
from engine.records.transcript import ToolSpec
from engine.records.values import storable
from engine.sandbox.protocol import REFERENCE_SQL
from engine.suites.folder import backends_without_tasks
from engine.suites.selection import select
from engine.suites.settings import SuiteSettings
from engine.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    listing = parser.add_mutually_exclusive_group()
    listing.add_argument("--json", action="store_true", help="with each task's request and reference solution")
    listing.add_argument(
        "--tools", action="store_true", help="list their tools instead, even if tasks are faulty or missing"
    )


def run(args: argparse.Namespace) -> int:
    suites = read_settings(args.campaign).suites
    if args.tools:
        lines = (f"{backend}: {_outline(tool)}" for backend, tool in _tools(suites, args.campaign))
        print_output(printable("\n".join(dict.fromkeys(lines))))
        return DONE
    cases = select(suites, args.campaign).values()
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


def _tools(suites: Sequence[SuiteSettings], campaign: Path) -> list[tuple[str, ToolSpec]]:
    """Each with its backend's name. A project's one folder may have no task yet."""
    if len(suites) == 1 and suites[0].kind == "folder":
        folder = suites[0].folder(campaign.parent, f"{campaign}: suites[0]")
        if backends := backends_without_tasks(folder):
            return [
                (each.name, tool) for each in backends for tool in each.tools.values() if tool.name != REFERENCE_SQL
            ]
    cases = select(suites, campaign, lint=False).values()
    return [(case.backend.name, tool) for case in cases for tool in case.agent_tools.values()]


def _outline(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    parameters = [name if name in required else f"[{name}]" for name in tool.parameters.get("properties", {})]
    mark = "irreversible" if tool.irreversible else "writes" if tool.writes else "reads"
    return f"{tool.name}({', '.join(parameters)})   {mark}"
