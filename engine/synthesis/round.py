"""One round of synthesis: from a diagnostic run to a suite of new tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from engine import terminal
from engine.config.campaign import Selection, load_campaign
from engine.config.manifest import manifest_for
from engine.errors import InputError, suggest
from engine.pins import changes
from engine.records.lock import locked
from engine.records.run import Run
from engine.records.values import digest
from engine.running.preflight import check_access
from engine.running.store import is_run, open_run
from engine.suites.protocol import Case
from engine.synthesis import drawing, writer
from engine.synthesis.band import Band, band_trials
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
        selection = _selection_of(diagnostic, request)
        self._campaign = campaign = selection.campaign
        check_access(band_trials(campaign, request.models, list(selection.cases.values())))
        self._diagnosis = diagnose(diagnostic, selection.cases, request.target, request.teacher)
        if not (cards := self._diagnosis.cards):
            raise InputError(
                f"{diagnostic.path} has no task that {request.target} fails at least half the time and "
                f"{request.teacher} mostly passes. Use harder tasks, or a stronger teacher."
            )
        agents, tasks = campaign.agents, diagnostic.manifest.tasks
        played = [(name, agents[name].pin().settings, agents[name].settings.guards) for name in request.models]
        met = diagnostic.manifest.settings, [tasks.get(name) for name in selection.cases]
        self._pin = digest(cards, played, met, request.count, request.variants)
        cases, find = list(selection.cases.values()), writer.sources if request.writer else drawing.sources
        self._batches = Batches(find(cards, cases, self._pin[:6]), cases, request.variants)
        check_folder(request.folder, self._pin)

    async def run(self, *, in_terminal: bool = False) -> tuple[Funnel, Stopped | None]:
        """A round that is stopped still writes what it has kept."""
        request, stop = self._request, None
        say = terminal.say if in_terminal else terminal.stay_quiet
        with locked(request.folder):
            try:
                write_cards(request.folder, self._diagnosis.cards, self._pin)
                if not is_run(request.run):
                    await self._pin_run(())
                band = Band(self._campaign, request.run, request.target, request.teacher, in_terminal=in_terminal)
                try:
                    await self._batches.fill(request.count, self._maker(), band, say)
                except Stopped as stopped:
                    stop = stopped
                return await self._close(stop), stop
            except OSError as error:
                raise InputError(f"{request.folder} can't be written: {error}. Put that right, and resume.") from None

    async def _pin_run(self, cases: Sequence[Case], source: Path | None = None) -> None:
        request = self._request
        selection = band_trials(self._campaign, [request.target, request.teacher], cases)
        manifest = await anyio.to_thread.run_sync(manifest_for, selection, request.run, source)
        async with open_run(request.run, manifest, selection):
            pass

    def _maker(self) -> Maker:
        request, campaign = self._request, self._campaign
        if request.writer:
            return writer.Writer(campaign.agents[request.writer], campaign.settings, request.run)
        return drawing.Drawer()

    async def _close(self, stop: Stopped | None) -> Funnel:
        request, kept, rejected = self._request, self._batches.kept, self._batches.rejected
        write_suite(request.folder, kept, rejected)
        funnel = funnel_of(self._diagnosis, kept, rejected, Run(request.run), drawn=not request.writer)
        funnel.stopped = str(stop or "")
        if cases := [candidate.case for candidate in kept if candidate.case]:
            await self._pin_run(cases, request.folder / "campaign.toml")  # for `export` and `report`
            run = Run(request.run)
            name = "teacher-simulated.jsonl" if request.teacher in funnel.simulated else "teacher.jsonl"
            passes = (trial for trial in run.trials() if trial.model == request.teacher)
            written = write_training(run, passes, "sft", request.folder / name, simulated=True)
            funnel.transcripts, funnel.left_out = written.train + written.held_out, dict(written.left_out)
        write_json(request.folder / "funnel.json", funnel)
        return funnel


def _selection_of(run: Run, request: Request) -> Selection:
    """The run's trials that may be trained on. Their campaign must still be what was run."""
    refuse_evaluation_only(run)
    manifest = run.manifest
    if not manifest.campaign:
        raise InputError(f"{run.path} comes from no campaign file, so its backends are unknown. Use a run that does.")
    if request.target == request.teacher:
        raise InputError("The target and the teacher are the same model. Name a stronger one as the teacher.")
    path = (run.path / manifest.campaign).resolve()
    campaign = load_campaign(path)
    ran = [name for name, pin in manifest.models.items() if pin.active and name in campaign.agents]
    if missing := [name for name in (request.target, request.teacher) if name not in ran]:
        raise InputError(f'{run.path} and its campaign have no model "{missing[0]}". {suggest(missing[0], ran)}')
    served = [name for name, agent in campaign.agents.items() if agent.model]
    if request.writer and request.writer not in served:
        hint = suggest(request.writer, served)
        raise InputError(
            f'The writer must be an entry of {path} with an endpoint, and "{request.writer}" is not. {hint}'
        )
    selection = campaign.select(cases=[case for case in campaign.cases.values() if not case.suite.evaluation_only])
    now = manifest_for(selection, run.path)
    if change := next(changes(manifest, now, [request.target, request.teacher], selection.cases), None):
        raise InputError(f"{path} has changed since {run.path} was run: {change.text}. Run it again with --fresh.")
    for case in selection.cases.values():
        if case.backend.digest != now.backends[case.backend.name]:
            raise InputError(f'{path} has two different backends called "{case.backend.name}". Rename one.')
    return selection
