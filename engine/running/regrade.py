"""Grading stored trials again, to apply corrected checks or another judge.

No agent is called. The judge is asked only what it has not yet answered, even in a regrade that was killed. Recorded
tool calls are replayed where invariants or Python checks need that. A regrade is refused if the agents met another
request, backend or rows.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from engine.config import estimate
from engine.config.campaign import Campaign, Selection
from engine.config.manifest import manifest_for
from engine.errors import InputError, Interruption
from engine.pins import REGRADABLE, STALE, STALE_ANSWERS, changed_files, changes, differing
from engine.records.lock import locked
from engine.records.manifest import MIXED_GRADERS_NOTE, Manifest
from engine.records.replies import SavedReplies, tidy_replies
from engine.records.run import Run, read_manifest, write_manifest
from engine.records.trial import Detail, Trial
from engine.running.backlog import JobStream
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult, result_of
from engine.running.preflight import check_access
from engine.running.resuming import judge_replies
from engine.running.runner import Runner
from engine.running.slow_work import SlowWork
from engine.running.workers.hosts import do_jobs
from engine.running.workers.messages import unwritable
from engine.running.workers.worker import Sink, Work
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig
from engine.trial.records import NOT_REGRADED, next_revision
from engine.trial.replay import EffectsDiffer, ReplayError, replay

_AT_ONCE = 32


@dataclass
class Regraded:
    examined: int = 0
    changes: list[str] = field(default_factory=list)  # a line for each verdict that changed
    errors: list[str] = field(default_factory=list)  # why, for each trial that is left without a verdict
    kept: Counter[str] = field(default_factory=Counter)  # the trials that keep an old verdict, by the reason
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
        regrader = _Regrader(selection, run, budget)
        outcome = regrader.outcome
        try:
            write_manifest(run.path, begun)
            outcome.halted = await regrader.run()
            if not outcome.halted:
                pins = {name: replace(new.tasks.get(name, pin), active=pin.active) for name, pin in begun.tasks.items()}
                notes = [note for note in begun.notes if note != MIXED_GRADERS_NOTE]
                guidance = new.guidance | begun.guidance
                write_manifest(run.path, replace(begun, tasks=pins, guidance=guidance, notes=notes))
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
        now = new.tasks.get(name, pin)
        if "judge" in changed or pin.checks == STALE_ANSWERS:
            tasks[name] = replace(pin, checks=STALE_ANSWERS)
        elif changed or pin.checks != now.checks or changed_files(pin.files, now.files):
            tasks[name] = replace(pin, checks=STALE)
    settings = {key: pin for key, pin in old.settings.items() if key not in changed}
    settings |= {key: pin for key, pin in new.settings.items() if key in changed}
    return replace(old, format=new.format, settings=settings, prices=old.prices | new.prices, tasks=tasks)


class _Regrader:
    def __init__(self, selection: Selection, run: Run, budget: Budget) -> None:
        self._config, self._cases, self._budget = selection.config, selection.cases, budget
        # Trials that the campaign has set aside are among them, or they would come back with stale verdicts.
        self._run = run.including_inactive()
        self._for_the_judge: list[Trial] = []
        self._saved: SavedReplies = {}
        self.outcome = Regraded()

    async def run(self) -> str:
        """All that costs nothing goes first, so the budget holds back nothing else. Gives why it stopped short."""
        run = self._run
        trials = (t for t in run.trials() if t.task in self._cases and t.conversed and run.is_whole(t))
        if halted := await self._work_through(trials, dataclasses.replace(self._config, models={})):
            return halted
        if not self._for_the_judge:
            return ""
        self._saved = self._tidy()
        halted = await self._work_through(iter(self._for_the_judge), self._config)
        self._tidy()
        return halted

    def _tidy(self) -> SavedReplies:
        return tidy_replies(self._run.path, Run(self._run.path).including_inactive().trials())

    async def _work_through(self, trials: Iterator[Trial], config: TrialConfig) -> str:
        backlog = JobStream((self._job(trial, config) for trial in trials), _AT_ONCE)
        with SlowWork() as slow:
            do = self._do if config.models else partial(self._do_watched, slow)  # a judge's queue may rightly be long
            return await do_jobs(Work(do, config), backlog, self._run.path, self._budget, self._cases)

    def _job(self, trial: Trial, config: TrialConfig) -> Job:
        detail = self._run.detail(trial)
        job = Job(trial.model, trial.task, trial.repeat, trial.attempt, stored=(trial, detail))
        job.replies = self._saved.pop(job.slot, None)
        if self._budget.limit:
            job.estimate = estimate.judging_usd(config, self._cases[trial.task], self._without_stale_answers(detail))
        return job

    async def _do_watched(self, slow: SlowWork, runner: Runner, job: Job, sink: Sink) -> JobResult:
        assert job.stored
        with slow.step(f"{job.stored[0].label}: its replay or a check has yet to return"):
            return await self._do(runner, job, sink)

    async def _do(self, runner: Runner, job: Job, sink: Sink) -> JobResult:
        assert job.stored
        old, stored = job.stored
        case, checks, detail = self._cases[job.task], self._run.manifest.tasks[job.task].checks, stored
        if checks in (STALE, STALE_ANSWERS) or NOT_REGRADED in old.flags:
            # What other checks, or another judge, had put in the record must go.
            detail = replace(self._without_stale_answers(stored), violations=[])
            if any(check.needs_sandbox for check in case.checks):
                try:
                    replayed = await replay(case, stored, runner.config.world_seed(job.task, job.repeat))
                except EffectsDiffer as difference:
                    return self._keep_verdict(job, sink, str(difference))
                except ReplayError as error:
                    raise Interruption(f"{old.label}: {error}. Put that right, then regrade again.") from None
                detail.violations = replayed.violations
        new, detail = await runner.regrade(case, old, detail, judge_replies(runner, job, sink.reply))
        if self._config.models and not runner.config.models:
            unjudged = "unjudged" in new.flags and set(new.kinds or ()) <= {"claim"}
            if unjudged or (self._config.claims and detail.claims is None):
                self._for_the_judge.append(old)
                return JobResult(job.slot, "withdrawn")
            new.flags = tuple(flag for flag in new.flags if flag != "unjudged")  # it failed, so none would be asked
        if replace(detail, format=stored.format, revision=stored.revision) != stored or _verdict(new) != _verdict(old):
            sink.trial(new, detail)
        self.outcome.examined += 1
        if new.error:
            self.outcome.errors.append(new.error)
        if new.status != old.status:
            reason = new.error or next(map(str, detail.findings), "")
            self.outcome.changes.append(f"{old.label}   {old.status} -> {new.status}   {reason}".rstrip())
        return result_of(new, old)

    def _keep_verdict(self, job: Job, sink: Sink, reason: str) -> JobResult:
        assert job.stored
        old, stored = job.stored
        if NOT_REGRADED not in old.flags:
            kept, detail = next_revision(old, stored)
            kept.flags, kept.grader = (*old.flags, NOT_REGRADED), old.grader
            sink.trial(kept, detail)
        self.outcome.kept[reason] += 1
        return result_of(old, old)

    def _without_stale_answers(self, detail: Detail) -> Detail:
        """Those that the new judge gave before an earlier regrade stopped short are kept."""
        changed = self._run.manifest.tasks[detail.task].checks == STALE_ANSWERS
        if changed and detail.judge != self._config.judge_id:
            return replace(detail, answers={}, reasons={}, claims=None, judge="")
        return detail


def _verdict(trial: Trial) -> tuple[object, ...]:
    return trial.status, trial.silent, trial.signature, trial.flags, trial.claims, trial.grader
