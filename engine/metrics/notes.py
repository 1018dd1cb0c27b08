"""What a reader must know before trusting a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from engine.errors import some
from engine.metrics.figures import Figures, ModelReport
from engine.pins import STALE, STALE_ANSWERS, task_differences, unlike_settings
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.records.symptoms import SYMPTOMS

_MUCH_UNDER_WAY = 0.25  # of the spend on recorded trials


def about_run(run: Run, by_name: Mapping[str, ModelReport]) -> Iterator[str]:
    """`by_name` goes by the names in the run, which a report on several runs may add to."""
    models = list(by_name.values())
    if simulated := [model.name for model in models if model.simulated]:
        who = "Every model is simulated" if len(simulated) == len(models) else f"Simulated: {some(simulated, 12)}"
        yield f"{who}. Simulated scores and prices say nothing about any real model."
    yield from _gaps(run, models)
    yield from _missing_domains(models)
    yield from _estimates(run.manifest, models)
    yield from _doubts(models)
    yield from _idle_passes(run.manifest, models)
    yield from _reasoning([model for name, model in by_name.items() if "params" in run.manifest.models[name].settings])
    yield from _set_up(run.manifest)


def about_runs(runs: dict[str, Run]) -> Iterator[str]:
    """Why the runs, each set against the first, may not be comparable."""
    (first_name, first), *others = runs.items()
    for name, other in others:
        old, new = first.manifest, other.manifest
        unlike = unlike_settings(old, new)
        if old.repeats != new.repeats:
            unlike.append("repeats")
        if unlike:
            yield f"Scores are not comparable: {first_name} and {name} differ in their settings for {some(unlike, 9)}."
        if tasks := list(task_differences(old, new)):
            yield f"Scores are not comparable: {first_name} and {name} differ in their tasks ({'; '.join(tasks)})."


def _gaps(run: Run, models: Sequence[ModelReport]) -> Iterator[str]:
    if not all(model.complete for model in models):
        planned = sum(model.planned for model in models)
        graded = sum(model.graded for model in models)
        errors = sum(model.errors for model in models)
        yield (
            f"Incomplete: of {planned:,} planned trials, {graded:,} are graded, {errors:,} errored and "
            f"{planned - graded - errors:,} have no record."
            + (" Errors count as failures." if errors else "")
            + (" Resuming it fills the gaps." if run.manifest.source == "statecheck" else "")
        )
    if hasty := [model.name for model in models if _has_much_under_way(model)]:
        yield (
            f"Scores may be too high for {some(hasty, 12)}: much of the spend is in trials that have not finished, "
            "and failures often take longer than passes."
        )
    if any(pin.active and pin.checks in (STALE, STALE_ANSWERS) for pin in run.manifest.tasks.values()):
        yield "A regrade stopped short, so old and new verdicts are mixed. Run `statecheck regrade` again."
    if run.damage:
        yield f"Damaged records were left out: {some(sorted(run.damage))}."
    if reruns := sum(model.reruns for model in models):
        yield (
            f"Attempts that errored and were run again: {reruns:,}. Reruns can flatter a model, "
            "because long failing conversations meet more errors."
        )


def _has_much_under_way(model: ModelReport) -> bool:
    counted = sum(filter(None, (model.cost_usd, *model.other_cost_usd.values())))
    return 0 < model.trials < model.planned and (model.uncounted_cost_usd or 0) > _MUCH_UNDER_WAY * counted


def _missing_domains(models: Sequence[ModelReport]) -> Iterator[str]:
    by_missing = defaultdict(list)
    for model in models:
        missing = [domain for domain, figures in model.by_domain.items() if not figures.trials]
        if missing and model.graded:
            by_missing[some(missing)].append(model.name)
    for domains, names in by_missing.items():
        yield f"The scores of {some(names, 12)} leave out whole domains, which have no trial yet: {domains}."


def _estimates(manifest: Manifest, models: Sequence[ModelReport]) -> Iterator[str]:
    if not (estimated := [model for model in models if model.estimated]):
        return
    whose = "" if len(estimated) == len(models) else f" for {some([model.name for model in estimated], 12)}"
    ran, full = sum(model.trials for model in estimated), sum(model.tasks * model.repeats for model in estimated)
    if manifest.adaptive:
        planned = sum(model.planned for model in estimated)
        cause = f"Adaptive repeats skipped {full - planned:,} of {full:,} trials{whose}."
        if ran < planned:
            cause += f" Another {planned - ran:,} have yet to be run."
        remedy = "Resuming with adaptive = false makes the figures exact."
    else:
        cause = f"The run once skipped repeats after failures, and has {ran:,} of {full:,} trials{whose}."
        remedy = "Resuming makes the figures exact."
    yield (
        f"{cause} Figures marked ~ estimate what all the repeats would show, from each task's first repeats. "
        "A task counts as dependable only if every repeat passed. "
        f"Counts and spend are of the trials that ran. {remedy}"
    )
    sizes = {model.name: len(model.sample) for model in estimated if model.sample and len(model.sample) < model.tasks}
    if sizes:
        listed = some([f"{size:,} for {name}" for name, size in sizes.items()], 12)
        yield f"So far the estimates rest on only some of the {estimated[0].tasks:,} tasks: {listed}."
    if unfinished := [model.name for model in estimated if model.all_pass_share is None]:
        who = "every model" if len(unfinished) == len(models) else some(unfinished, 12)
        yield (
            f"The share of dependable tasks, and the figures based on it, are withheld for {who}: "
            "they would look too poor now, because tasks that fail finish first."
        )


def _doubts(models: Sequence[ModelReport]) -> Iterator[str]:
    flags = sum((Counter(model.flags) for model in models), Counter[str]())
    if unjudged := flags["unjudged"]:
        yield f"Rubrics were not judged in {unjudged:,} of the trials, so some passes might have failed them."
    if kept := flags["not_regraded"]:
        yield f"{kept:,} trials keep the verdict of earlier checks, because their calls can't be replayed exactly."
    if restarted := flags["restarted"]:
        yield f"{restarted:,} interrupted trials were started again, because their saved replies could not be used."
    if slips := [f"{flag} ({count:,})" for flag, count in sorted(flags.items()) if flag.startswith("user_")]:
        yield f"The simulated user misbehaved, so some failures may not be the agent's: {', '.join(slips)}."
    for model in models:
        yield from _symptoms(model)
        yield from _conduct(model)
        if len(model.served) > 1:
            served = [f"{name} ({count:,})" for name, count in model.served.items()]
            yield f"The model served as {model.name} changed during the run: {some(served)}."
    if unpriced := [model.name for model in models if model.cost_usd is None]:
        yield f"Cost is unknown, because a price or token counts are missing: {some(unpriced)}."
    if lost := sum(model.unmetered_calls for model in models if model.uncounted_cost_usd is not None):
        yield f"More may be billed than this report shows, because abandoned calls reported no usage: {lost:,}."


def _idle_passes(manifest: Manifest, models: Sequence[ModelReport]) -> Iterator[str]:
    by_domain = defaultdict(list)
    for task, pin in manifest.tasks.items():
        if pin.active and pin.idle_passes:
            by_domain[pin.domain].append(task.rpartition("/")[2])
    for domain, tasks in by_domain.items():
        scores = [
            f"{model.name} {_pass_at_1(model.by_domain[domain])} and {_pass_at_1(others)}"
            for model in models
            if (others := model.without_idle_passes.get(domain)) and others.pass_at_1 is not None
        ]
        yield f"An agent that does nothing passes {len(tasks):,} of {domain}'s tasks: {some(tasks, 50)}." + (
            f" pass@1 there, with and without them: {'; '.join(scores)}." if scores else ""
        )


def _pass_at_1(figures: Figures) -> str:
    return f"{'~' if figures.estimated else ''}{figures.pass_at_1:.1%}"


def _symptoms(model: ModelReport) -> Iterator[str]:
    for name, (what, cause) in SYMPTOMS.items():
        if count := model.endings.get(name) or model.flags.get(name):
            advice = f" {cause}, so its score may say little of the model." if 2 * count > model.trials else ""
            yield f"{model.name} {what} in {count:,} of {model.trials:,} trials.{advice}"


def _conduct(model: ModelReport) -> Iterator[str]:
    if model.left_unanswered:
        yield (
            f"{model.left_unanswered:,} of {model.name}'s failures ended on a question that the scripted user could "
            "not answer, so they may not be its fault. Raise nudges under [user], or have a model play the user."
        )
    if count := model.flags.get("detour"):
        yield f'{model.name} made a write and undid it in {count:,} trials. Set detours = "fail" to fail such trials.'
    if count := model.flags.get("side_effect"):
        yield f"{model.name} made a write that its benchmark does not grade in {count:,} trials. See `statecheck show`."
    if count := model.flags.get("no_model_call"):
        yield (
            f"{model.name} made no call at its model address in {count:,} trials, so those say nothing of the "
            "entry's model. Give the agent's SDK the trial's model_url."
        )
    if count := model.flags.get("history_unread"):
        yield f"{model.name} never read episode.history in {count:,} trials that start in mid-conversation."
    if count := model.flags.get("late_crash"):
        yield f"{model.name} crashed after its conversation had ended in {count:,} trials."


def _reasoning(models: Sequence[ModelReport]) -> Iterator[str]:
    """Providers' defaults differ, so a comparison can turn on this alone."""
    by_effort = defaultdict(list)
    for model in models:
        by_effort[model.reasoning_effort or "the provider's default"].append(model.name)
    if len(models) > 1 or any(model.reasoning_effort for model in models):
        efforts = [f"{effort} for {some(names, 12)}" for effort, names in by_effort.items()]
        yield f"Reasoning effort: {'; '.join(efforts)}."


def _set_up(manifest: Manifest) -> Iterator[str]:
    if manifest.stop_at_first_failure:
        yield (
            "Each task stopped at its first failure. The count of dependable tasks is exact. Stopping would bias pass "
            "rates, Kept, failure shares and the cost per pass or dependable task, so those are withheld."
        )
    for what, pins in (("Models", manifest.models), ("Tasks", manifest.tasks)):
        if inactive := sorted(name for name, pin in pins.items() if not pin.active):
            yield f"{what} that the campaign no longer names are left out of the scores: {some(inactive)}."
    if manifest.source != "statecheck":
        yield f"Imported from {manifest.source}: the verdicts are its own. Figures that it doesn't record are unknown."
    yield from manifest.notes
