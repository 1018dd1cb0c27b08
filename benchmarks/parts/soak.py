"""`kill -9` at random moments, each followed by a resume, must change nothing but the calls that were in flight.

The run has two workers and 40-step conversations, and the moments are seeded. Half the kills hit the parent alone,
whose workers must then exit by themselves. After each kill, every earlier record must be unchanged, and no trial may
have been graded twice. At the end the JSON report must equal an uninterrupted run's, except for uncounted spend, rerun
counts and timings. The tests run this with four kills.

Saving replies left a finished run's size at 1.00 times what it is without them. The target is 1.001.
"""

import math
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

from msgspec.structs import replace

from benchmarks import workload
from benchmarks.campaigns import ENGINE, TWELVE, Campaign, over_http, tasks_of
from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import Command, Job, measure
from benchmarks.provider import Answer, Call, Provider, Request, Script, flaky, reference
from benchmarks.serving import cast
from engine.records.run import Run
from engine.records.trial import Slot, Trial

_MODELS, _TASKS, _IN_FLIGHT, _STEPS = TWELVE[:2], 10, 8, 40
_NOT_SAVING = (
    sys.executable,
    "-c",
    "import engine.cli, engine.trial.meter; engine.trial.meter.RoleMeter.replies = None; engine.cli.main()",
)
_MAY_DIFFER = {"uncounted_cost_usd", "reruns", "seconds", "seconds_p50", "seconds_p95"}


def soak(bench: Bench) -> Iterator[Figure]:
    """50 kills at random moments, each followed by a resume, against an uninterrupted run"""
    kills = bench.scaled(50)
    trials, repeated = survive_kills(bench.folder(), kills)
    yield Figure(f"Kills survived, over {trials:,} trials, with the same report", kills)
    yield Figure(f"Calls made again per kill, with {_IN_FLIGHT} in flight", repeated / kills, at_most=_IN_FLIGHT)
    yield from _cost_of_saving(bench)


def _cost_of_saving(bench: Bench) -> Iterator[Figure]:
    """The same campaign with and without saved replies. They run side by side, so that noise touches both alike."""
    suite = workload.write_suite(folder := bench.folder(), _TASKS)
    with Provider(cast(_long(reference(tasks_of(folder, suite))))).in_thread() as provider:
        keys = {"repeats": bench.scaled(200), "concurrency": 100, "workers": 1, **over_http(provider.url)}
        saving, not_saving = campaigns = [Campaign(bench.folder(), suite, **keys) for _ in range(2)]
        with ThreadPoolExecutor(2) as threads:
            cpu, cpu_without = threads.map(_cpu_after_start_up, (ENGINE, _NOT_SAVING), campaigns)
    for campaign in campaigns:
        campaign.check_passed(_TASKS * keys["repeats"])
    size = saving.stored_bytes() / not_saving.stored_bytes()
    yield Figure("CPU per trial, against saving no replies", cpu / cpu_without, "x", at_most=1.1)
    yield Figure("A finished run's size, against the same", size, "x", at_most=1.001)


def _cpu_after_start_up(engine: Command, campaign: Campaign) -> float:
    start_up = measure((*engine, campaign.one_trial().command[-1]))
    return measure((*engine, campaign.command[-1])).cpu - start_up.cpu


def _long(script: Script) -> Script:
    """The script, after enough lookups to make a conversation of `_STEPS` steps."""
    lookups = _STEPS - workload.CALLS

    def answer(request: Request) -> Answer:
        if request.step < lookups:
            return Answer(calls=[Call(f"read_t{request.step % 20}", {"id": request.step % 15})])
        return script(replace(request, messages=[request.messages[0], *request.messages[1 + 2 * lookups :]]))

    return answer


def survive_kills(folder: Path, kills: int, seed: int = 0) -> tuple[int, int]:
    """Raises Unsound unless the run survives. Returns how many trials it had, and how many calls were made twice."""
    suite, random = workload.write_suite(folder, _TASKS), Random(seed)
    with Provider(cast(_long(flaky(tasks_of(folder, suite)))), delay=0.005).in_thread() as provider:
        keys = {"repeats": 2 * kills, "concurrency": _IN_FLIGHT, "workers": 2, **over_http(provider.url, _MODELS)}
        whole, broken = (Campaign(folder / name, suite, **keys) for name in ("whole", "broken"))
        start_up = whole.run().wall - provider.stats.total.seconds
        calls = provider.stats.total.requests
        finished: dict[Slot, Trial] = {}
        for _ in range(kills):
            _run_and_kill(broken, provider, random, start_up, calls // kills)
            finished = _finished_since(finished, broken.run_folder)
        check(finished, "No trial finished between kills, so none could have been lost.")
        broken.run()
    finished = _finished_since(finished, broken.run_folder)
    differences = list(_differences(whole.report(), broken.report(), "report"))
    check(not differences, f"The report differs from an uninterrupted run's: {'; '.join(differences[:5])}")
    return len(finished), provider.stats.total.requests - 2 * calls


def _run_and_kill(campaign: Campaign, provider: Provider, random: Random, start_up: float, calls: int) -> None:
    """One time in five while it starts or resumes; otherwise within `calls` calls. Half the kills spare the workers."""
    early, everyone = random.random() < 0.2, random.random() < 0.5
    due_time = time.monotonic() + random.uniform(0, start_up) if early else math.inf
    due_call = provider.stats.total.requests + random.randint(1, calls)
    with Job(campaign.command) as job:
        job.wait(until=lambda: time.monotonic() > due_time or provider.stats.total.requests >= due_call, seconds=300)
        job.expect(job.running)
        job.sample()
        if everyone:
            job.kill()
        else:
            job.process.kill()
        check(not job.outlived_by(seconds=30), "A worker outlived its parent.")


def _finished_since(before: dict[Slot, Trial], run: Path) -> dict[Slot, Trial]:
    started = (run / "manifest.json").exists()
    graded = [trial for batch in Run(run).history() for trial in batch if trial.status != "error"] if started else []
    now = {(trial.model, trial.task, trial.repeat): trial for trial in graded}
    check(len(now) == len(graded), "A finished trial was run again.")
    check(all(now.get(slot) == trial for slot, trial in before.items()), "A finished trial was lost.")
    return now


def _differences(left: Any, right: Any, place: str) -> Iterator[str]:
    """Costs are summed in another order, so their last digits may differ."""
    if isinstance(left, dict) and isinstance(right, dict):
        for key in sorted({*left, *right} - _MAY_DIFFER):
            yield from _differences(left.get(key), right.get(key), f"{place}.{key}")
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, pair in enumerate(zip(left, right, strict=True)):
            yield from _differences(pair[0], pair[1], f"{place}[{index}]")
    elif left != right and not (isinstance(left, float) and isinstance(right, float) and math.isclose(left, right)):
        yield f"{place} is {right!r}, not {left!r}"
