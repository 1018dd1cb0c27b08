"""Finding a run's folder among those that --fresh has made."""

import os
import re
from contextlib import suppress
from pathlib import Path

from engine.terminal import say


def is_run(path: Path) -> bool:
    return os.path.exists(path / "manifest.json")


def run_folder(default: Path, output: Path | None = None, *, fresh: bool = False) -> Path:
    """Fresh runs go beside the first, as NAME.2, NAME.3 and so on. Without an `output`, the newest is meant."""
    first = output or default
    if output and not (fresh and is_run(first)):
        return first
    if first.name in ("", ".."):
        first = first.resolve()
    pattern, places = re.compile(rf"{re.escape(first.name)}\.([0-9]+)"), {1: first}
    with suppress(OSError):  # making the folder gives the better message
        places = {int(n[1]): path for path in first.parent.iterdir() if (n := pattern.fullmatch(path.name))} | places
    if not (runs := [n for n, path in places.items() if is_run(path)]):
        return first
    return first.with_name(f"{first.name}.{max(places) + 1}") if fresh else places[max(runs)]


def mention_newer_runs(*paths: Path | None) -> None:
    """Say so if a run has been followed by a fresh one, unless that is among the paths too."""
    given = [path for path in paths if path and is_run(path)]
    seen = {path.resolve() for path in given}
    for path in given:
        newest = run_folder(_first_run(path))
        if newest.resolve() not in seen:
            seen.add(newest.resolve())
            say(f"Note: {path} has a newer run beside it, {newest}.")


def _first_run(path: Path) -> Path:
    """NAME for NAME.2, provided that NAME is a run: a campaign's own name may end in a number."""
    if re.fullmatch(r"\.[0-9]+", path.suffix) and is_run(path.with_suffix("")):
        return path.with_suffix("")
    return path
