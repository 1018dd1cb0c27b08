"""ThinkingBox-Bench over HTTP: beside `tb infer`, and in full.

`tb infer` runs 50 evenly spread tasks once each, five at a time. The engine runs the same tasks 20 times each. Per
trial, `tb infer` took 5,355 ms of CPU and 130 MB of memory and stored 27,432 bytes, and the engine took 7.4 ms. The
agent is scripted, so its repeats share every long tool result. A real model stores more.

The full campaign made 879,120 requests, with 2,000 trials in flight. The estimates for ten million trials are
arithmetic on that run: 8.4 ms of CPU, 8.7 KB and 7.2 requests for each. On 16 workers they would take 1.5 hours, or 10
hours under quotas of 120,000 requests a minute. With 10,000 in flight they would need 4.3 GB: 0.27 MB a trial, and
about 0.1 GB a worker.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.campaigns import REPEATS, TWELVE, Campaign, Json, over_http, size_of, tasks_of
from benchmarks.figures import Bench, Figure, Skipped
from benchmarks.parts.scale import whole_campaign
from benchmarks.processes import Marginal
from benchmarks.serving import serving
from benchmarks.tb_infer import TbInfer

_SAMPLE = 50
_TB_STORED_BYTES = 27_000  # per trial, in the result files that `tb infer` writes by default
_DELAY = 0.1


def sample(bench: Bench) -> Iterator[Figure]:
    """CPU and stored bytes per ThinkingBox-Bench trial, on a sample of the tasks; with --tb, against `tb infer`"""
    suite, folder = _suite(bench), bench.folder()
    tasks = _spread(tasks_of(folder, suite), max(2, bench.scaled(_SAMPLE)))
    ids, trials = [task["id"] for task in tasks], len(tasks) * REPEATS
    with serving(tasks, delay=_DELAY).in_thread() as provider:
        keys = over_http(provider.url)
        campaign = Campaign(folder, suite | {"include": ids}, repeats=REPEATS, concurrency=100, workers=1, **keys)
        ours = campaign.run_beside_start_up()
        campaign.check_passed(trials)
        size = campaign.stored_bytes() / trials
        yield Figure(f"engine, {len(ids)} ThinkingBox tasks: CPU per trial", ours.cpu_ms, "ms")
        yield Figure("engine, ThinkingBox: CPU to start", ours.start_up.cpu, "s")
        yield Figure("engine, ThinkingBox: stored per trial", size, "B", at_most=_TB_STORED_BYTES / 3)
        for kind in ("details", "results", "spend", "trials"):
            yield Figure(f"  of which in {kind}/", size_of(campaign.run_folder / kind) / trials, "B")
        if bench.tb:
            yield from _beside_tb(TbInfer(bench.tb, Path(suite["path"]), folder, provider.url), ids, ours, size)


def full(bench: Bench) -> Iterator[Figure]:
    """12 models x 507 ThinkingBox-Bench tasks x 20 repeats over HTTP: time, memory and disk"""
    suite, folder, repeats = _suite(bench), bench.folder(), bench.scaled(REPEATS)
    tasks = tasks_of(folder, suite)
    with serving(tasks, delay=_DELAY).in_thread() as provider:
        campaign = Campaign(folder, suite, repeats=repeats, concurrency=2000, **over_http(provider.url, TWELVE))
        cost = campaign.run()
    trials = len(TWELVE) * len(tasks) * repeats
    campaign.check_passed(trials)
    yield from whole_campaign("ThinkingBox over HTTP", campaign, cost, trials)
    yield Figure("ThinkingBox over HTTP: requests", provider.stats.total.requests)


def _suite(bench: Bench) -> Json:
    if not bench.thinkingbox_data:
        raise Skipped("Give --thinkingbox-data, or set THINKINGBOX_DATA.")
    return {"kind": "thinkingbox", "path": str(bench.thinkingbox_data)}


def _spread(tasks: list[Json], count: int) -> list[Json]:
    """Evenly spread, and only tasks whose request is their own, so that neither harness needs a user."""
    openings = Counter(task["request"] for task in tasks)
    unique = [task for task in tasks if openings[task["request"]] == 1]
    return [unique[n * len(unique) // count] for n in range(count)]


def _beside_tb(tb: TbInfer, ids: list[str], ours: Marginal, our_size: float) -> Iterator[Figure]:
    theirs = Marginal(start_up=tb.run(ids[:1]), run=tb.run(ids), trials=len(ids))
    size = tb.results.stat().st_size / len(ids)
    yield Figure("tb infer: CPU per trial", theirs.cpu_ms, "ms")
    yield Figure(
        "tb infer: memory for each in flight", theirs.megabytes_each(min(len(ids), TbInfer.IN_FLIGHT) - 1), "MB"
    )
    yield Figure("tb infer: stored per trial", size, "B")
    yield Figure("tb infer's CPU against the engine's", theirs.cpu_ms / ours.cpu_ms, "x", at_least=300)
    yield Figure("tb infer's stored bytes against the engine's", size / our_size, "x", at_least=3)
