"""What adaptive repeats save, and whether their estimates can be trusted. Every model here is simulated.

Seeds are fixed. Nine models are fitted to the pass@1 and the share of tasks at 20/20 that ThinkingBox-Bench publishes.
For three weaker ones only a retention of 8% is published, so their pass@1 of 35% to 45% and their costs are assumed.
The saving in cost supposes that every model has a half-price tier, and that a failure costs what a pass does.

The bias is the largest among nine estimates. As a control, dividing the passes by all the trials that ran has a bias of
64 standard errors. The intervals are those of pass@1, the 20/20 share and a change in pass@1, which covered the truth
94.5%, 93.8% and 94.0% of the time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.figures import Bench, Figure, check
from benchmarks.simulation import PUBLISHED, REPEATS, TASKS, WEAKEST, FittedModel, World
from engine.metrics.figures import Interval, ModelReport
from engine.metrics.paired import compare
from engine.metrics.summary import summarize

MODELS = PUBLISHED + WEAKEST
SIMULATIONS = 200
CONTROL = "passes over all trials run, which must show a bias"
_PART_WAY = 0.25  # of a run's trials


def savings(bench: Bench) -> Iterator[Figure]:
    """Twelve simulated models fitted to published scores, with adaptive repeats and without."""
    world = World(MODELS, seed=0, tasks=bench.scaled(TASKS), failure_length=1)  # dearer failures would flatter it
    full, adaptive = (
        summarize([world.write(bench.folder(), world.trials(adaptive=on, service_tier=tier), adaptive=on)])
        for on, tier in ((False, "default"), (True, "flex"))
    )
    check(full.complete and adaptive.complete, "A simulated campaign did not finish.")

    def share(field: str, count: int = len(MODELS)) -> float:
        part, whole = (sum(getattr(model, field) for model in each.models[:count]) for each in (adaptive, full))
        return float(100 * part / whole)

    unlike = sum(len(_dependable(a) ^ _dependable(b)) for a, b in zip(full.models, adaptive.models, strict=True))
    yield Figure("Trials run, of the full campaign's", share("trials"), "%", at_most=42)
    yield Figure(f"The same, for the {len(PUBLISHED)} with published scores", share("trials", len(PUBLISHED)), "%")
    yield Figure("Tasks dependable in one campaign and not the other", unlike, at_most=0)
    yield Figure(
        "Cost at the flex tier, of the full campaign's at the standard one", share("cost_usd"), "%", at_most=25
    )


def _dependable(model: ModelReport) -> set[str]:
    return {task for task, outcomes in model.per_task.items() if outcomes.passed == model.repeats}


def estimates(bench: Bench) -> Iterator[Figure]:
    """Bias and coverage of adaptive estimates, over 200 seeded simulations in which failures take twice as long."""
    study, folder = Study(), bench.folder()
    for seed in range(max(bench.scaled(SIMULATIONS), 2)):
        study.simulate(World(pair_for(seed), seed), folder)
    for name in study.errors:
        most, least = (None, 3) if name == CONTROL else (3, None)
        yield Figure(f"Bias in standard errors: {name}", study.bias(name), at_most=most, at_least=least)
    for name, covered in study.covered.items():
        yield Figure(
            f"Coverage of {len(covered)} intervals: {name}", 100 * fmean(covered), "%", at_most=97, at_least=93
        )


def pair_for(seed: int) -> Sequence[FittedModel]:
    return MODELS[seed % len(MODELS)], MODELS[(seed + 1) % len(MODELS)]


class Study:
    """Estimates are set against what the full run would have shown, and intervals against the fitted truth."""

    def __init__(self) -> None:
        self.errors: dict[str, list[float]] = defaultdict(list)
        self.covered: dict[str, list[bool]] = defaultdict(list)

    def bias(self, name: str) -> float:
        errors = self.errors[name]
        return abs(fmean(errors)) / (stdev(errors) / sqrt(len(errors)))

    def simulate(self, world: World, folder: Path) -> None:
        """The world has two models."""
        trials = list(world.trials(adaptive=True, concurrency=len(world.tasks) // 2))
        report = summarize([world.write(folder, trials, adaptive=True)])
        for model in report.models:
            self._score(model, world)
        before, after = world.models.values()
        change = compare(report.models[0], report.models[1], report.tasks).pass_at_1
        assert change is not None
        self._cover("the change in pass@1", change.interval, after.pass_at_1 - before.pass_at_1)
        part_way = world.write(folder, trials[: round(_PART_WAY * len(trials))], adaptive=True)
        for model in summarize([part_way], intervals=False).models:
            self._compare("pass@1, in a run in progress", model.pass_at_1, world.passes[model.name].mean())

    def _score(self, model: ModelReport, world: World) -> None:
        passes, lengths, fitted = world.passes[model.name], world.lengths[model.name], world.models[model.name]
        dependable = passes.all(axis=1)
        usd = world.full_cost(model.name)
        self._compare("pass@1", model.pass_at_1, passes.mean())
        self._compare("pass@4", model.pass_at_k["4"], passes[:, -4:].any(axis=1).mean())
        self._compare("pass^10", model.pass_hat_k["10"], passes[:, -10:].all(axis=1).mean())
        self._compare("retention", model.retention, dependable.mean() / passes.mean())
        self._compare("silent failures", model.silent_failure_share, world.silent[model.name].sum() / (~passes).sum())
        self._compare("seconds per trial", model.usage.seconds, lengths.mean())
        self._compare("cost per success", model.cost_per_success, usd / passes.sum())
        if dependable.any():
            self._compare("cost per dependable task", model.cost_per_dependable_task, usd / dependable.sum())
        self._compare(CONTROL, model.passed / model.trials, passes.mean())
        self._cover("pass@1", model.pass_at_1_interval, fitted.pass_at_1)
        self._cover(f"the {REPEATS}/{REPEATS} share", model.all_pass_interval, fitted.dependable_share)

    def _compare(self, name: str, estimate: float | None, truth: float) -> None:
        assert estimate is not None, f"{name} was withheld"
        self.errors[name].append(float(estimate - truth))

    def _cover(self, name: str, interval: Interval | None, truth: float) -> None:
        self.covered[name].append(interval is not None and interval[0] <= truth <= interval[1])
