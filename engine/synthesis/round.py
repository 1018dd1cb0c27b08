"""One round of synthesis: from a diagnostic run to a suite of new tasks.

Its trials run in one process, under the campaign's user, judge, limits and quotas. For the next round, run the improved
target on the diagnostic tasks, and give `synth` that run and a new folder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio.to_thread

from engine import terminal
from engine.config.campaign import Selection, load_campaign
from engine.config.manifest import manifest_for
from engine.errors import InputError, suggest
from engine.files.writing import write_json
from engine.pins import changes
from engine.records.folders import is_run
from engine.records.lock import locked
from engine.records.manifest import TaskPin
from engine.records.run import Run
from engine.records.values import digest
from engine.running.preflight import check_access
from engine.running.store import open_run
from engine.suites.protocol import Case
from engine.synthesis import drawing, writer
from engine.synthesis.band import DifficultyBand, band_trials
from engine.synthesis.batches import Batches
from engine.synthesis.candidates import Maker, Stopped
from engine.synthesis.cards import diagnose
from engine.synthesis.folder import check_folder, write_cards, write_suite
from engine.synthesis.funnel import Funnel, funnel_of
from engine.synthesis.training import refuse_evaluation_only, write_training

_TASK_FIELDS = ("domain", "family", "tags", "world", "checks", "irreversible", "evaluation_only", "active")
"""What a round's pin takes from each task's. With any more, the rounds of earlier releases would not resume."""


@dataclass(frozen=True, kw_only=True)
class RoundOptions:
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

    def __init__(self, diagnostic: Run, options: RoundOptions) -> None:
        self._options = options
        selection = _selection_of(diagnostic, options)
        self._campaign = campaign = selection.campaign
        check_access(band_trials(campaign, options.models, list(selection.cases.values())))
        self._diagnosis = diagnose(diagnostic, selection.cases, options.target, options.teacher)
        if not (cards := self._diagnosis.cards):
            raise InputError(
                f"{diagnostic.path} has no task that {options.target} fails at least half the time and "
                f"{options.teacher} mostly passes. Use harder tasks, or a stronger teacher."
            )
        agents, tasks = campaign.agents, diagnostic.manifest.tasks
        played = [(name, agents[name].pin().settings, agents[name].settings.guards) for name in options.models]
        met = diagnostic.manifest.settings, [_pinned_fields(tasks.get(name)) for name in selection.cases]
        self._pin = digest(cards, played, met, options.count, options.variants)
        cases = list(selection.cases.values())
        find = writer.sources if options.writer else drawing.sources
        self._batches = Batches(find(cards, cases, self._pin[:6]), cases, options.variants)
        check_folder(options.folder, self._pin)

    async def run(self, *, in_terminal: bool = False) -> tuple[Funnel, Stopped | None]:
        """A round that is stopped still writes what it has kept."""
        options, stop = self._options, None
        say = terminal.say if in_terminal else terminal.stay_quiet
        with locked(options.folder):
            try:
                write_cards(options.folder, self._diagnosis.cards, self._pin)
                if not is_run(options.run):
                    await self._pin_run(())
                band = DifficultyBand(
                    self._campaign, options.run, options.target, options.teacher, in_terminal=in_terminal
                )
                try:
                    await self._batches.fill(options.count, self._maker(), band, say)
                except Stopped as stopped:
                    stop = stopped
                return await self._close(stop), stop
            except OSError as error:
                raise InputError(f"{options.folder} can't be written: {error}. Put that right, and resume.") from None

    async def _pin_run(self, cases: Sequence[Case], source: Path | None = None) -> None:
        options = self._options
        selection = band_trials(self._campaign, [options.target, options.teacher], cases)
        manifest = await anyio.to_thread.run_sync(manifest_for, selection, options.run, source)
        async with open_run(options.run, manifest, selection):
            pass

    def _maker(self) -> Maker:
        options, campaign = self._options, self._campaign
        if options.writer:
            return writer.Writer(campaign.agents[options.writer], campaign.settings, options.run)
        return drawing.FamilySampler()

    async def _close(self, stop: Stopped | None) -> Funnel:
        options, kept, rejected = self._options, self._batches.kept, self._batches.rejected
        write_suite(options.folder, kept, rejected)
        funnel = funnel_of(self._diagnosis, kept, rejected, Run(options.run), drawn=not options.writer)
        funnel.stopped = str(stop or "")
        if cases := [candidate.case for candidate in kept if candidate.case]:
            await self._pin_run(cases, options.folder / "campaign.toml")  # for `export` and `report`
            run = Run(options.run)
            name = "teacher-simulated.jsonl" if options.teacher in funnel.simulated else "teacher.jsonl"
            passes = (trial for trial in run.trials() if trial.model == options.teacher)
            written = write_training(run, passes, "sft", options.folder / name, simulated=True)
            funnel.transcripts, funnel.left_out = written.train + written.held_out, dict(written.left_out)
        write_json(options.folder / "funnel.json", funnel)
        return funnel


def _pinned_fields(pin: TaskPin | None) -> dict[str, Any] | None:
    return {name: getattr(pin, name) for name in _TASK_FIELDS} if pin else None


def _selection_of(run: Run, options: RoundOptions) -> Selection:
    """The run's trials that may be trained on. Their campaign must still be what was run."""
    refuse_evaluation_only(run)
    manifest = run.manifest
    if not manifest.campaign:
        raise InputError(f"{run.path} comes from no campaign file, so its backends are unknown. Use a run that does.")
    if options.target == options.teacher:
        raise InputError("The target and the teacher are the same model. Name a stronger one as the teacher.")
    path = (run.path / manifest.campaign).resolve()
    campaign = load_campaign(path)
    ran = [name for name in run.active_models if name in campaign.agents]
    if missing := [name for name in (options.target, options.teacher) if name not in ran]:
        raise InputError(f'{run.path} and its campaign have no model "{missing[0]}". {suggest(missing[0], ran)}')
    served = [name for name, agent in campaign.agents.items() if agent.model]
    if options.writer and options.writer not in served:
        hint = suggest(options.writer, served)
        raise InputError(
            f'The writer must be an entry of {path} with an endpoint, and "{options.writer}" is not. {hint}'
        )
    selection = campaign.select(cases=[case for case in campaign.cases.values() if not case.suite.evaluation_only])
    if published := [name for name, case in selection.cases.items() if case.suite.published]:
        raise InputError(f'"{published[0]}" is of a published benchmark, which synth writes no tasks for.')
    now = manifest_for(selection, run.path)
    for change in changes(manifest, now, [options.target, options.teacher], selection.cases):
        if not (change.regradable and is_run(options.run)):  # a round under way regrades its own trials
            advice = "Regrade it." if change.regradable else "Run it again with --fresh."
            raise InputError(f"{path} has changed since {run.path} was run: {change.text}. {advice}")
    for case in selection.cases.values():
        if case.backend.digest != now.backends[case.backend.name]:
            raise InputError(f'{path} has two different backends called "{case.backend.name}". Rename one.')
    return selection
