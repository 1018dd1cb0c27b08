"""Copying a backend into a new suite. An app or a server that lies outside its folder stays where it is."""

import os
import shutil
from pathlib import Path

import tomli_w

from engine.files.documents import read_toml


def copy_backend(original: Path, copy: Path) -> None:
    draft = copy.with_name(f".{copy.name}")
    shutil.copytree(original, draft, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True)
    if (path := draft / "backend.toml").exists():
        _lead_back(path, original)
    draft.rename(copy)


def _lead_back(path: Path, original: Path) -> None:
    """Have the copied settings name the folder that the original ones do, wherever they lead out of their own."""
    settings, moved = read_toml(path), False
    for name, key in ("app", "path"), ("mcp", "cwd"), ("openapi", "cwd"):
        table = settings.get(name, {})
        place = table.get(key, ".")
        paths = [place, table.get("spec", ""), *table.get("command", ()), *table.get("env", {}).values()]
        if any(".." in each for each in paths):
            table[key], moved = os.path.relpath((original / place).resolve(), path.parent.resolve()), True
    if moved:
        path.write_text(tomli_w.dumps(settings), encoding="utf-8")
