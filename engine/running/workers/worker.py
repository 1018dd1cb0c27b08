"""Doing the jobs that the coordinator hands out: the one loop that starts them."""

import gc
import math
import os
import time
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from engine.agents.protocol import Agent
from engine.config.campaign import Selection
from engine.errors import Interruption, Withdrawn
from engine.records.many_effects import computed, packed
from engine.records.replies import SavedReply
from engine.records.spend import Charge
from engine.records.trial import Detail, Slot, Trial
from engine.running.jobs import Job, JobResult, result_of
from engine.running.resuming import Resumer, judge_replies
from engine.running.runner import Runner, open_runner
from engine.running.watchdog import Watchdog
from engine.running.workers.messages import FromWorker, ToWorker, unwritable
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig
from engine.trial.threads import unlimited_threads

TICK_SECONDS = 0.2
_STARTS_PER_TURN = 8  # of the event loop, so that a flood of new trials never holds up those under way
_BATCH_FROM = 32  # jobs in hand, above which results are worth gathering for a moment
_BATCH_SECONDS = 0.01
_COLLECT_AFTER = 100  # finished trials, at least


class Sink(Protocol):
    def charge(self, charge: Charge) -> None: ...
    def reply(self, reply: SavedReply) -> None: ...
    def trial(self, trial: Trial, detail: Detail) -> None: ...


@dataclass(frozen=True)
class Work:
    """What a worker does with each job, and what its runner needs for that."""

    do: Callable[[Runner, Job, Sink], Awaitable[JobResult]]
    config: TrialConfig
    agents: Collection[Agent] = ()
    cases: Collection[Case] = ()


def trials_of(selection: Selection) -> Work:
    resumers = {name: Resumer(agent) for name, agent in selection.agents.items()}

    async def do(runner: Runner, job: Job, sink: Sink) -> JobResult:
        case = selection.cases[job.task]
        if job.stored:
            trial, detail = await runner.regrade(case, *job.stored, judge_replies(runner, job, sink.reply))
        else:
            trial, detail = await resumers[job.model].run(runner, case, job, sink.reply)
        sink.trial(trial, await computed(detail.effects, lambda: packed(detail)))
        return result_of(trial, job.stored[0] if job.stored else None)

    return Work(do, selection.config, selection.agents.values(), selection.cases.values())


