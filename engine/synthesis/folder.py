"""The folder that a round writes: an ordinary suite, with its cards, rejections and funnel beside it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from engine.errors import InputError
from engine.files.writing import json_lines, replace_file, write_json
from engine.suites.protocol import Case
from engine.suites.task_file import TASK_FORMAT, task_data
from engine.synthesis.backends import copy_backend
from engine.synthesis.candidates import Candidate, backend_folder
from engine.synthesis.cards import Card
from engine.synthesis.funnel import FUNNEL_FORMAT
from engine.usercode import sources

_CAMPAIGN = """\
# Enough for `statecheck validate`. To run your own models, name this folder in their campaign's [[suites]].
repeats = 1

[[suites]]
path = "."

[[models]]
name = "sim-reference"
simulated = "perfect"
"""


class _Cards(msgspec.Struct):
    format: int
    round: str  # a hash of all that the round's tasks and results depend on


def check_folder(folder: Path, pin: str) -> None:
    """It must be new, or be this same round's."""
    try:
        found = msgspec.json.decode((folder / "cards.json").read_bytes(), type=_Cards)
    except (OSError, msgspec.DecodeError):
        if folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds files that synth did not write. Choose a new output folder.") from None
        return
    if found != _Cards(FUNNEL_FORMAT, pin):
        raise InputError(f"{folder} was made from other models, tasks, results or flags. Choose a new folder.")


def write_cards(folder: Path, cards: Sequence[Card], pin: str) -> None:
    write_json(folder / "cards.json", {"format": FUNNEL_FORMAT, "round": pin, "cards": cards})


def write_suite(folder: Path, kept: Sequence[Candidate], rejected: Sequence[Candidate]) -> None:
    """A drawn task stays in its family, so that a split by family keeps it with the tasks that it is like."""
    files: dict[Path, list[dict[str, Any]]] = defaultdict(list)
    for case in (candidate.case for candidate in kept if candidate.case):
        files[folder / "tasks" / f"{case.family}.json"].append(task_data(case.task))
        _copy_checks(case, (folder / "tasks" / case.family).parent)
    for original in {backend_folder(candidate.source.like) for candidate in kept}:
        if not (copy := folder / "backends" / original.name).exists():
            copy_backend(original, copy)
    for stale in set(folder.glob("tasks/*/*.json")) - files.keys():
        stale.unlink()
    for path, tasks in files.items():
        write_json(path, {"format": TASK_FORMAT, "tasks": tasks})
    if kept and not (folder / "campaign.toml").exists():
        replace_file(folder / "campaign.toml", _CAMPAIGN.encode())
    with json_lines(folder / "rejected.jsonl") as write:
        for candidate in rejected:
            assert candidate.rejection
            gate, reason = candidate.rejection.gate, str(candidate.rejection)
            write({"id": candidate.id, "gate": gate, "reason": reason, "text": candidate.text})


def _copy_checks(case: Case, folder: Path) -> None:
    """Its Python checks are named relative to its file, so their code goes beside the new one."""
    home = Path(case.source).parent
    for name in case.task.checks:
        if (file := home / name.rpartition(":")[0]).suffix == ".py":
            for path in sources(file):
                if not (copy := folder / path.relative_to(home)).exists():
                    replace_file(copy, path.read_bytes())
