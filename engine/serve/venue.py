"""The episodes that clients have open."""

import math
import secrets
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

import anyio
from anyio.abc import TaskGroup

from engine.campaign.campaign import Campaign
from engine.campaign.stage import Stage
from engine.errors import Interruption, Withdrawn, suggest
from engine.records.trial import Trial
from engine.serve.groups import ungrouped
from engine.serve.ledger import CLIENT, Ledger
from engine.serve.line import Line, open_line
from engine.suites.suite import Case
from engine.trial.agents import AgentCrash
from engine.trial.episode import Episode

_STOPPING = "The server is stopping."


class Refusal(Exception):
    """A client's message changes nothing. The code is one of OpenEnv's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Session:
    """One served trial. Once `settled` is set, it has either a `trial` with a verdict or an `error`."""

    line: Line

    def __init__(self, task: str, idle_seconds: float) -> None:
        self.id, self.task = secrets.token_urlsafe(24), task
        self.trial: Trial | None = None
        self.error = ""
        self.ready, self.settled = anyio.Event(), anyio.Event()
        self._idle_seconds = idle_seconds
        self._left = anyio.Event()
        self._abandoned = ""

    async def finish(self) -> None:
        self._left.set()
        await self.settled.wait()

    async def abandon(self, how: str) -> None:
        self._abandoned = how
        await self.finish()

    async def attend(self, episode: Episode) -> None:
        """An abandoned episode is graded as it stands, or else a client could drop those that go badly."""
        async with open_line(episode) as line:
            self.line = line
            self.ready.set()
            while not self._left.is_set() and line.idle_seconds < self._idle_seconds:
                with anyio.move_on_after(self._idle_seconds - line.idle_seconds):
                    await self._left.wait()
        how = self._abandoned if self._left.is_set() else f"was silent for {self._idle_seconds:g} s"
        if how and not episode.over:
            raise (AgentCrash if line.used else Withdrawn)(f"The episode was abandoned: its client {how}.")


_session: ContextVar[Session] = ContextVar("session")


class Venue:
    def __init__(self, campaign: Campaign, stage: Stage, ledger: Ledger, group: TaskGroup) -> None:
        self.campaign, self._stage, self._ledger, self.group = campaign, stage, ledger, group
        self._open: Counter[str] = Counter()  # by backend

    def case(self, task: str | None) -> Case:
        if task is None:
            raise Refusal("VALIDATION_ERROR", "reset needs a task_id. GET /tasks lists them.")
        if task not in self.campaign.cases:
            hint = suggest(task[:200], self.campaign.cases)
            raise Refusal("VALIDATION_ERROR", f'There is no task "{task[:200]}". {hint}')
        return self.campaign.cases[task]

    async def open(self, case: Case, idle_seconds: float = math.inf) -> Session:
        self._admit(case)
        session = Session(case.id, idle_seconds)
        self._open[case.backend.name] += 1
        self.group.start_soon(self._run, session, case, *self._ledger.take(case.id))
        await session.ready.wait()
        if session.settled.is_set():
            raise Refusal("EXECUTION_ERROR", f"The episode could not be opened. {session.error}")
        return session

    def stop(self) -> None:
        """Episodes under way are dropped unrecorded, since it was not their clients who left."""
        self.group.cancel_scope.cancel()

    def _admit(self, case: Case) -> None:
        settings, backend = self.campaign.settings, case.backend
        if self.group.cancel_scope.cancel_called:
            raise Refusal("SESSION_ERROR", _STOPPING)
        if settings.budget_usd and self._ledger.usd >= settings.budget_usd:
            raise Refusal("SESSION_ERROR", f"The run has spent its budget_usd of {settings.budget_usd:g}.")
        if self._ledger.is_full(case.id):
            raise Refusal("SESSION_ERROR", "This run holds all the episodes of this task that it can. Serve a new one.")
        if self._open.total() >= settings.concurrency:
            raise Refusal("CAPACITY_REACHED", f"All {settings.concurrency} episodes are in use. Try again soon.")
        if backend.max_open and self._open[backend.name] >= backend.max_open:
            raise Refusal("CAPACITY_REACHED", f'"{backend.name}" allows {backend.max_open} at once. Try again soon.')

    async def _run(self, session: Session, case: Case, repeat: int, attempt: int) -> None:
        _session.set(session)
        session.error = _STOPPING
        try:
            trial, detail = await self._stage.trial(CLIENT, case.id, repeat, attempt)
            await self._ledger.record(trial, detail)
            session.trial, session.error = None if trial.status == "error" else trial, trial.error
        except Exception as error:  # such as a full disk, which must not take the other episodes with it
            session.error = str(error) if isinstance(error, Interruption) else f"It could not be recorded: {error!r}"
            self._ledger.give_back(case.id, repeat, attempt)
        finally:
            self._open[case.backend.name] -= 1
            session.settled.set()
            session.ready.set()


@asynccontextmanager
async def open_venue(campaign: Campaign, ledger: Ledger) -> AsyncIterator[Venue]:
    stage = Stage(campaign, ledger.charge, agents={CLIENT: lambda episode: _session.get().attend(episode)})
    async with stage, ungrouped(anyio.create_task_group()) as group:
        venue = Venue(campaign, stage, ledger, group)
        try:
            yield venue
        finally:
            venue.stop()
