"""One agent's trials: those that are left, and how the rest went."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from functools import partial
from heapq import nsmallest
from random import Random
from statistics import fmean

from engine.config import estimate
from engine.config.campaign import Selection
from engine.records.manifest import FIRST_REPEATS
from engine.records.repeats import ALL_REPEATS, first, lowest, passes_in_a_row
from engine.records.replies import SavedReplies
from engine.records.run import Run
from engine.running.backlog import Backlog
from engine.running.budget import Budget
from engine.running.fairness import is_too_far_ahead
from engine.running.jobs import Job, JobResult, result_of
from engine.running.order import fair_order
from engine.running.setup_check import SetupCheck
from engine.running.watch import PILOT_TASKS, ErrorWatch
from engine.terminal import Say


class TrialBacklog(Backlog):
    """It goes through the tasks twice: for the first repeats of each, and then for the rest.

    So a run that stops early has covered many tasks, and a task's repeats still go together, which keeps providers'
    caches warm. It holds one bit for each trial that is left.
    """

    def __init__(
        self, model: str, estimates: Mapping[str, float], repeats: int, say: Say, cap: int | None = None
    ) -> None:
        """`estimates` gives each task's likely cost, in the order to run them."""
        super().__init__(cap)
        self.model, self._estimates, self._repeats, self._say = model, estimates, repeats, say
        self.left = dict.fromkeys(estimates, first(repeats))
        self.waiting = len(self.left) * repeats  # at most, where a failure can make repeats needless
        self.statuses: Counter[str] = Counter()
        self.first_statuses: Counter[str] = Counter()  # of the first repeats, which adaptive repeats never skip
        self.finished_now = 0  # since this process began
        self.stop_at_first_failure = self.adaptive = False
        self.watch = ErrorWatch()
        self.setup: SetupCheck | None = None
        self.is_too_far_ahead: Callable[[], bool] | None = None  # of the other models, to start on another task
        self._drawn: Job | None = None  # the trial that the set-up check is waiting for
        self._tasks = list(estimates)
        self._step = 0  # how many tasks it has gone past, over both rounds
        self._gone_past: set[str] = set()  # tasks with repeats that were not yet due in the second round
        self._urgent: deque[tuple[str, int]] = deque()  # tasks, and which of their repeats go before all others
        self._again: dict[tuple[str, int], Job] = {}  # in place of a first attempt
        self._passed = dict.fromkeys(estimates, 0)
        self._running: set[str] = set()  # under `stop_at_first_failure`, the tasks with a trial in flight
        self._graded_usd = 0.0
        self._mean_estimate = fmean(estimates.values()) if estimates else 0.0

    @property
    def graded(self) -> int:
        return self.statuses["pass"] + self.statuses["fail"]

    @property
    def position(self) -> int:
        """How many planned trials, run or skipped, come before the task that it has reached."""
        self._next_in_order()
        tasks, at_first = len(self._tasks), min(FIRST_REPEATS, self._repeats)
        return min(self._step, tasks) * at_first + max(self._step - tasks, 0) * (self._repeats - at_first)

    @property
    def usd_per_trial(self) -> float:
        """The mean so far, in which the estimate counts as one trial."""
        return (self._graded_usd + self._mean_estimate) / (self.graded + 1)

    def recall(self, job: Job, result: JobResult) -> None:
        """Take account of a trial that the run already holds."""
        self._keep_only(job.task, ~(1 << job.repeat))
        self._count(job, result)
        if self.setup:
            self.setup.recall(result)

    def redo(self, job: Job) -> None:
        """Have a trial that errored or was interrupted start before any fresh one."""
        self._again[job.task, job.repeat] = job
        self._urgent.append((job.task, 1 << job.repeat))

    def _next(self) -> Job | None:
        suspicious = self.setup is not None and self.setup.suspicious
        if not self.waiting or ((self.watch.pilots or suspicious) and self.in_flight):
            return None
        if suspicious:
            weights = [self._due(task).bit_count() for task in self._tasks]
            self._drawn = self._job(Random(self.waiting).choices(self._tasks, weights)[0])
            return self._drawn
        if self.statuses["error"]:  # a trial to redo may be one that always errors, which says little of the model
            return self._next_pilot() or self._next_urgent() or self._next_fresh()
        return self._next_urgent() or self._next_pilot() or self._next_fresh()

    def _next_pilot(self) -> Job | None:
        for task in self.watch.pilots:
            if job := self._job(task):
                return job
        return None

    def _next_urgent(self) -> Job | None:
        while self._urgent:
            if job := self._job(*self._urgent[0]):
                return job
            self._urgent.popleft()
        return None

    def _next_fresh(self) -> Job | None:
        return None if self.is_too_far_ahead and self.is_too_far_ahead() else self._next_in_order()

    def _next_in_order(self) -> Job | None:
        while self._step < 2 * len(self._tasks):
            second_round, place = divmod(self._step, len(self._tasks))
            task = self._tasks[place]
            if job := self._job(task, ALL_REPEATS if second_round else first(FIRST_REPEATS)):
                return job
            if second_round and self.left[task]:
                self._gone_past.add(task)
            self._step += 1
        return None

    def _job(self, task: str, among: int = ALL_REPEATS) -> Job | None:
        """The lowest of these repeats that is due."""
        if not (due := self._due(task) & among):
            return None
        repeat = lowest(due)
        return self._again.get((task, repeat)) or Job(self.model, task, repeat, 1, self._estimates[task])

    def _due(self, task: str) -> int:
        """The repeats that may start now. This goes by their numbers, never by which trial finished first."""
        if self.adaptive:
            return self.left[task] & first(max(FIRST_REPEATS, passes_in_a_row(self._passed[task]) + 1))
        return 0 if task in self._running else self.left[task]

    def take(self, job: Job) -> None:
        super().take(job)
        self._keep_only(job.task, ~(1 << job.repeat))
        if self.stop_at_first_failure:
            self._running.add(job.task)

    def finish(self, job: Job, result: JobResult) -> None:
        super().finish(job, result)
        self._running.discard(job.task)
        if result.status in ("stopped", "withdrawn"):
            self.waiting += 1
            self.left[job.task] |= 1 << job.repeat
            self._urgent.appendleft((job.task, 1 << job.repeat))
            return
        self.finished_now += 1
        self._count(job, result)
        if self.stop_at_first_failure or job.task in self._gone_past:
            self._urgent.append((job.task, ALL_REPEATS))
        if self.waiting and (reason := self.watch.reason_to_stop(result)):
            self.stop(reason)
        elif result.status == "error" and self.statuses["error"] == 1:
            self._say(f"{self.model} met an error on {job.task} #{job.repeat}: {result.reason}")
        if self.setup:
            self._check_setup(self.setup, result, drawn=job is self._drawn)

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
        if job.repeat < FIRST_REPEATS:
            self.first_statuses[result.status] += 1
        self.watch.count(job.task, result)
        if result.status != "error":
            self._graded_usd += result.usd
        if result.status == "pass":
            self._passed[job.task] |= 1 << job.repeat
        elif self.adaptive:  # after an error too, until a resume has graded that trial
            self._keep_only(job.task, first(max(FIRST_REPEATS, job.repeat)))
        elif self.stop_at_first_failure and result.status == "fail":
            self._keep_only(job.task, 0)

    def _keep_only(self, task: str, repeats: int) -> None:
        self.waiting -= (self.left[task] & ~repeats).bit_count()
        self.left[task] &= repeats


