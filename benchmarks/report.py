"""The cost of `report`, against a bare decode of the same slim records: `python -m benchmarks.report`.

The ratio leaves out the command's start-up (283 ms) and its intervals (83 ms once NumPy is loaded). The whole command
took 1.4 s of CPU. Ten times the repeats took 10.8 times the CPU.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import measure, output_of
from engine.metrics.summary import summarize
from engine.records import lines
from engine.records.manifest import Manifest, ModelPin, TaskPin
from engine.records.run import Run, write_manifest
from engine.records.spend import Spend
from engine.records.trial import FORMAT, Trial

MODELS, TASKS, REPEATS = 12, 507, 20
_ERROR_RATE = 0.002
_ROUNDS = 5

# The kernel's peak is exact, but a child starts from its parent's, so a small process stands between.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def figures(bench: Bench) -> Iterator[Figure]:
    """The cost of `report`, against a bare decode of the same slim records."""
    tasks = bench.scaled(TASKS)
    trials = MODELS * tasks * REPEATS
    tiny, usual, large = (
        _write_run(bench.folder(), *size) for size in ((1, 1), (tasks, REPEATS), (tasks, REPEATS * 10))
    )
    counted = sum(model.graded for model in summarize([usual]).models)
    check(counted == trials, f"The report counted {counted:,} of {trials:,} trials.")
    decode, bare, whole = _least_cpu(
        _ROUNDS, lambda: _decode(usual), lambda: _report(usual, False), lambda: _report(usual, True)
    )
    (tenfold,) = _least_cpu(2, lambda: _report(large, False))
    memory, large_memory = (int(output_of([sys.executable, "-c", _PEAK, *_command(run)])) for run in (usual, large))
    yield Figure(f"Bare decode of {trials:,} slim records, CPU", decode * 1e3, "ms")
    yield Figure("Report against that decode", bare / decode, "x", at_most=3)
    yield Figure("Intervals, CPU, once numpy is loaded", max(0, whole - bare) * 1e3, "ms")
    yield Figure("Start-up of report, CPU", measure(_command(tiny)).cpu * 1e3, "ms")
    yield Figure("The whole report command, CPU", measure(_command(usual)).cpu * 1e3, "ms")
    yield Figure("Peak memory of report", memory / 1e6, "MB", at_most=300)
    yield Figure("Report's CPU at ten times the repeats", tenfold / bare, "x", at_most=12)
    yield Figure("Report's peak memory at ten times the repeats", large_memory / memory, "x", at_most=1.25)


def _command(run: Run) -> list[str]:
    return [sys.executable, "-m", "engine", "report", str(run.path), "--json"]


def _decode(run: Run) -> None:
    decoder = msgspec.json.Decoder(Trial)
    for path in run.files("trials"):
        for block in lines.blocks(path):
            decoder.decode_lines(block)


def _report(run: Run, intervals: bool) -> None:
    msgspec.json.encode(summarize([Run(run.path)], intervals=intervals))


def _least_cpu(rounds: int, *jobs: Callable[[], None]) -> list[float]:
    """The jobs take turns, so that a busy moment slows them alike."""
    least = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.thread_time()
            job()
            least[index] = min(least[index], time.thread_time() - start)
    return least


def _write_run(path: Path, tasks: int, repeats: int) -> Run:
    """Slim records alone, with made-up verdicts. A few are errors that were run again."""
    models = {f"model-{index}": ModelPin(settings={"model": index}, simulated=True) for index in range(MODELS)}
    pins = {
        f"domain-{index % 6}/family-{index % 72}/task-{index}": TaskPin(
            domain=f"domain-{index % 6}", family=f"family-{index % 72}", tags=[f"tag-{index % 8}", f"kind-{index % 3}"]
        )
        for index in range(tasks)
    }
    write_manifest(path, Manifest(format=FORMAT, engine="", created="", repeats=repeats, models=models, tasks=pins))
    (path / "trials").mkdir()
    chance, encoder = random.Random(0), msgspec.json.Encoder()
    with (path / "trials" / "log.jsonl").open("wb") as file:
        for task, pin in pins.items():
            for model in models:
                skill = chance.betavariate(0.6, 0.5)
                for repeat in range(repeats):
                    trial = _trial(chance, model, task, pin, repeat, chance.random() < skill)
                    if chance.random() < _ERROR_RATE:
                        file.write(encoder.encode(msgspec.structs.replace(trial, status="error")) + b"\n")
                        trial.attempt = 2
                    file.write(encoder.encode(trial) + b"\n")
    return Run(path)


def _trial(chance: random.Random, model: str, task: str, pin: TaskPin, repeat: int, passed: bool) -> Trial:
    tokens = chance.randrange(2000, 9000)
    wrong = chance.random() < 0.7
    return Trial(
        format=FORMAT,
        model=model,
        task=task,
        repeat=repeat,
        attempt=1,
        revision=0,
        status="pass" if passed else "fail",
        domain=pin.domain,
        family=pin.family,
        ending="done",
        silent=not passed and chance.random() < 0.67,
        signature=None if passed else "wrong_update" if wrong else "no_action",
        kinds=() if passed else ("wrong",) if wrong else ("missing",),
        turns=chance.randrange(1, 6),
        tool_calls=chance.randrange(3, 12),
        seconds=round(chance.uniform(5, 60), 3),
        finished=round(1.8e9 + chance.random() * 1e4, 3),
        grader=1,
        agent=Spend(tokens * 6e-6, tokens * 3e-5, calls=10, input=tokens, cached_input=tokens * 9, output=tokens // 9),
        user=Spend(tokens * 1e-7, tokens * 1e-7, calls=3, input=tokens // 4, output=90),
        fields=(f"orders.column_{chance.randrange(9)}",) if wrong and not passed else (),
        served=(model,),
        detail=(chance.randrange(10**9), tokens, chance.getrandbits(32)),
        log="log",
    )


def main() -> int:
    with TemporaryDirectory() as scratch:
        measured = list(figures(Bench(Path(scratch))))
    for figure in measured:
        target = f"  (at most {figure.at_most:g}{', missed' if figure.missed else ''})" if figure.at_most else ""
        print(f"{figure.measure:<50}{figure.value:>9.2f} {figure.unit}{target}")
    return any(figure.missed for figure in measured)


if __name__ == "__main__":
    sys.exit(main())
