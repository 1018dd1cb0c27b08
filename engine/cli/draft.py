import argparse
import re
import tomllib
from pathlib import Path
from typing import Any

import anyio
import tomli_w

from engine.cli import DONE
from engine.config.campaign import load_campaign
from engine.errors import InputError
from engine.files.documents import read_toml
from engine.files.text import read_text
from engine.files.writing import replace_file
from engine.output import print_output
from engine.suites.draft import draft
from engine.suites.lint import lint_case
from engine.suites.task_file import change_data, read_tasks

_HEADING = """\
# Drafted from the reference calls, so a bug in a tool is in here too. Check each value against the policy,
# and replace free text with { any = true } or { contains = [...] }. A value that varied between two plays is left open.
"""
_TASK_HEADING = re.compile(r"^(?:#.*\n)*\[\[tasks\]\]", re.MULTILINE)  # with the comment above it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("task", help="the task's id")
    parser.add_argument("--write", action="store_true", help="add it to the task's file instead of printing it")


def run(args: argparse.Namespace) -> int:
    case = load_campaign(args.campaign).unlinted_case(args.task)
    lint_case(case, drafting=True)
    try:
        changes = anyio.run(draft, case)
    except InputError as error:
        raise InputError(f"{case.where}: {error}") from None
    if not changes:
        raise InputError(f"{case.where}: its reference calls change nothing, so there is nothing to draft.")
    path = Path(case.source)
    document = read_toml(path) if path.suffix == ".toml" else {}
    heading = "[[tasks.expect]]" if "tasks" in document else "[[expect]]"
    text = _HEADING + "\n".join(f"{heading}\n{_lines(change_data(change))}" for change in changes)
    if not args.write:
        print_output(text, end="")
    elif document and not case.task.expect and (whole := _with_draft(path, case.task.name, text)):
        replace_file(path, whole.encode())
        print_output(
            f"Added {len(changes)} expected change{'s' if len(changes) > 1 else ''} to {path}. Review the draft."
        )
    else:
        raise InputError(
            f"{path}: --write needs a task in TOML that has no expect yet, and is alone or under a [[tasks]] heading. "
            "Leave it out, and paste."
        )
    return DONE


def _with_draft(path: Path, name: str, text: str) -> str | None:
    """The file with the draft after that task, or None if it would then mean anything else."""
    source, place = read_text(path), [task.name for task in read_tasks(path)].index(name)
    later = [found.start() for found in _TASK_HEADING.finditer(source)][place + 1 :]
    end = later[0] if later else len(source)
    whole = f"{source[:end].rstrip()}\n\n{text}\n{source[end:]}".rstrip() + "\n"
    wanted, drafted = read_toml(path), tomllib.loads(text)
    if "tasks" in wanted:
        wanted["tasks"][place] |= drafted["tasks"]
    else:
        wanted |= drafted
    try:
        return whole if tomllib.loads(whole) == wanted else None
    except tomllib.TOMLDecodeError:
        return None


def _lines(data: dict[str, Any]) -> str:
    return "".join(f"{_pair(key, value)}\n" for key, value in data.items())


def _pair(key: str, value: Any) -> str:
    return tomli_w.dumps({key: 0}).removesuffix("0\n") + _inline(value)


def _inline(value: Any) -> str:
    """tomli_w would give each nested table a heading of its own."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(key, item) for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": "null" if value is None else value}).removeprefix("v = ").rstrip("\n")
