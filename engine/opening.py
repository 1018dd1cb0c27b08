"""`engine.open`: one episode of one task, driven by the caller, as a trainer needs."""

import asyncio
import warnings
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import anyio
import anyio.to_thread
from anyio.from_thread import BlockingPortal

from engine.errors import InputError, ProviderError, suggest
from engine.records.values import storable
from engine.report.trial_text import verdict_text
from engine.sandbox.protocol import ToolResult
from engine.serve.episodes import Refusal, Session
from engine.serve.local import LocalServer, server_for
from engine.suites.protocol import Case
from engine.trial.episode import Episode

T = TypeVar("T")


class OpenEpisode(Episode):
    """An episode that its caller ends, with `finish`."""

    def __init__(self, session: Session, portal: BlockingPortal) -> None:
        super().__init__(session.remote.conversation)
        self._session, self._portal = session, portal

    @property
    def over(self) -> bool:
        return super().over or self._session.settled.is_set()

    @property
    def explanation(self) -> str:
        """Once it is finished: the verdict with its findings, or the error."""
        session = self._session
        if session.trial and session.detail:
            return verdict_text(session.trial, session.detail)
        return session.error if session.settled.is_set() else ""

    async def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, *, key: str | None = None
    ) -> ToolResult:
        return await _wait(self._portal, _calling(self._session, name, arguments, key))

    async def say(self, text: str) -> str | None:
        return await _wait(self._portal, _saying(self._session, text))

    def report_usage(self, **usage: Any) -> None:
        self._portal.call(partial(super().report_usage, **usage))

    async def finish(self) -> float | None:
        """End the episode and grade it: 1 for a pass, 0 for a failure, and None for an error."""
        return await _wait(self._portal, self._session.finish)


class BlockingEpisode:
    """An `OpenEpisode` whose methods are not awaited."""

    def __init__(self, session: Session, portal: BlockingPortal) -> None:
        self._session, self._portal, self._episode = session, portal, OpenEpisode(session, portal)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._episode, name)

    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, *, key: str | None = None
    ) -> ToolResult:
        return self._portal.call(_calling(self._session, name, arguments, key))

    def say(self, text: str) -> str | None:
        return self._portal.call(_saying(self._session, text))

    def finish(self) -> float | None:
        return self._portal.call(self._session.finish)


class Opening:
    """Gives an `OpenEpisode` to `async with`, and a `BlockingEpisode` to `with`."""

    _server: LocalServer

    def __init__(self, campaign: Path, task_id: str) -> None:
        self._campaign, self._task_id = campaign, task_id
        self._session: Session | None = None
        self._changing = anyio.Lock()  # so that `_drop` waits for an `_open` that was cancelled

    def __enter__(self) -> BlockingEpisode:
        self._server = server_for(self._campaign)
        portal = self._server.portal
        return BlockingEpisode(portal.call(self._open, self._case()), portal)

    def __exit__(self, *_: object) -> None:
        self._server.portal.call(self._drop)

    async def __aenter__(self) -> OpenEpisode:
        self._server = await anyio.to_thread.run_sync(server_for, self._campaign)
        portal = self._server.portal
        try:
            return OpenEpisode(await _wait(portal, partial(self._open, self._case())), portal)
        except asyncio.CancelledError:
            await self.__aexit__()  # it may have opened just then
            raise

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await _wait(self._server.portal, self._drop)

    def _case(self) -> Case:
        campaign = self._server.campaign
        if (case := campaign.cases.get(self._task_id)) is None:
            raise InputError(f'{campaign.path} has no task "{self._task_id}". {suggest(self._task_id, campaign.cases)}')
        if case.suite.evaluation_only:
            raise InputError(
                f'"{case.id}" is for evaluation only, and training on it would void its benchmark\'s scores. '
                "To evaluate an agent on it, use engine.run."
            )
        if case.suite.published and campaign.settings.user is None:
            warnings.warn(
                f"{campaign.path} has no [user], and this benchmark's tasks are written for a model to play one, so "
                "some can't be passed. Name one, or set scripted = true.",
                stacklevel=3,
            )
        if case.rubrics and campaign.settings.judge is None:
            warnings.warn(
                f"{campaign.path} has no [judge], so rubrics have no part in rewards. Name one, or set skip = true.",
                stacklevel=3,
            )
        return case

    async def _open(self, case: Case) -> Session:
        try:
            async with self._changing:
                if self._session:
                    raise InputError(f'"{case.id}" is already open here. Call engine.open once for each episode.')
                self._session = await self._server.episodes.open(case)
        except Refusal as refusal:
            kind = ProviderError if refusal.code == "EXECUTION_ERROR" else InputError
            raise kind(f"{self._campaign}: {refusal}") from None
        return self._session

    async def _drop(self) -> None:
        async with self._changing:
            if self._session:
                await self._session.drop()
                self._session = None


def open(campaign: str | PathLike[str], task_id: str) -> Opening:
    """Open one of a campaign's tasks on a clean clone, for `async with` or `with`. Nothing is stored.

    Entering raises InputError for bad input, an evaluation-only task, or a limit of the campaign that leaves no room.
    It raises ProviderError if the sandbox or the user fails at the start. Leaving before `finish` grades nothing.

    An argument of the wrong type raises TypeError, so pass a model's arguments as the JSON text that it wrote.
    A process loads a campaign again only if its file changes. Each episode is its task's next repeat.
    """
    return Opening(Path(campaign), task_id)


def _calling(session: Session, name: object, arguments: object, key: str | None) -> Callable[[], Awaitable[ToolResult]]:
    """The caller's own mistakes are raised to it. On the server's thread they would be a crash, with a reward of 0."""
    if not isinstance(name, str):
        raise TypeError(f"A tool's name must be text, and not {name!r:.80}.")
    if not isinstance(arguments, Mapping | str | None):
        raise TypeError(f"A call's arguments must be a mapping or JSON text, and not {arguments!r:.80}.")
    plain = storable(dict(arguments)) if isinstance(arguments, Mapping) else arguments
    return partial(session.remote.call_tool, name, plain, key)


def _saying(session: Session, text: object) -> Callable[[], Awaitable[str | None]]:
    if not isinstance(text, str):
        raise TypeError(f"A message must be text, and not {text!r:.80}.")
    return partial(session.remote.say, text)


async def _wait(portal: BlockingPortal, work: Callable[[], Awaitable[T]]) -> T:
    """Do the work on the server's thread, without blocking this one."""
    return await asyncio.wrap_future(portal.start_task_soon(work))
