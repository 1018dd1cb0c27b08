"""Grading stored trials again: to apply corrected checks, or to verify a run."""

from collections.abc import Callable, Iterator
from dataclasses import replace as replace_fields

import anyio
from msgspec.structs import replace

from engine.campaign.campaign import Campaign
from engine.campaign.pins import changes, manifest_for
from engine.campaign.settings import MAX_REPEATS
from engine.campaign.stage import Stage
from engine.errors import InputError
from engine.records.lock import locked
from engine.records.log import Log
from engine.records.run import Run, write_manifest
from engine.records.trial import Detail, Trial
from engine.trial.replay import replay
from engine.trial.run import Records

_AT_ONCE = 32
Revised = Callable[[Trial, Records], None]


async def regrade(campaign: Campaign, run: Run, on_revised: Revised) -> int:
    """Append a revision for each trial whose verdict or findings change. Gives the number of trials examined."""
    old, new = run.manifest, manifest_for(campaign, run.path)
    if unlike := [text for text, regradable in changes(old, new, (), old.tasks) if not regradable]:
        raise InputError(
            f"{run.path} can't be regraded, because its agents met something else: {unlike[0]}. Undo that."
        )
    new_judge = old.settings.get("judge") != new.settings["judge"]
    campaign.roles = {role: route for role, route in campaign.roles.items() if role == "judge"}
    for route in campaign.roles.values():
        route.require_key()
    tasks = {name: replace(pin, active=name in new.tasks) for name, pin in old.tasks.items()}
    # Trials that the campaign has set aside are regraded too, or they would come back with stale verdicts.
    everyone = {name: replace(pin, active=True) for name, pin in old.models.items()}
    run.manifest, examined = replace(old, models=everyone, tasks=tasks, repeats=MAX_REPEATS), 0

    async def examine(trials: Iterator[Trial], stage: Stage, log: Log) -> None:
        nonlocal examined
        for trial in trials:
            case, stored = campaign.cases[trial.task], run.detail(trial)
            detail = replace(stored, answers={}) if new_judge else stored
            if old.tasks[trial.task].checks != new.tasks[trial.task].checks:
                replayed = await replay(case, detail, old.settings["seed"]) if case.expectation.invariants else None
                detail = replace(detail, violations=replayed.violations if replayed else [])
            revised = await stage.regrade(trial, detail)
            examined += 1
            if replace(revised[1], revision=stored.revision) != stored or _outcome(revised[0]) != _outcome(trial):
                log.trial(*revised)
                on_revised(trial, revised)

    with locked(run.path), Log(run.path) as log:
        trials = (trial for trial in run.trials() if _has_verdict(trial) and run.is_whole(trial))
        async with Stage(replace_fields(campaign, entries={}), log.charge) as stage, anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(examine, trials, stage, log)
        settings = old.settings | {key: new.settings[key] for key in ("judge", "grader")}
        pins = {name: replace(new.tasks.get(name, pin), active=pin.active) for name, pin in old.tasks.items()}
        write_manifest(run.path, replace(old, settings=settings, tasks=pins))
    return examined


async def verify(campaign: Campaign, run: Run) -> tuple[int, list[str]]:
    """The number of trials replayed, and each departure from the pins or a verdict. No model is called."""
    old, replayed = run.manifest, 0
    problems = [
        f"Since the run, {text}." for text, _ in changes(old, manifest_for(campaign, run.path), old.models, old.tasks)
    ]
    lost = [name for name, pin in old.tasks.items() if pin.active and name not in campaign.cases]
    problems += [f'The campaign no longer has the task "{name}".' for name in lost]
    async with Stage(replace_fields(campaign, entries={}, roles={}), lambda _: None) as stage:
        for trial in run.trials():
            if trial.status != "error" and trial.task in campaign.cases and run.is_whole(trial):
                replayed += 1
                if problem := await _departure(stage, trial, run.detail(trial), old.settings["seed"]):
                    problems.append(f"{trial.task}   {trial.model} #{trial.repeat}: {problem}")
    return replayed, problems + [f"A record is damaged: {place}." for place in sorted(run.damage)]


async def _departure(stage: Stage, trial: Trial, stored: Detail, seed: int) -> str:
    try:
        replayed = await replay(stage.campaign.cases[trial.task], stored, seed)
    except Exception as bug:
        return f"a tool fails on replay: {type(bug).__name__}: {bug}"
    again, _ = await stage.regrade(trial, replayed)
    if (again.status, again.kinds, again.fields) != (trial.status, trial.kinds, trial.fields):
        return f"stored as {_summary(trial)}, but a replay gives {_summary(again)}."
    return ""


def _has_verdict(trial: Trial) -> bool:
    return trial.status != "error" or trial.gradable


def _outcome(trial: Trial) -> tuple[object, ...]:
    return trial.status, trial.silent, trial.signature, trial.flags, trial.grader


def _summary(trial: Trial) -> str:
    return trial.status + (f" ({', '.join(trial.kinds)})" if trial.kinds else "")
