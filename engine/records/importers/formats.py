"""Telling which harness wrote a file, and reading it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from engine.errors import InputError
from engine.records.importers import tau2
from engine.records.importers.harness import Harness, ImportedTrial, Results
from engine.records.importers.rows import ADVICE, Rows, read_rows, storable_row
from engine.records.importers.tau_bench import TAU_BENCH
from engine.records.importers.thinkingbox import THINKINGBOX

_HARNESSES = (THINKINGBOX, TAU_BENCH)


def read_results(path: Path) -> Results:
    """`path` is a file, or a folder of tau2-bench's."""
    if path.is_dir():
        path /= "results.json"
    rows = read_rows(path)
    if (first := next(rows, None)) is None:
        raise InputError(f"{path} holds no trials. {ADVICE}")
    line, row = first
    keys = set(row) if isinstance(row, dict) else set()
    if keys >= tau2.KEYS:
        if second := next(rows, None):
            raise InputError(f"{path}, line {second[0]} starts a second run's results. Import each on its own.")
        return tau2.read(row, path)
    for harness in _HARNESSES:
        if keys >= harness.keys:
            return Results(source=harness.name, trials=_trials(harness, chain([first], rows), path))
    known = [f"a trial of {harness.name} has {', '.join(sorted(harness.keys))}" for harness in _HARNESSES]
    known.append(f"a file of {tau2.NAME} has {', '.join(sorted(tau2.KEYS))}")
    raise InputError(f"{path}, line {line} is in an unknown format: {'; '.join(known)}.")


def _trials(harness: Harness, rows: Rows, path: Path) -> Iterator[tuple[str, ImportedTrial]]:
    for line, row in rows:
        place = f"{path}, line {line}"
        yield place, harness.read(storable_row(row, place), f"{place} (a {harness.name} trial)")
