"""Costs that must not grow: with the size of a template, or with the size of the engine."""

import sys
import time
from collections.abc import Iterator

import anyio

from benchmarks import workload
from benchmarks.campaigns import ENGINE
from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import measure
from engine.suites.folder import load_folder
from engine.suites.protocol import Case

_ROWS_PER_MEGABYTE = 520  # in each of the workload's tables
_ROUNDS = 7


def help_(bench: Bench) -> Iterator[Figure]:
    """CPU for --help against importing the six packages that the engine is built on"""
    imports = (sys.executable, "-c", "import aiosqlite, anyio, httpx, msgspec, orjson, uvloop")
    rounds = [(measure((*ENGINE, "--help")).cpu, measure(imports).cpu) for _ in range(bench.scaled(_ROUNDS))]
    ours, base = map(min, zip(*rounds, strict=True))
    yield Figure("--help: CPU", ours * 1e3, "ms")
    yield Figure("--help against importing six packages", ours / base, "x", at_most=2)


def clone(bench: Bench) -> Iterator[Figure]:
    """A clone, nine tool calls and their effects, on a 100 MB template against a 1 MB one"""
    sizes = 1, bench.scaled(100)
    cases = [_case(bench, megabytes) for megabytes in sizes]
    rounds = [[anyio.run(_milliseconds, case, bench.scaled(300)) for case in cases] for _ in range(_ROUNDS)]
    small, large = map(min, zip(*rounds, strict=True))
    for megabytes, cpu in zip(sizes, (small, large), strict=True):
        yield Figure(f"Clone, nine calls and effects, {megabytes} MB template: CPU", cpu, "ms")
    yield Figure(f"The {sizes[1]} MB template against the 1 MB one", large / small, "x", at_most=2)


def _case(bench: Bench, megabytes: int) -> Case:
    folder = bench.folder()
    workload.write_suite(folder, tasks=1, rows=megabytes * _ROWS_PER_MEGABYTE)
    return load_folder(folder).cases[0]


async def _milliseconds(case: Case, trials: int) -> float:
    """Straight on the sandbox: the rest of a trial costs the same on any template, and would hide a difference."""
    calls = [call.as_written(number) for number, call in enumerate(case.task.reference, 1)]
    started = time.process_time()
    for seed in range(trials):
        sandbox = await case.template.open(seed)
        for call in calls:
            await sandbox.call(call)
        check([effect.table for effect in sandbox.effects] == workload.HELD, "The calls had the wrong effects.")
        await sandbox.close()
    return (time.process_time() - started) / trials * 1e3
