"""Grading stored trials again, to apply corrected checks or another judge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from engine.config import estimate
from engine.config.campaign import Campaign, Selection
from engine.config.manifest import manifest_for
from engine.errors import InputError, Interruption
from engine.pins import REGRADABLE, STALE, STALE_ANSWERS, changes, differing
from engine.records.lock import locked
from engine.records.manifest import MIXED_GRADERS_NOTE, Manifest
from engine.records.run import Run, read_manifest, write_manifest
from engine.records.trial import Detail, Trial
from engine.running.backlog import JobStream
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult, result_of
from engine.running.preflight import check_access
from engine.running.runner import Runner
from engine.running.workers.hosts import do_jobs
from engine.running.workers.messages import unwritable
from engine.running.workers.worker import Sink, Work
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig
from engine.trial.replay import ReplayError, replay

_AT_ONCE = 32


@dataclass
class Regraded:
    examined: int = 0
    changes: list[str] = field(default_factory=list)  # a line for each verdict that changed
    errors: list[str] = field(default_factory=list)  # why, for each trial that is left without a verdict
    halted: str = ""  # why it stopped short


async def regrade(campaign: Campaign, run: Run, cases: Mapping[str, Case]) -> Regraded:
    """Append a revision for each trial of these cases whose verdict or findings change."""
    judge = campaign.config.models.get("judge")
    config = TrialConfig(
        seed=run.manifest.settings["seed"], models={"judge": judge} if judge else {}, claims=campaign.config.claims
    )
    selection = Selection(campaign=campaign, agents={}, config=config, cases=cases)
    check_access(selection)
    new, budget = manifest_for(selection, run.path), Budget(campaign.settings.budget_usd)
    with locked(run.path):
        run.manifest = begun = _begun(read_manifest(run.path), new, run)
        budget.read_journal(run)
        regrader = _Regrader(selection, run)
        outcome, backlog = regrader.outcome, JobStream(regrader.jobs(), _AT_ONCE)
        try:
            write_manifest(run.path, begun)
            outcome.halted = await do_jobs(Work(regrader.do, config), backlog, run.path, budget, cases)
            if not outcome.halted:
                pins = {name: replace(new.tasks.get(name, pin), active=pin.active) for name, pin in begun.tasks.items()}
                write_manifest(
                    run.path, replace(begun, tasks=pins, notes=[n for n in begun.notes if n != MIXED_GRADERS_NOTE])
                )
        except OSError as error:
            outcome.halted = unwritable(error)
    return outcome


def _begun(old: Manifest, new: Manifest, run: Run) -> Manifest:
    """The pins while old and new verdicts are mixed, under which no campaign can resume the run."""
    if unlike := [text for text, regradable in changes(old, new, (), old.tasks) if not regradable]:
        raise InputError(
            f"{run.path} can't be regraded, because its agents met something else: {unlike[0]}. Undo that."
        )
    changed = [key for key in differing(old.settings, new.settings) if key in REGRADABLE]
    tasks = dict(old.tasks)
    for name, pin in old.tasks.items():
        if "judge" in changed or pin.checks == STALE_ANSWERS:
            tasks[name] = replace(pin, checks=STALE_ANSWERS)
        elif changed or pin.checks != new.tasks.get(name, pin).checks:
            tasks[name] = replace(pin, checks=STALE)
    settings = {key: pin for key, pin in old.settings.items() if key not in changed}
    settings |= {key: pin for key, pin in new.settings.items() if key in changed}
    return replace(old, format=new.format, settings=settings, prices=old.prices | new.prices, tasks=tasks)


class _Regrader:
    def __init__(self, selection: Selection, run: Run) -> None:
        self._selection, self._run = selection, run
        self.outcome = Regraded()

    def jobs(self) -> Iterator[Job]:
        """Trials that the campaign has set aside are among them, or they would come back with stale verdicts."""
        cases, run = self._selection.cases, self._run.including_inactive()
        for trial in run.trials():
            if trial.task in cases and trial.conversed and run.is_whole(trial):
                detail, checks = run.detail(trial), run.manifest.tasks[trial.task].checks
                job = Job(trial.model, trial.task, trial.repeat, trial.attempt, stored=(trial, detail))
                still_fails = trial.status == "fail" and checks not in (STALE, STALE_ANSWERS)
                if self._selection.campaign.settings.budget_usd and not still_fails:
                    detail = self._without_stale_answers(detail)
                    job.estimate = estimate.judging_usd(self._selection.config, cases[trial.task], detail)
                yield job

    async def do(self, runner: Runner, job: Job, sink: Sink) -> JobResult:
        assert job.stored
        old, stored = job.stored
        case, checks, detail = self._selection.cases[job.task], self._run.manifest.tasks[job.task].checks, stored
        if checks in (STALE, STALE_ANSWERS):  # so what other checks, or another judge, had put in the record must go
            detail = replace(self._without_stale_answers(stored), violations=[])
            if any(check.needs_sandbox for check in case.checks):
                try:
                    replayed = await replay(case, stored, runner.config.world_seed(job.task, job.repeat))
                except ReplayError as error:
                    raise Interruption(f"{old.label}: {error}. Put that right, then regrade again.") from None
                detail.violations = replayed.violations
        new, detail = await runner.regrade(case, old, detail)
        if replace(detail, format=stored.format, revision=stored.revision) != stored or _verdict(new) != _verdict(old):
            sink.trial(new, detail)
        self.outcome.examined += 1
        if new.error:
            self.outcome.errors.append(new.error)
        if new.status != old.status:
            reason = new.error or next(map(str, detail.findings), "")
            self.outcome.changes.append(f"{old.label}   {old.status} -> {new.status}   {reason}".rstrip())
        return result_of(new, old)

    def _without_stale_answers(self, detail: Detail) -> Detail:
        """Those that the new judge gave before an earlier regrade stopped short are kept."""
        changed = self._run.manifest.tasks[detail.task].checks == STALE_ANSWERS
        if changed and detail.judge != self._selection.config.judge_id:
            return replace(detail, answers={}, reasons={}, claims=None, judge="")
        return detail


def _verdict(trial: Trial) -> tuple[object, ...]:
    return trial.status, trial.silent, trial.signature, trial.flags, trial.claims, trial.grader
