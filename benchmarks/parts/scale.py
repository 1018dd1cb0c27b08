"""The bundled suite at size: more workers, more trials in flight, more trials in all.

Only `memory` subtracts start-up, and it needs a hard limit of more than 10,000 open files. `growth` writes over a
million trials to the temporary folder.

A second worker needs a core of its own. Where two virtual cores slow each other, as the measured Xeon's do, even two
separate runs each take 20% to 40% more CPU than one alone. Loading the suite takes one core a few seconds, so a short
run gains less.
"""

import math
from collections.abc import Iterator
from functools import cache

from benchmarks.campaigns import BUNDLED, REPEATS, Campaign, over_http, simulated, tasks_of
from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import Cost
from benchmarks.provider import reference
from benchmarks.serving import Crowd

FULL = 12 * 507 * REPEATS


def workers(bench: Bench) -> Iterator[Figure]:
    """Trials per second with two workers against one, on the full campaign of simulated models"""
    rates, verdicts = [], []
    for count in (1, 2):
        campaign, cost, trials = completed(bench, FULL, count)
        rates.append(trials / cost.wall)
        verdicts.append(campaign.verdicts())
        yield Figure(f"simulated models, {count} worker{'s' * (count > 1)}: trials per second", rates[-1])
    check(verdicts[0] == verdicts[1], "The verdicts depend on the number of workers.")
    yield Figure("Two workers against one", rates[1] / rates[0], "x", at_least=1.7)


def memory(bench: Bench) -> Iterator[Figure]:
    """Memory for each of 10,000 bundled trials in flight, over HTTP"""
    in_flight, folder = bench.scaled(10_000), bench.folder()
    tasks = tasks_of(folder, BUNDLED)
    repeats = in_flight // len(tasks) + 1
    crowd = Crowd(reference(tasks), in_flight)
    with crowd.gathered() as url:
        campaign = Campaign(folder, BUNDLED, repeats=repeats, concurrency=in_flight, workers=1, **over_http(url))
        cost = campaign.run_beside_start_up()
    campaign.check_passed(len(tasks) * repeats)
    peak = crowd.provider.stats.total.peak
    yield Figure(f"bundled suite, {peak:,} in flight: memory for each", cost.megabytes_each(peak), "MB", at_most=0.5)


def full(bench: Bench) -> Iterator[Figure]:
    """12 simulated models x every bundled task x 20 repeats: time, memory and disk"""
    yield from whole_campaign("bundled, simulated models", *completed(bench, FULL, 2))


def growth(bench: Bench) -> Iterator[Figure]:
    """Peak memory at 1,216,800 simulated trials against 121,680"""
    (_, small, few), (campaign, large, many) = completed(bench, FULL, 2), completed(bench, 10 * FULL, 2)
    yield Figure(f"bundled, simulated models, {few:,} trials: peak memory", small.memory / 1e6, "MB")
    yield from whole_campaign("bundled, simulated models", campaign, large, many)
    yield Figure(f"Peak memory at {many:,} trials against {few:,}", large.memory / small.memory, "x", at_most=1.25)


def whole_campaign(name: str, campaign: Campaign, cost: Cost, trials: int) -> Iterator[Figure]:
    """Start-up and the closing report are included: this is what the user waits for."""
    name = f"{name}, {trials:,} trials"
    yield Figure(f"{name}: time", cost.wall, "s")
    yield Figure(f"{name}: CPU", cost.cpu, "s")
    yield Figure(f"{name}: peak memory", cost.memory / 1e6, "MB")
    yield Figure(f"{name}: disk", campaign.stored_bytes() / 1e6, "MB")


@cache
def completed(bench: Bench, size: int, workers: int) -> tuple[Campaign, Cost, int]:
    campaign, trials = _simulated(bench, size, workers)
    cost = campaign.run()
    graded = sum(model["passed"] + model["failed"] for model in campaign.report()["models"])
    check(graded == trials, f"The engine graded {graded} trials, not {trials}.")
    return campaign, cost, trials


def _simulated(bench: Bench, size: int, workers: int) -> tuple[Campaign, int]:
    """The smallest campaign of whole repeats that has `size` trials or more, and how many it has."""
    folder, keys = bench.folder(), simulated()
    per_repeat = len(keys["models"]) * len(tasks_of(folder, BUNDLED))
    repeats = math.ceil(bench.scaled(size) / per_repeat)
    return Campaign(folder, BUNDLED, repeats=repeats, workers=workers, **keys), repeats * per_repeat
