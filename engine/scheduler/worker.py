"""Running the trials that the coordinator hands out."""

import gc
import os
import time
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Protocol

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from engine.campaign.campaign import Campaign
from engine.campaign.stage import Stage
from engine.errors import ModelStopped, Withdrawn
from engine.records.spend import Charge
from engine.records.trial import Detail, Trial
from engine.scheduler.messages import Done, Job, Orders, Report, unwritable

TICK_SECONDS = 0.2
_STARTS_PER_TURN = 8  # of the event loop, so that a flood of new trials never holds up those under way
_BATCH_FROM = 32  # trials in hand, above which reports are worth gathering for a moment
_BATCH_SECONDS = 0.01


class Sink(Protocol):
    def charge(self, charge: Charge) -> None: ...
    def trial(self, trial: Trial, detail: Detail) -> None: ...


def settle_memory() -> None:
    """For a process that is ours alone. By default the collector would rescan every trial in flight, over and over."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


async def work(
    campaign: Campaign, sink: Sink, share: float, orders: AsyncIterable[Orders], send: Callable[[Report], None]
) -> None:
    """Returns when the orders end, dropping whatever is still in flight."""
    worker = _Worker(sink, send)
    async with staged(campaign, worker.charge, share) as stage, anyio.create_task_group() as group:
        group.start_soon(worker.start_trials, stage, group)
        group.start_soon(worker.send_reports)
        group.start_soon(worker.tick, stage)
        async for order in orders:
            worker.obey(order, stage)
        group.cancel_scope.cancel()


@asynccontextmanager
async def staged(campaign: Campaign, journal: Callable[[Charge], None], share: float = 1.0) -> AsyncIterator[Stage]:
    """A stage with all of the campaign's entries on it, those that are reached over MCP included."""
    async with AsyncExitStack() as stack:
        agents = None
        if any(entry.over_mcp for entry in campaign.entries.values()):
            from engine.serve.agents import mcp_agents

            agents = await stack.enter_async_context(mcp_agents(campaign))
        yield await stack.enter_async_context(Stage(campaign, journal, agents=agents, share=share))


class _Worker:
    def __init__(self, sink: Sink, send: Callable[[Report], None]) -> None:
        self._sink, self._send = sink, send
        self._jobs: deque[Job] = deque()
        self._in_hand = 0
        self._report = Report()
        self._jobs_came, self._report_due = anyio.Event(), anyio.Event()

    def obey(self, orders: Orders, stage: Stage) -> None:
        self._jobs += orders.jobs
        self._in_hand += len(orders.jobs)
        self._jobs_came.set()
        for endpoint, (share, pause) in orders.shares.items():
            stage.providers.adjust(endpoint, share, pause)
        if orders.wind_down:
            stage.providers.wind_down()
            while self._jobs:
                job = self._jobs.popleft()
                self._finish(Done(job.model, job.task, job.repeat, "withdrawn"))

    async def start_trials(self, stage: Stage, group: TaskGroup) -> None:
        while True:
            if not self._jobs:
                self._jobs_came = anyio.Event()
                await self._jobs_came.wait()
            for _ in range(min(_STARTS_PER_TURN, len(self._jobs))):
                group.start_soon(self._run, stage, self._jobs.popleft(), name="trial")
            if self._jobs:
                await anyio.lowlevel.checkpoint()

    async def _run(self, stage: Stage, job: Job) -> None:
        try:
            if job.stored:
                trial, detail = await stage.regrade(*job.stored)
            else:
                trial, detail = await stage.trial(job.model, job.task, job.repeat, job.attempt)
            try:
                self._sink.trial(trial, detail)
            except OSError as error:
                raise self._halt(error) from None
        except ModelStopped as stop:
            self._finish(Done(job.model, job.task, job.repeat, "stopped", reason=str(stop)))
        except Withdrawn:
            self._finish(Done(job.model, job.task, job.repeat, "withdrawn"))
        else:
            self._finish(done(trial))

    def charge(self, charge: Charge) -> None:
        usd = self._report.usd
        usd[charge.model] = usd.get(charge.model, 0.0) + (charge.spend.usd or 0.0)
        try:
            self._sink.charge(charge)
        except OSError as error:
            raise self._halt(error) from None

    def _halt(self, error: OSError) -> Withdrawn:
        self._report.halt = unwritable(error)
        return Withdrawn(self._report.halt)

    def _finish(self, done: Done) -> None:
        self._in_hand -= 1
        self._report.done.append(done)
        self._report_due.set()

    async def send_reports(self) -> None:
        while True:
            await self._report_due.wait()
            report, self._report, self._report_due = self._report, Report(), anyio.Event()
            self._send(report)
            if self._in_hand > _BATCH_FROM:
                await anyio.sleep(_BATCH_SECONDS)

    async def tick(self, stage: Stage) -> None:
        lag_file = os.environ.get("STATECHECK_LAG_FILE")
        while True:
            self._report.loads = stage.providers.loads()
            self._report_due.set()
            due = time.monotonic() + TICK_SECONDS
            await anyio.sleep(TICK_SECONDS)
            if lag_file:
                with Path(lag_file).open("a") as file:
                    print(f"{max(0.0, time.monotonic() - due) * 1e3:.3f}", file=file)


def done(trial: Trial) -> Done:
    spends = [spend for spend in (trial.agent, trial.user, trial.judge, trial.approver) if spend]
    unmetered = trial.agent.usd is None and not trial.agent.tokens
    usd = None if unmetered else sum(spend.usd or 0.0 for spend in spends)
    return Done(trial.model, trial.task, trial.repeat, trial.status, usd, trial.error)