def settle_memory() -> None:
    """For a process that is ours alone. By default the collector would rescan every trial in flight, over and over."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


class Worker:
    def __init__(self, work: Work, sink: Sink, send: Callable[[FromWorker], None]) -> None:
        self._work, self._sink, self._send = work, sink, send
        self._jobs: deque[Job] = deque()
        self._in_hand = 0
        self._outgoing = FromWorker()
        self._spent, self._allowance, self._out_of_money = 0.0, math.inf, False
        self._billed: dict[Slot, float] = {}  # under a budget, for each job that is running
        self._unpaced = {agent.name for agent in work.agents if agent.model is None}  # whose calls we can't hold back
        self._unpaced_trials: set[anyio.CancelScope] = set()
        self._collects = any(not agent.metered for agent in work.agents) and gc.get_freeze_count() > 0
        self._uncollected = 0
        self._jobs_came, self._message_due = anyio.Event(), anyio.Event()

    async def run(self, share: float, inbox: AsyncIterable[ToWorker]) -> None:
        """Returns when the inbox ends, dropping whatever is still in flight."""
        work = self._work
        with Watchdog():
            async with (
                unlimited_threads(),
                open_runner(work.config, self._charge, work.agents, work.cases, share) as self._runner,
                anyio.create_task_group() as group,
            ):
                group.start_soon(self._start_jobs, group)
                group.start_soon(self._send_messages)
                group.start_soon(self._tick)
                async for message in inbox:
                    self._receive(message)
                group.cancel_scope.cancel()

    def _receive(self, message: ToWorker) -> None:
        self._jobs += message.jobs
        self._in_hand += len(message.jobs)
        self._jobs_came.set()
        for endpoint, (share, pause) in message.shares.items():
            self._runner.providers.adjust(endpoint, share, pause)
        if message.allowance is not None:
            self._allowance = message.allowance
            self._keep_to_the_allowance()
        if message.wind_down:
            self._runner.providers.wind_down()
        if message.wind_down or self._out_of_money:
            self._withdraw_jobs()

    def _withdraw_jobs(self) -> None:
        while self._jobs:
            self._finish(JobResult(self._jobs.popleft().slot, "withdrawn"))

    def _keep_to_the_allowance(self) -> None:
        """Calls in flight are waited for, since they are paid for, and their replies are saved."""
        if self._spent >= self._allowance and not self._out_of_money:
            self._out_of_money = self._outgoing.out_of_money = True
            self._runner.providers.halt()
            self._withdraw_jobs()
            for scope in self._unpaced_trials:
                scope.cancel()

    async def _start_jobs(self, group: TaskGroup) -> None:
        while True:
            if not self._jobs:
                self._jobs_came = anyio.Event()
                await self._jobs_came.wait()
            for _ in range(min(_STARTS_PER_TURN, len(self._jobs))):
                group.start_soon(self._do, self._jobs.popleft(), name="trial")
            if self._jobs:
                await anyio.lowlevel.checkpoint()

    async def _do(self, job: Job) -> None:
        result, self._billed[job.slot] = JobResult(job.slot, "withdrawn"), 0.0
        if job.model in self._unpaced and self._allowance < math.inf:
            with anyio.CancelScope() as scope:
                self._unpaced_trials.add(scope)
                result = await self._result_of(job)
            self._unpaced_trials.remove(scope)
        else:
            result = await self._result_of(job)
        result.billed = self._billed.pop(job.slot)
        self._finish(result)

    async def _result_of(self, job: Job) -> JobResult:
        try:
            return await self._work.do(self._runner, job, self._sink)
        except OSError as error:
            self._outgoing.halt = unwritable(error)
            return JobResult(job.slot, "withdrawn")
        except Withdrawn:
            return JobResult(job.slot, "withdrawn")
        except Interruption as stop:
            return JobResult(job.slot, "stopped", reason=str(stop))

    def _charge(self, charge: Charge) -> None:
        by_model, usd = self._outgoing.usd, charge.spend.usd or 0.0
        by_model[charge.model] = by_model.get(charge.model, 0.0) + usd
        self._spent += usd
        if usd and self._allowance < math.inf:
            if (slot := (charge.model, charge.task, charge.repeat)) in self._billed:
                self._billed[slot] += usd
            self._keep_to_the_allowance()
            self._message_due.set()  # other workers spend from the same budget
        try:
            self._sink.charge(charge)
        except OSError as error:
            self._outgoing.halt = unwritable(error)
            raise Withdrawn(self._outgoing.halt) from None

    def _finish(self, result: JobResult) -> None:
        self._in_hand -= 1
        self._outgoing.results.append(result)
        self._message_due.set()
        if self._collects:
            self._collect_garbage()

    def _collect_garbage(self) -> None:
        """An agent's objects may hold a finished trial in a cycle, and are too few to set off the collector."""
        self._uncollected += 1
        if self._uncollected >= max(_COLLECT_AFTER, 2 * self._in_hand):
            self._uncollected = 0
            gc.collect()

    async def _send_messages(self) -> None:
        while True:
            await self._message_due.wait()
            message, self._outgoing, self._message_due = self._outgoing, FromWorker(), anyio.Event()
            self._send(message)
            if self._in_hand > _BATCH_FROM:
                await anyio.sleep(_BATCH_SECONDS)

    async def _tick(self) -> None:
        lag_file = os.environ.get("STATECHECK_LAG_FILE")
        while True:
            self._outgoing.loads = self._runner.providers.loads()
            self._message_due.set()
            began, cpu_before = time.monotonic(), time.process_time()
            await anyio.sleep(TICK_SECONDS)
            seconds = time.monotonic() - began
            self._outgoing.cpu = (time.process_time() - cpu_before) / seconds
            if lag_file:
                with Path(lag_file).open("a") as file:
                    print(f"{max(0.0, seconds - TICK_SECONDS) * 1e3:.3f}", file=file)