def backlogs_for(selection: Selection, run: Run, budget: Budget, say: Say, saved: SavedReplies) -> list[TrialBacklog]:
    """A graded trial is kept, unless its record is damaged. Only missing and errored ones are left."""
    config, cases = selection.config, selection.cases
    budget.read_journal(run)
    cheapest = [case.id for case in nsmallest(PILOT_TASKS, cases.values(), key=estimate.size)]
    order = fair_order(selection.task_pins)
    backlogs, estimates = {}, {}
    for name, agent in selection.agents.items():
        estimates[name] = {t: estimate.trial_usd(config, agent, cases[t]) if budget.limit else 0.0 for t in order}
        backlog = backlogs[name] = TrialBacklog(name, estimates[name], selection.repeats, say, agent.limits.concurrency)
        backlog.stop_at_first_failure, backlog.adaptive = selection.stop_at_first_failure, selection.adaptive
        if budget.limit or not agent.simulated:
            backlog.watch = ErrorWatch(cheapest)
        if agent.model and agent.settings.check_setup:
            backlog.setup = SetupCheck(run.path)
    if budget.limit:
        for backlog in backlogs.values():
            backlog.is_too_far_ahead = partial(is_too_far_ahead, backlog, list(backlogs.values()), budget)
    paid = {slot: sum(reply.spend.usd or 0.0 for reply in replies) for slot, replies in saved.items()}
    for (model, task, repeat), usd in paid.items():
        if task in estimates.get(model, ()) and repeat < selection.repeats:
            backlogs[model].redo(Job(model, task, repeat, 1, estimates[model][task], paid=usd))
    for trial in run.trials():
        job = Job(trial.model, trial.task, trial.repeat, trial.attempt + 1, estimates[trial.model][trial.task])
        job.paid = paid.get(job.slot, 0.0)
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
