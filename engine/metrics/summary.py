"""From runs to their report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from engine.metrics import notes
from engine.metrics.failures import common_set
from engine.metrics.figures import Figures, Lift, ModelReport, Report, TaskFacts
from engine.metrics.models import commonest_first, report_model
from engine.metrics.paired import compare, fair_outcomes
from engine.metrics.sample import tally_samples
from engine.metrics.scores import mark_frontiers
from engine.metrics.shared import shared_tasks
from engine.metrics.tally import Tally, tally_run
from engine.records.manifest import FIRST_REPEATS
from engine.records.run import Run
from engine.records.spend import Spend

FORMAT = 1
_FLAKIEST = 10


def summarize(runs: Sequence[Run], *, intervals: bool = True) -> Report:
    """Every figure for the runs, finished or not. Models keep the order of their campaigns."""
    labelled = label_runs(runs)
    names = model_names(labelled)
    tasks = _tasks(runs)
    models: list[ModelReport] = []
    tallies: list[Tally] = []
    lifts: list[Lift] = []
    dropped: dict[str, float | None] = {}
    all_notes = list(notes.about_runs(labelled)) if labelled else []
    for label, run in labelled.items():
        counted = tally_run(run)
        samples = tally_samples(run, counted)
        journals = _journals(run)  # after the trials, so that in a run in progress they cover them all
        own = _report_models(run, counted, samples, journals, intervals)
        for name, model in own.items():
            model.name = names[label, name]
            model.run = label if len(labelled) > 1 else None
        models += own.values()
        tallies += (counted | samples).values()
        lifts += _lifts(run, own, tasks)
        for name, pin in run.manifest.models.items():
            if not pin.active and journals[name].calls:
                dropped[f"{name}@{label}" if len(labelled) > 1 else name] = journals[name].usd
        prefix = f"{label}: " if len(labelled) > 1 else ""
        all_notes += [prefix + note for note in notes.about_run(run, own)]
    _mark_all_frontiers(models)
    stopped_early = any(model.stop_at_first_failure for model in models)
    return Report(
        format=FORMAT,
        complete=all(model.complete for model in models),
        notes=all_notes,
        models=models,
        shared=shared_tasks(models, tasks),
        lifts=lifts,
        common_set=common_set(tallies, [_weight(model) for model in models], withhold=stopped_early),
        flakiest_tasks=[] if stopped_early else _flakiest(models),
        unsolved_tasks=_unsolved(models),
        wrong_fields=commonest_first(sum((Counter(model.wrong_fields) for model in models), Counter[str]())),
        tasks=tasks,
        dropped_cost_usd=dropped,
    )


def label_runs(runs: Sequence[Run]) -> dict[str, Run]:
    """Each distinct run by its folder's name, or by its path where two share a name."""
    distinct = {run.path.resolve(): run for run in runs}
    uses = Counter(path.name for path in distinct)
    return {path.name if uses[path.name] == 1 else str(run.path): run for path, run in distinct.items()}


def model_names(runs: dict[str, Run]) -> dict[tuple[str, str], str]:
    """What a report calls each (run, model): `model@run` where several runs have that model."""
    entries = [(label, name) for label, run in runs.items() for name in run.active_models]
    uses = Counter(name for _, name in entries)
    return {(label, name): name if uses[name] == 1 else f"{name}@{label}" for label, name in entries}


def _tasks(runs: Sequence[Run]) -> dict[str, TaskFacts]:
    pins = {task: run.manifest.tasks[task] for run in runs for task in run.active_tasks}
    return {task: TaskFacts(pins[task].domain, pins[task].family, pins[task].tags) for task in sorted(pins)}


def _journals(run: Run) -> dict[str, Spend]:
    """All that was spent on each model, in every role."""
    journals: dict[str, Spend] = defaultdict(Spend.nothing)
    for total in run.spend().values():
        # An abandoned call often reports no usage. That must not hide what is known of the rest.
        journals[total.model].add(replace(total.spend, usd=total.known_usd) if total.spend.unmetered else total.spend)
    return journals


def _report_models(
    run: Run, tallies: dict[str, Tally], samples: dict[str, Tally], journals: dict[str, Spend], intervals: bool
) -> dict[str, ModelReport]:
    return {
        name: report_model(name, tally, samples.get(name), run.manifest, journals[name], intervals)
        for name, tally in tallies.items()
    }


def _lifts(run: Run, models: dict[str, ModelReport], tasks: dict[str, TaskFacts]) -> Iterator[Lift]:
    pins = run.manifest.models
    unguarded = [name for name, model in models.items() if not model.guards]
    for name, arm in models.items():
        control = next((other for other in unguarded if pins[other].settings == pins[name].settings), None)
        if arm.guards and control is not None:
            yield Lift(arm.guards, arm.counts, compare(models[control], arm, tasks))


def _mark_all_frontiers(models: Sequence[ModelReport]) -> None:
    slices: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for model in models:
        for kind, parts in (("domain", model.by_domain), ("tag", model.by_tag)):
            for name, figures in parts.items():
                slices[kind, name].append(figures)
    for rivals in (models, *slices.values()):
        mark_frontiers(rivals)


def _weight(model: ModelReport) -> int:
    """How many of the model's trials four of its fair ones stand for."""
    return max(model.repeats, FIRST_REPEATS) if model.estimated else FIRST_REPEATS


def _flakiest(models: Sequence[ModelReport]) -> list[str]:
    """By the trials that went against their own model's majority."""
    minority: dict[str, int] = defaultdict(int)
    for model in models:
        for task, outcomes in fair_outcomes(model).items():
            if outcomes.passed and outcomes.failed:
                minority[task] += min(outcomes.passed, outcomes.failed) * _weight(model)
    return list(commonest_first(minority))[:_FLAKIEST]


def _unsolved(models: Sequence[ModelReport]) -> list[str]:
    """One failure is too little evidence, so a model that stopped there might have passed the task."""
    failed_all, others = set[str](), set[str]()
    for model in models:
        enough = min(FIRST_REPEATS, model.repeats) if model.estimated else model.repeats
        for task, outcomes in model.per_task.items():
            (failed_all if outcomes.failed >= enough and not outcomes.passed else others).add(task)
    return sorted(failed_all - others)
