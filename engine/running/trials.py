"""One agent's trials: those that are left, and how the rest went."""

from collections import Counter, deque
from collections.abc import Mapping
from heapq import nsmallest
from itertools import chain
from random import Random

from engine.config import estimate
from engine.config.campaign import Selection
from engine.records.run import Run
from engine.running.backlog import Backlog
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult, result_of
from engine.running.setup_check import SetupCheck
from engine.running.watch import PILOT_TASKS, ErrorWatch
from engine.terminal import Say


class TrialBacklog(Backlog):
    """It holds one bit for each trial that is left."""

    def __init__(
        self, model: str, estimates: Mapping[str, float], repeats: int, say: Say, cap: int | None = None
    ) -> None:
        """`estimates` gives each task's likely cost, in the order to run them."""
        super().__init__(cap)
        self.model, self._estimates, self._say = model, estimates, say
        self.left = dict.fromkeys(estimates, (1 << repeats) - 1)
        self.waiting = len(self.left) * repeats
        self.statuses: Counter[str] = Counter()
        self.finished_now = 0  # since this process began
        self.stop_at_first_failure = False
        self.watch = ErrorWatch()
        self.setup: SetupCheck | None = None
        self._drawn: Job | None = None  # the trial that the set-up check is waiting for
        self._order = deque(self.left)  # a task's repeats go together, which keeps providers' caches warm
        self._again: dict[tuple[str, int], Job] = {}  # in place of a first attempt

    @property
    def graded(self) -> int:
        return self.statuses["pass"] + self.statuses["fail"]

    def recall(self, job: Job, result: JobResult) -> None:
        """Take account of a trial that the run already holds."""
        self.waiting -= self.left[job.task] >> job.repeat & 1
        self.left[job.task] &= ~(1 << job.repeat)
        self._count(job, result)
        if self.setup:
            self.setup.recall(result)

    def redo(self, job: Job) -> None:
        self._again[job.task, job.repeat] = job

    def _next(self) -> Job | None:
        suspicious = self.setup is not None and self.setup.suspicious
        if (self.watch.pilots or suspicious) and self.in_flight:
            return None
        while self._order and not self.left[self._order[0]]:
            self._order.popleft()
        if not self._order:
            return None
        if suspicious:
            self._drawn = self._job(Random(self.waiting).choices(list(self.left), self._repeats_left())[0])
            return self._drawn
        return self._job(next(task for task in chain(self.watch.pilots, self._order) if self.left[task]))

    def _repeats_left(self) -> list[int]:
        return [mask.bit_count() for mask in self.left.values()]

    def _job(self, task: str) -> Job:
        mask = self.left[task]
        repeat = (mask & -mask).bit_length() - 1  # the lowest bit that is set
        return self._again.get((task, repeat)) or Job(self.model, task, repeat, 1, self._estimates[task])

    def take(self, job: Job) -> None:
        super().take(job)
        self.left[job.task] ^= 1 << job.repeat
        self.waiting -= 1
        if self.stop_at_first_failure:  # so its repeats go one at a time
            self._order.remove(job.task)

    def finish(self, job: Job, result: JobResult) -> None:
        super().finish(job, result)
        if result.status in ("stopped", "withdrawn"):
            self.waiting += 1
            self.left[job.task] |= 1 << job.repeat
        else:
            self.finished_now += 1
            self._count(job, result)
            if self.waiting and (reason := self.watch.reason_to_stop(result)):
                self.stop(reason)
            elif result.status == "error" and self.statuses["error"] == 1:
                self._say(f"{self.model} met an error on {job.task} #{job.repeat}: {result.reason}")
            if self.setup:
                self._check_setup(self.setup, result, drawn=job is self._drawn)
        if self.stop_at_first_failure or result.status == "withdrawn":
            self._order.appendleft(job.task)

    def stop(self, reason: str) -> None:
        if not self.stopped:
            self._say(f"{self.model} is stopped: {reason}")
        super().stop(reason)

    def _check_setup(self, setup: SetupCheck, result: JobResult, *, drawn: bool) -> None:
        if result.status != "error":
            setup.count(result, drawn=drawn)
        if not self.in_flight and (diagnosis := setup.diagnosis(self.waiting)):
            self.stop(
                f"{diagnosis} Those trials are kept as errors, not scored: put that right, then resume. "
                "If the model really does this, set check_setup = false for it."
            )
            setup.revise_as_errors(diagnosis, self._say)

    def _count(self, job: Job, result: JobResult) -> None:
        self.statuses[result.status] += 1
        self.watch.count(job.task, result)
        if result.status == "fail" and self.stop_at_first_failure:
            self.waiting -= self.left[job.task].bit_count()
            self.left[job.task] = 0


def backlogs_for(selection: Selection, run: Run, budget: Budget, say: Say) -> list[TrialBacklog]:
    """A graded trial is kept, unless its record is damaged. Only missing and errored ones are left."""
    config, cases = selection.config, selection.cases
    budget.read_journal(run)
    cheapest = [case.id for case in nsmallest(PILOT_TASKS, cases.values(), key=estimate.size)]
    backlogs, estimates = {}, {}
    for name, agent in selection.agents.items():
        estimates[name] = {t: estimate.trial_usd(config, agent, c) if budget.limit else 0.0 for t, c in cases.items()}
        backlog = backlogs[name] = TrialBacklog(name, estimates[name], selection.repeats, say, agent.limits.concurrency)
        backlog.stop_at_first_failure = selection.stop_at_first_failure
        if budget.limit or not agent.simulated:
            backlog.watch = ErrorWatch(cheapest)
        if agent.model and agent.settings.check_setup:
            backlog.setup = SetupCheck(run.path)
    for trial in run.trials():
        job = Job(trial.model, trial.task, trial.repeat, trial.attempt + 1, estimates[trial.model][trial.task])
        whole = run.is_whole(trial)
        if whole and trial.gradable:
            job.stored = trial, run.detail(trial)
            job.estimate = estimate.judging_usd(config, cases[trial.task], job.stored[1])
        if whole and trial.status != "error":
            backlogs[trial.model].recall(job, result := result_of(trial))
            budget.learn(job, result)
        else:
            backlogs[trial.model].redo(job)
    if damage := run.damage:
        say(f"{len(damage):,} damaged records in {run.path}, the first at {min(damage)}. Trials lost are run again.")
    return list(backlogs.values())
