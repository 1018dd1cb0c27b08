"""One round of synthesis: from a diagnostic run to a suite of new tasks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio.to_thread

from engine.campaign.campaign import Campaign, load_campaign
from engine.campaign.pins import changes, manifest_for
from engine.campaign.preflight import check_access
from engine.errors import InputError, suggest
from engine.models.providers import Providers
from engine.records.lock import locked
from engine.records.log import Log
from engine.records.run import Run, write_manifest
from engine.records.values import digest
from engine.scheduler import progress
from engine.scheduler.sitting import sit
from engine.synthesis import drawing, writer
from engine.synthesis.band import Band, narrowed
from engine.synthesis.batches import Batches
from engine.synthesis.candidates import Maker, Stopped
from engine.synthesis.cards import diagnose
from engine.synthesis.folder import check_folder, write_cards, write_json, write_suite
from engine.synthesis.funnel import Funnel, funnel_of
from engine.synthesis.training import refuse_evaluation_only, write_training


@dataclass(frozen=True, kw_only=True)
class Request:
    target: str
    teacher: str
    writer: str | None  # or else tasks are drawn from families
    count: int
    variants: int
    folder: Path

    @property
    def models(self) -> list[str]:
        return [self.target, self.teacher, *filter(None, [self.writer])]

    @property
    def run(self) -> Path:
        return self.folder / "run"


class Round:
    """Making one raises InputError, before anything is written or spent."""

    def __init__(self, diagnostic: Run, request: Request) -> None:
        self._request = request
        self._campaign = campaign = _campaign_of(diagnostic, request)
        check_access(narrowed(campaign, request.models, ()))
        self._diagnosis = diagnose(diagnostic, campaign.cases, request.target, request.teacher)
        if not (cards := self._diagnosis.cards):
            raise InputError(
                f"{diagnostic.path} has no task that {request.target} fails at least half the time and "
                f"{request.teacher} mostly passes. Use harder tasks, or a stronger teacher."
            )
        entries, tasks = campaign.entries, diagnostic.manifest.tasks
        played = [(name, entries[name].pin().settings, entries[name].settings.guards) for name in request.models]
        met = diagnostic.manifest.settings, [tasks.get(name) for name in campaign.cases]
        self._pin = digest(cards, played, met, request.count, request.variants)
        cases, find = list(campaign.cases.values()), writer.sources if request.writer else drawing.sources
        self._batches = Batches(find(cards, cases, self._pin[:6]), cases, request.variants)
        check_folder(request.folder, self._pin)

    async def run(self, *, in_terminal: bool = False) -> tuple[Funnel, Stopped | None]:
        """A round that is stopped still writes what it has kept."""
        request, stop = self._request, None
        say = progress.say if in_terminal else lambda _: None
        with locked(request.folder):
            try:
                await anyio.to_thread.run_sync(self._open)
                band = Band(self._campaign, request.run, request.target, request.teacher, in_terminal=in_terminal)
                try:
                    async with self._maker() as maker:
                        await self._batches.fill(request.count, maker, band, say)
                except Stopped as stopped:
                    stop = stopped
                return await self._close(stop), stop
            except OSError as error:
                raise InputError(f"{request.folder} can't be written: {error}. Put that right, and resume.") from None

    def _open(self) -> None:
        request = self._request
        write_cards(request.folder, self._diagnosis.cards, self._pin)
        if not (request.run / "manifest.json").exists():
            models = [request.target, request.teacher]
            write_manifest(request.run, manifest_for(narrowed(self._campaign, models, ()), request.run))

    @asynccontextmanager
    async def _maker(self) -> AsyncIterator[Maker]:
        name, run = self._request.writer, self._request.run
        if not (name and (route := self._campaign.entries[name].route)):
            yield drawing.Drawer()
            return
        async with Providers() as providers:
            with Log(run) as log:
                yield writer.Writer(name, providers.model(route), self._campaign.settings, run, log)

    async def _close(self, stop: Stopped | None) -> Funnel:
        request, kept, rejected = self._request, self._batches.kept, self._batches.rejected
        write_suite(request.folder, kept, rejected)
        funnel = funnel_of(self._diagnosis, kept, rejected, Run(request.run), drawn=not request.writer)
        funnel.stopped = str(stop or "")
        if cases := [candidate.case for candidate in kept if candidate.case]:
            # Nothing is left to run. This makes the run's tasks the kept ones, for `export` and `report`.
            campaign = narrowed(self._campaign, [request.target, request.teacher], cases)
            await sit(replace(campaign, path=request.folder / "campaign.toml"), request.run)
            run = Run(request.run)
            name = "teacher-simulated.jsonl" if request.teacher in funnel.simulated else "teacher.jsonl"
            passes = (trial for trial in run.trials() if trial.model == request.teacher)
            written = write_training(run, passes, "sft", request.folder / name, simulated=True)
            funnel.transcripts, funnel.left_out = written.train + written.held_out, dict(written.left_out)
        write_json(request.folder / "funnel.json", funnel)
        return funnel


def _campaign_of(run: Run, request: Request) -> Campaign:
    """The run's campaign, which must still be what was run."""
    refuse_evaluation_only(run)
    manifest = run.manifest
    if not manifest.campaign:
        raise InputError(f"{run.path} comes from no campaign file, so its backends are unknown. Use a run that does.")
    if request.target == request.teacher:
        raise InputError("The target and the teacher are the same model. Name a stronger one as the teacher.")
    path = (run.path / manifest.campaign).resolve()
    campaign = load_campaign(path)
    ran = [name for name, pin in manifest.models.items() if pin.active and name in campaign.entries]
    for name in (name for name in (request.target, request.teacher) if name not in ran):
        raise InputError(f'{run.path} and its campaign have no model "{name}". {suggest(name, ran)}')
    served = [name for name, entry in campaign.entries.items() if entry.route]
    if request.writer and request.writer not in served:
        hint = suggest(request.writer, served)
        raise InputError(
            f'The writer must be an entry of {path} with an endpoint, and "{request.writer}" is not. {hint}'
        )
    campaign.cases = {name: case for name, case in campaign.cases.items() if not case.suite.evaluation_only}
    now = manifest_for(campaign, run.path)
    for change, _ in changes(manifest, now, [request.target, request.teacher], campaign.cases):
        raise InputError(f"{path} has changed since {run.path} was run: {change}. Run it again with --fresh.")
    for case in campaign.cases.values():
        if case.backend.digest != now.backends[case.backend.name]:
            raise InputError(f'{path} has two different backends called "{case.backend.name}". Rename one.')
    return campaign
