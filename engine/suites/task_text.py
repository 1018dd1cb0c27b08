"""Writing drafts as TOML, and adding them to a task's file without disturbing the rest of it."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import tomli_w

from engine.errors import InputError
from engine.files.documents import convert, read_toml
from engine.files.text import read_text
from engine.files.writing import as_input_error, replace_file
from engine.grading.expectation import Change
from engine.suites.task import Task
from engine.suites.task_file import NULL, change_data, read_tasks, task_data

_DRAFTED = """\
# Drafted from the reference calls, so a bug in a tool is in here too. Check each value against the policy,
# and replace free text with { any = true } or { contains = [...] }. A value that varied between two plays is left open.
"""
_INCIDENT = "# Drafted from an incident. The words and the rows are real data, and nothing in them is masked.\n"
_COMMENTS = {
    "rows": "What the database held, where it differs from the backend's data and bears on this conversation.",
    "counterexamples": "What the faulty agent did. Keep it: `statecheck validate` proves that the task fails it.",
    "reference": "TO CORRECT: reference, reply and expect repeat the incident. Make them what should have happened.\n"
    "# In expect, replace text that an agent words for itself with { any = true } or { contains = [...] }.",
}
_INCIDENT_KEYS = (
    *("name", "now", "history", "request", "script", "facts", "ignore", "rows"),
    *("counterexamples", "reference", "reply", "expect"),
)
_INHERITED_KEYS = ("format", "tags", "now", "detours", "ignore")
_TASK_HEADING = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[\[[ \t]*[\"']?tasks[\"']?[ \t]*\]\]", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # TOML allows these, and a terminal acts on some


def expect_text(path: Path, changes: Sequence[Change]) -> str:
    heading = "[[tasks.expect]]" if "tasks" in _document(path) else "[[expect]]"
    entries = ("".join(f"{_pair(*item)}\n" for item in change_data(change).items()) for change in changes)
    return _DRAFTED + "\n".join(f"{heading}\n{entry}" for entry in entries)


def add_expect(path: Path, task: Task, text: str) -> None:
    wanted, drafted = _document(path), tomllib.loads(text)
    if task.expect:
        raise InputError(f"{path}: the task already has an expect. Delete that first, or leave out --write and paste.")
    if wanted:
        if "tasks" in wanted:
            wanted["tasks"][[each.name for each in read_tasks(path)].index(task.name)] |= drafted["tasks"]
        else:
            wanted |= drafted
        source = read_text(path)
        # What looks like a heading may be inside a string, so each place is tried.
        for end in (*(found.start() for found in _TASK_HEADING.finditer(source)), len(source)):
            if _means(whole := f"{source[:end].rstrip()}\n\n{text}\n{source[end:]}".rstrip() + "\n", wanted):
                _save(path, whole)
                return
    raise InputError(
        f"{path}: --write needs a task in TOML that has no expect yet, and is alone or under a [[tasks]] heading. "
        "Leave it out, and paste."
    )


def incident_text(path: Path, task: Task) -> str:
    """A named task is for a file with [[tasks]]. It does not take that file's checks, which were not made for it."""
    data = {key: value for key, value in task_data(task).items() if value}
    if task.now:
        data["now"] = task.now
    blanks = {key: type(value)() for key, value in _document(path).items() if key not in ("tasks", *_INHERITED_KEYS)}
    data = blanks | {"reference": []} | data
    lines = [_INCIDENT, "[[tasks]]\n" if task.name else ""]
    for key in (*_INCIDENT_KEYS, *sorted(blanks.keys() - set(_INCIDENT_KEYS))):
        if key in data:
            lines.append(f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else "")
            lines += _assignments(key, data[key])
    return "".join(lines)


def default_now(path: Path) -> datetime | None:
    """The time that a new task takes from this file."""
    now = _document(path).get("now")
    return None if now is None else convert(now, datetime, f"{path}: now")


def check_room(path: Path, name: str) -> None:
    """Raise InputError unless a new task of this name can go in this file."""
    for other in path.with_suffix(".json"), path.with_suffix(".py"):
        if other.exists():
            raise InputError(f"{other} is not TOML, so no task can be added to it. Choose another id.")
    if path.exists() and not (name and "tasks" in read_toml(path) and name not in [t.name for t in read_tasks(path)]):
        raise InputError(f"{path} has that task already, or has no [[tasks]] to add it to. Choose another id.")


def add_task(path: Path, text: str) -> None:
    if not path.exists():
        _save(path, text)
        return
    wanted, whole = read_toml(path), f"{read_text(path).rstrip()}\n\n{text}"
    wanted["tasks"] += tomllib.loads(text)["tasks"]
    if not _means(whole, wanted):
        raise InputError(f"{path}: --write needs tasks under [[tasks]] headings. Choose another id.")
    _save(path, whole)


def _document(path: Path) -> dict[str, Any]:
    return read_toml(path) if path.suffix.lower() == ".toml" and path.exists() else {}


def _means(text: str, document: Mapping[str, Any]) -> bool:
    try:
        return tomllib.loads(text) == document
    except tomllib.TOMLDecodeError:
        return False


def _save(path: Path, text: str) -> None:
    """A link stays a link, and Windows line endings stay too."""
    with as_input_error(f"{path} can't be written", "Leave out --write, and paste."):
        if path.exists() and b"\r\n" in path.read_bytes():
            text = text.replace("\n", "\r\n")
        replace_file(path.resolve(), text.encode())


def _assignments(key: str, value: Any) -> Iterator[str]:
    """A list has a line for each item."""
    if key == "rows" and value:
        for table, rows in value.items():
            yield f"rows.{_key(table)} = {_listed(rows)}\n"
    elif key == "counterexamples" and value:
        yield f"{key} = [{', '.join(map(_listed, value))}]\n"
    else:
        yield f"{key} = {_listed(value) if isinstance(value, list) and value else _inline(value)}\n"


def _listed(items: Sequence[Any]) -> str:
    return "".join(["[\n", *(f"    {_inline(item)},\n" for item in items), "]"])


def _pair(key: str, value: Any) -> str:
    return f"{_key(key)} = {_inline(value)}"


def _key(key: str) -> str:
    return _escaped(tomli_w.dumps({key: 0}).removesuffix(" = 0\n"))


def _inline(value: Any) -> str:
    """tomli_w would give each nested table a heading of its own."""
    if value is None:
        return _inline(NULL)
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(key, item) for key, item in value.items())} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return _escaped(tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n"))


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
