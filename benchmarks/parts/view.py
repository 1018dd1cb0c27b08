"""The cost of `view` on the full bundled campaign, against `report` and against a run a tenth the size."""

import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import msgspec
import psutil

from benchmarks.campaigns import ENGINE
from benchmarks.figures import Bench, Figure, check
from benchmarks.parts.scale import FULL, completed
from benchmarks.processes import ROOT, measure
from engine.records.run import Run

_ROUNDS = 3
_TRIALS_OPENED = 300
_open = build_opener(ProxyHandler({})).open


def figures(bench: Bench) -> Iterator[Figure]:
    """`view` on the full campaign: start-up until its first page is read, memory, and opening a trial"""
    (large, _, trials), (small, _, _) = completed(bench, FULL, 2), completed(bench, FULL // 10, 2)
    reports, starts = [], []
    for _ in range(_ROUNDS):
        reports.append(measure([*ENGINE, "report", large.run_folder]).wall)
        started = time.monotonic()
        with _viewing(large.run_folder):
            starts.append(time.monotonic() - started)
    yield Figure(f"view, {trials:,} trials: time to its first page", min(starts), "s")
    yield Figure("That time against report's", min(starts) / min(reports), "x", at_most=2)

    with _viewing(large.run_folder) as (url, process), _viewing(small.run_folder) as (small_url, _):
        pairs = zip(_addresses(large.run_folder), _addresses(small.run_folder), strict=True)
        times = [(_time_to_open(url, one), _time_to_open(small_url, other)) for one, other in pairs]
        check(_get(url, "/trials", {})["total"] == trials, "The list does not hold every trial.")
        searching = _time_to_search(url)
        memory = process.memory_info().rss
    slow, quick = (statistics.mean(each) for each in zip(*times, strict=True))
    yield Figure("Opening a trial, mean", slow * 1e3, "ms")
    yield Figure("That time against a run a tenth the size", slow / quick, "x", at_most=2)
    yield Figure("Searching every trial for an absent word", searching, "s")
    yield Figure("Memory of view after all that", memory / 1e6, "MB", at_most=300)


@contextmanager
def _viewing(run: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [*ENGINE, "view", str(run), "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            check(bool(url), "view did not start.")
            _open(url).read()
            yield url, psutil.Process(process.pid)
        finally:
            process.kill()


def _addresses(path: Path) -> Iterator[dict[str, object]]:
    """Trials drawn at random. Opening a failure includes finding its nearest pass."""
    run, chance = Run(path), random.Random(0)
    for _ in range(_TRIALS_OPENED):
        model, task = chance.choice(run.active_models), chance.choice(run.active_tasks)
        yield {"model": model, "task": task, "repeat": chance.randrange(run.manifest.repeats)}


def _get(url: str, path: str, query: dict[str, object]) -> Any:
    return msgspec.json.decode(_open(f"{url}{path}?{urlencode(query)}").read())


def _time_to_open(url: str, address: dict[str, object]) -> float:
    started = time.monotonic()
    check(bool(_get(url, "/trial", address)["transcript"]), "A trial has no transcript.")
    return time.monotonic() - started


def _time_to_search(url: str) -> float:
    started = time.monotonic()
    page: Any = {"left": 1, "next": {}}
    while page["left"]:
        page = _get(url, "/trials", {"text": "xylophone", **page["next"]})
    return time.monotonic() - started
