"""What a ten-call trial over HTTP costs: beside the floor, beside other harnesses, and in a crowd.

Replies are short, unstreamed and sent over plain HTTP. A run is unsound unless it made exactly ten requests per trial,
of a mean size within 5% of 35 KB, and unless every trial that has a verdict passed.

`crowd` needs a hard limit of more than 10,000 open files. A limit of 20,000 lets the engine hold 9,936 trials.

Measured per trial, on the machines that docs/performance.md describes:

  harness, trials in flight  CPU     memory   stored              loop lag: median, 99th percentile
  the floor, 100             6.4 ms  0.32 MB
  the engine, 100            6.3 ms  0.29 MB  7.6 KB              0.8 ms, 11 ms
  the engine, 9,936          6.7 ms  0.25 MB                      0.5 ms, 270 ms
  Inspect AI, 100            321 ms  3.2 MB   4.7 KB, compressed
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from benchmarks import workload
from benchmarks.campaigns import REPEATS, Campaign, over_http, size_of, tasks_of
from benchmarks.figures import Bench, Figure, Skipped, check
from benchmarks.peers import INSPECT, VERIFIERS
from benchmarks.processes import ROOT, Command, Cost, Job, Marginal, measure
from benchmarks.provider import reference
from benchmarks.serving import Crowd, always_call, serving

_TRIALS = {100: 2000, 2000: 4000, 10_000: 10_000}  # by how many are in flight
_PEER_TRIALS, _PEER_PACE = 200, 0.05


@dataclass(frozen=True)
class Measured:
    harness: str
    in_flight: int
    cost: Marginal
    crowd: Crowd

    def __post_init__(self) -> None:
        total, calls = self.crowd.provider.stats.total, (self.cost.trials + 1) * workload.CALLS
        check(total.requests == calls, f"{self.harness} made {total.requests} requests, not {calls}.")
        size = total.request_bytes / calls
        check(abs(size / workload.REQUEST_BYTES - 1) < 0.05, f"{self.harness} sent {size:.0f} bytes a request.")

    @property
    def name(self) -> str:
        return f"{self.harness}, {self.in_flight:,} in flight"

    def figures(self) -> Iterator[Figure]:
        yield Figure(f"{self.name}: CPU per trial", self.cost.cpu_ms, "ms")
        yield Figure(f"{self.name}: CPU to start", self.cost.start_up.cpu, "s")
        yield Figure(f"{self.name}: memory for each", self.cost.megabytes_each(self.in_flight), "MB")
        yield self.crowd.figure(self.name)


def floor(bench: Bench) -> Iterator[Figure]:
    """CPU per trial against the floor loop, at 100 and at 2,000 in flight"""
    for in_flight, target in ((100, 1.5), (2000, 2.5)):
        base, (ours, campaign) = _floor(bench, in_flight), _engine(bench, in_flight)
        yield from base.figures()
        yield from ours.figures()
        yield from _lag(ours, campaign)
        yield Figure(f"{ours.name}: CPU against the floor", ours.cost.cpu_ms / base.cost.cpu_ms, "x", at_most=target)


def inspect(bench: Bench) -> Iterator[Figure]:
    """CPU per trial against Inspect AI"""
    if not bench.inspect_python:
        raise Skipped("Give --inspect-python.")
    yield from _peer(bench, "Inspect AI", (bench.inspect_python, INSPECT), at_least=50)


def verifiers(bench: Bench) -> Iterator[Figure]:
    """CPU per trial against verifiers"""
    if not bench.verifiers_python:
        raise Skipped("Give --verifiers-python.")
    yield from _peer(bench, "verifiers", (bench.verifiers_python, VERIFIERS))


def crowded(bench: Bench) -> Iterator[Figure]:
    """CPU per trial at 10,000 in flight against 100"""
    (few, _), (many, campaign) = _engine(bench, 100), _engine(bench, 10_000)
    yield Figure(f"{few.name}: CPU per trial", few.cost.cpu_ms, "ms")
    yield from many.figures()
    yield from _lag(many, campaign)
    yield Figure(f"{many.name}: CPU against {few.in_flight}", many.cost.cpu_ms / few.cost.cpu_ms, "x", at_most=1.5)


def throughput(bench: Bench) -> Iterator[Figure]:
    """Trials per second and bytes per record, when the provider answers at once"""
    trials, folder = bench.scaled(3000, REPEATS), bench.folder()
    suite = workload.write_suite(folder, trials // REPEATS)
    with serving(tasks_of(folder, suite)).in_thread() as provider:
        campaign = Campaign(folder, suite, repeats=REPEATS, concurrency=100, workers=1, **over_http(provider.url))
        ours = campaign.run_beside_start_up()
    campaign.check_passed(trials)
    yield Figure("engine, one worker, no delay: trials per second", ours.per_second)
    yield Figure("engine, one worker, no delay: CPU per trial", ours.cpu_ms, "ms")
    yield Figure("engine: stored per ten-call trial", campaign.stored_bytes() / trials, "B")
    yield Figure("engine: of which the slim record", size_of(campaign.run_folder / "trials") / trials, "B")


def _sizes(bench: Bench, in_flight: int) -> tuple[int, int]:
    return bench.scaled(in_flight), bench.scaled(_TRIALS[in_flight], REPEATS)


def _peer(bench: Bench, name: str, script: Command, at_least: float | None = None) -> Iterator[Figure]:
    in_flight, trials, folder = bench.scaled(100), bench.scaled(_PEER_TRIALS, REPEATS), bench.folder()
    tasks = tasks_of(folder, workload.write_suite(folder, trials // REPEATS))
    description = workload.write_description(folder, tasks)

    def run(count: int) -> Cost:
        with Job((*script, description, url, count, in_flight, folder / f"logs-{count}")) as job:
            check((passed := int(job.finish())) == count, f"{name} passed {passed} trials, not {count}.")
            return job.cost

    crowd = Crowd(reference(tasks), in_flight, _PEER_PACE)
    with crowd.gathered() as url:
        cost = Marginal(start_up=run(1), run=run(trials), trials=trials)
    theirs, (ours, _) = Measured(name, in_flight, cost, crowd), _engine(bench, 100)
    yield from theirs.figures()
    yield Figure(f"{name}: stored per trial", size_of(folder / f"logs-{trials}") / trials, "B")
    yield Figure(f"{ours.name}: CPU per trial", ours.cost.cpu_ms, "ms")
    yield Figure(f"{name}: CPU against the engine", cost.cpu_ms / ours.cost.cpu_ms, "x", at_least=at_least)


def _floor(bench: Bench, size: int) -> Measured:
    in_flight, trials = _sizes(bench, size)

    def run(count: int) -> Cost:
        script = (sys.executable, ROOT / "benchmarks/floor.py")
        return measure((*script, url, count, workload.CALLS, workload.PREFIX_BYTES, in_flight))

    crowd = Crowd(always_call, in_flight)
    with crowd.gathered() as url:
        cost = Marginal(start_up=run(1), run=run(trials), trials=trials)
    return Measured("floor", in_flight, cost, crowd)


@cache
def _engine(bench: Bench, size: int) -> tuple[Measured, Campaign]:
    (in_flight, trials), folder = _sizes(bench, size), bench.folder()
    suite = workload.write_suite(folder, trials // REPEATS)
    crowd = Crowd(reference(tasks_of(folder, suite)), in_flight)
    with crowd.gathered() as url:
        campaign = Campaign(folder, suite, repeats=REPEATS, concurrency=in_flight, workers=1, **over_http(url))
        cost = campaign.run_beside_start_up()
    campaign.check_passed(trials)
    return Measured("engine", in_flight, cost, crowd), campaign


def _lag(measured: Measured, campaign: Campaign) -> Iterator[Figure]:
    lags = campaign.lags()
    check(lags, "The engine wrote no samples of its loop's lag.")
    yield Figure(f"{measured.name}: loop lag, median", lags[len(lags) // 2], "ms")
    yield Figure(f"{measured.name}: loop lag, 99th percentile", lags[len(lags) * 99 // 100], "ms")
