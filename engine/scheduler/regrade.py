"""Grading stored trials again: to apply corrected checks, or to verify a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from dataclasses import replace as replace_fields

import anyio
from msgspec.structs import replace

from engine.campaign.campaign import Campaign
from engine.campaign.pins import REGRADABLE, STALE, STALE_ANSWERS, changes, manifest_for
from engine.campaign.stage import Stage
from engine.errors import InputError, Interruption
from engine.records.lock import locked
from engine.records.log import Log
from engine.records.manifest import MAX_REPEATS, Manifest
from engine.records.run import Run, read_manifest, write_manifest
from engine.records.trial import Detail, Trial
from engine.scheduler.loop import ungrouped
from engine.trial.replay import replay

_AT_ONCE = 32


@dataclass
class Regraded:
    examined: int = 0
    changes: list[str] = field(default_factory=list)  # a line for each verdict that changed
    errors: list[str] = field(default_factory=list)  # why, for each trial that is left without a verdict
    halted: str = ""  # why it stopped short


async def regrade(campaign: Campaign, run: Run) -> Regraded:
    """Append a revision for each trial whose verdict or findings change."""
    campaign = replace_fields(campaign, entries={}, roles={r: to for r, to in campaign.roles.items() if r == "judge"})
    for route in campaign.routes():
        route.require_key()
    new, outcome = manifest_for(campaign, run.path), Regraded()
    with locked(run.path):
        begun = _begun(read_manifest(run.path), new, run)
        # Trials that the campaign has set aside are regraded too, or they would come back with stale verdicts.
        models = {name: replace(pin, active=True) for name, pin in begun.models.items()}
        tasks = {name: replace(pin, active=name in new.tasks) for name, pin in begun.tasks.items()}
        run.manifest = replace(begun, models=models, tasks=tasks, repeats=MAX_REPEATS)
        try:
            write_manifest(run.path, begun)
            await _examine_all(campaign, run, outcome)
            pins = {name: replace(new.tasks.get(name, pin), active=pin.active) for name, pin in begun.tasks.items()}
            write_manifest(run.path, replace(begun, tasks=pins))
        except OSError as error:
            outcome.halted = _unwritable(error)
        except Interruption as stop:
            outcome.halted = str(stop)
    return outcome


def _begun(old: Manifest, new: Manifest, run: Run) -> Manifest:
    """The pins while old and new verdicts are mixed, under which no campaign can resume the run."""
    if unlike := [text for text, regradable in changes(old, new, (), old.tasks) if not regradable]:
        raise InputError(
            f"{run.path} can't be regraded, because its agents met something else: {unlike[0]}. Undo that."
        )
    changed = {key: new.settings[key] for key in REGRADABLE if old.settings.get(key) != new.settings[key]}
    tasks = dict(old.tasks)
    for name, pin in old.tasks.items():
        if "judge" in changed or pin.checks == STALE_ANSWERS:
            tasks[name] = replace(pin, checks=STALE_ANSWERS)
        elif changed or pin.checks != new.tasks.get(name, pin).checks:
            tasks[name] = replace(pin, checks=STALE)
    return replace(old, settings=old.settings | changed, prices=old.prices | new.prices, tasks=tasks)


async def _examine_all(campaign: Campaign, run: Run, outcome: Regraded) -> None:
    async def examine(trials: Iterator[Trial], stage: Stage, log: Log) -> None:
        for old in trials:
            stored = run.detail(old)
            new, detail = await stage.regrade(old, await _refreshed(stored, campaign, run.manifest))
            if replace(detail, revision=stored.revision) != stored or _outcome(new) != _outcome(old):
                try:
                    log.trial(new, detail)
                except OSError as error:
                    raise Interruption(_unwritable(error)) from None
            outcome.examined += 1
            outcome.errors += filter(None, [new.error])
            if new.status != old.status:
                reason = new.error or next(map(str, detail.findings), "")
                outcome.changes.append(f"{_name(old)}   {old.status} -> {new.status}   {reason}".rstrip())

    with ungrouped(), Log(run.path) as log:
        trials = (trial for trial in run.trials() if trial.conversed and run.is_whole(trial))
        async with Stage(campaign, log.charge) as stage, anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(examine, trials, stage, log)


async def _refreshed(detail: Detail, campaign: Campaign, manifest: Manifest) -> Detail:
    """The record without what other checks, or another judge, had put in it."""
    case, checks = campaign.cases[detail.task], manifest.tasks[detail.task].checks
    if checks not in (STALE, STALE_ANSWERS):
        return detail
    try:
        replayed = await replay(case, detail, manifest.settings["seed"]) if case.expectation.invariants else None
    except (Exception, SystemExit) as bug:
        raise Interruption(f"{_name(detail)}: {_fails_on_replay(bug)}. Put that right, then regrade again.") from None
    answers = {} if checks == STALE_ANSWERS else detail.answers
    return replace(detail, violations=replayed.violations if replayed else [], answers=answers)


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
                    problems.append(f"{_name(trial)}: {problem}")
    return replayed, problems + [f"A record is damaged: {place}." for place in sorted(run.damage)]


async def _departure(stage: Stage, trial: Trial, stored: Detail, seed: int) -> str:
    try:
        replayed = await replay(stage.campaign.cases[trial.task], stored, seed)
    except (Exception, SystemExit) as bug:
        return _fails_on_replay(bug)
    again, _ = await stage.regrade(trial, replayed)
    if (again.status, again.kinds, again.fields) != (trial.status, trial.kinds, trial.fields):
        return f"stored as {_summary(trial)}, but a replay gives {_summary(again)}."
    return ""


def _name(record: Trial | Detail) -> str:
    return f"{record.task}   {record.model} #{record.repeat}"


def _fails_on_replay(bug: BaseException) -> str:
    return f"a tool fails on replay: {type(bug).__name__}: {bug}"


def _unwritable(error: OSError) -> str:
    return f"The run can't be written to: {error.strerror}. Put that right, then regrade again."


def _outcome(trial: Trial) -> tuple[object, ...]:
    return trial.status, trial.silent, trial.signature, trial.flags, trial.grader


def _summary(trial: Trial) -> str:
    return trial.status + (f" ({', '.join(trial.kinds)})" if trial.kinds else "")
