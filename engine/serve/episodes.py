"""The episodes that clients have open.

An episode that is abandoned after a call or a message is graded as it stands, as `agent_crash`, so that a client can't
drop those that go badly. One that is abandoned before any, or is open when the server stops, is not recorded.
"""

import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup

from engine.agents.external import AgentCrash, ExternalAgent
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.config import estimate
from engine.config.campaign import Selection
from engine.errors import Interruption, Withdrawn, suggest
from engine.mcp.episode import RemoteEpisode, open_remote
from engine.records.spend import Charge
from engine.records.trial import Detail, Trial
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult, result_of
from engine.running.queue import TrialQueue
from engine.running.runner import open_runner
from engine.running.watchdog import Watchdog
from engine.serve.recorder import Recorder
from engine.stalls import STALLS
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation
from engine.trial.threads import lift_thread_limits

CLIENT = "client"
"""The one model of a served run."""

_STOPPING = "The server is stopping."


class Refusal(Exception):
    """A client's message changes nothing. The code is one of OpenEnv's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Session(ExternalAgent):
    """A client, as the agent of one trial. Once `settled` is set, it has a `trial` with a verdict, or an `error`."""

    remote: RemoteEpisode

    def __init__(self, task: str = "", idle_seconds: float = math.inf) -> None:
        super().__init__(AgentSettings(name=CLIENT), AgentContext(CLIENT))
        self.id, self.task = secrets.token_urlsafe(24), task
        self.trial: Trial | None = None
        self.detail: Detail | None = None
        self.error = _STOPPING
        self.ready, self.settled, self.scope = anyio.Event(), anyio.Event(), anyio.CancelScope()
        self._idle_seconds = idle_seconds
        self._left = anyio.Event()
        self._abandoned = ""

    def behavior(self) -> dict[str, Any]:
        return {}

    async def finish(self) -> float | None:
        """End the episode, and give its reward: 1 for a pass, 0 for a failure and None for an error."""
        self._left.set()
        await self.settled.wait()
        return float(self.trial.status == "pass") if self.trial else None

    async def drop(self) -> None:
        """End the episode with no verdict and no record."""
        if not self.settled.is_set():
            self.error = "The episode was dropped before it was finished."
            self.scope.cancel()
            await self.settled.wait()

    async def abandon(self, how: str) -> None:
        self._abandoned = how
        await self.finish()

    async def work(self, conversation: Conversation) -> None:
        """An abandoned episode is graded as it stands, or else a client could drop those that go badly."""
        async with open_remote(conversation) as remote:
            self.remote = remote
            self.ready.set()
            while not self._left.is_set() and remote.idle_seconds < self._idle_seconds:
                with anyio.move_on_after(self._idle_seconds - remote.idle_seconds):
                    await self._left.wait()
        how = self._abandoned if self._left.is_set() else f"was silent for {self._idle_seconds:g} s"
        if how and not remote.episode.over:
            raise (AgentCrash if remote.used else Withdrawn)(f"The episode was abandoned: its client {how}.")


class EpisodeServer:
    """A client's request takes the place of a backlog: the queue admits it at once, or it is refused."""

    group: TaskGroup

    def __init__(self, selection: Selection, recorder: Recorder) -> None:
        settings = selection.campaign.settings
        self.cases, self._config, self._recorder = selection.cases, selection.config, recorder
        self.queue = TrialQueue([], settings.concurrency, Budget(settings.budget_usd), self.cases)
        self._sessions: set[Session] = set()

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        await lift_thread_limits()
        with Watchdog():
            self._stalls = STALLS.get()
            async with open_runner(self._config, self._charge) as self._runner, anyio.create_task_group() as self.group:
                yield
                self.stop()

    def stop(self) -> None:
        """Episodes under way are dropped unrecorded, since it was not their clients who left."""
        self.group.cancel_scope.cancel()

    def case(self, task: str | None) -> Case:
        if task is None:
            raise Refusal("VALIDATION_ERROR", "reset needs a task_id. GET /tasks lists them.")
        if task not in self.cases:
            raise Refusal("VALIDATION_ERROR", f'There is no task "{task[:200]}". {suggest(task[:200], self.cases)}')
        return self.cases[task]

    async def open(self, case: Case, idle_seconds: float = math.inf) -> Session:
        session = Session(case.id, idle_seconds)
        self.group.start_soon(self._run, session, self._admit(session, case))
        try:
            await session.ready.wait()
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await session.drop()  # or else it would keep its place, with no client to end it
            raise
        if session.settled.is_set():
            raise Refusal("EXECUTION_ERROR", f"The episode could not be opened. {session.error}")
        return session

    def _admit(self, session: Session, case: Case) -> Job:
        queue, backend = self.queue, case.backend
        if self.group.cancel_scope.cancel_called:
            raise Refusal("SESSION_ERROR", _STOPPING)
        if self._recorder.is_full(case.id):
            raise Refusal("SESSION_ERROR", "This run holds all the episodes of this task that it can. Serve a new one.")
        job = Job(CLIENT, case.id, 0)
        if queue.budget.limit:
            job.estimate = estimate.trial_usd(self._config, session, case)
        match queue.obstacle(job):
            case "concurrency":
                raise Refusal("CAPACITY_REACHED", f"All {queue.concurrency} episodes are in use. Try again soon.")
            case "max_open":
                raise Refusal(
                    "CAPACITY_REACHED", f'"{backend.name}" allows {backend.max_open} at once. Try again soon.'
                )
            case "budget" if queue.in_flight:
                raise Refusal("CAPACITY_REACHED", "The open episodes may need the rest of budget_usd. Try again soon.")
            case "budget":
                raise Refusal("SESSION_ERROR", queue.budget.refusal)
        job.repeat, job.attempt = self._recorder.take(case.id)
        queue.start(job)
        self._sessions.add(session)
        return job

    async def _run(self, session: Session, job: Job) -> None:
        result = JobResult(job.slot, "withdrawn")
        STALLS.set(self._stalls)  # this task has the context of whoever opened the episode
        try:
            with session.scope:
                trial, detail = await self._runner.run(session, self.cases[job.task], job.repeat, job.attempt)
                self._sessions.remove(session)  # it has nothing more to spend
                await self._recorder.record(trial, detail)
                result = result_of(trial)
                if trial.status == "error":
                    session.error = trial.error
                else:
                    session.trial, session.detail = trial, detail
        except Exception as error:  # such as a full disk, which must not take the other episodes with it
            session.error = str(error) if isinstance(error, Interruption) else f"It could not be recorded: {error!r}"
        finally:
            self._sessions.discard(session)
            self.queue.finish(result)
            if result.status == "withdrawn":
                self._recorder.give_back(job.task, job.repeat, job.attempt)
            session.settled.set()
            session.ready.set()

    def _charge(self, charge: Charge) -> None:
        budget = self.queue.budget
        budget.spend(charge.model, charge.spend.usd or 0.0)
        self._recorder.charge(charge)
        if budget.overspent and charge.role != "agent":  # what a client reports, it has spent already
            for session in self._sessions:
                session.error = budget.refusal
                session.scope.cancel()
