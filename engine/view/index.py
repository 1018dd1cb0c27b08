"""Where each trial's records are, and enough about it to filter by. A refresh reads only what a run has added."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from engine.errors import InputError, suggest
from engine.metrics.summary import label_runs, model_names
from engine.records.lines import GrowingFiles, unreadable
from engine.records.run import Run, read_manifest
from engine.records.trial import Trial

_TRIAL = msgspec.json.Decoder(Trial)
_Stamp = dict[Path, tuple[int, int]]
"""The size and modification time of each file."""


class Outcome(Struct, frozen=True):
    """There is one object for each, which all the trials that ended alike share."""

    status: str
    ending: str
    silent: bool | None
    signature: str | None
    kinds: tuple[str, ...]
    fields: tuple[str, ...]
    has_error: bool  # a crash has one too


_outcome = cache(Outcome)


class Entry(Struct, gc=False):
    """A small fraction of the size of the slim record that it stands for."""

    repeat: int
    attempt: int
    revision: int
    outcome: Outcome
    path: Path  # of the slim record
    offset: int
    detail_offset: int
    detail_size: int


class RunIndex:
    def __init__(self, path: Path) -> None:
        self.stamp: _Stamp = {}
        self._start(path)

    def _start(self, path: Path) -> None:
        self.run = Run(path)
        self._files = GrowingFiles(path / "trials", _TRIAL)
        self._cells: dict[tuple[str, str], dict[int, Entry]] = {}

    def refresh(self) -> None:
        stamp = _stamp(self.run)
        if stamp == self.stamp:
            return
        if self._was_replaced(stamp):
            self._start(self.run.path)
        self.run.manifest = read_manifest(self.run.path)
        for trial, path, offset in self._files.new_records():
            self._add(trial, path, offset)
        self.run.results.catch_up()
        self.stamp = stamp

    def _was_replaced(self, stamp: _Stamp) -> bool:
        """Records are only ever added, so a file that has shrunk or gone means another run in the same folder."""
        records = ((path, size) for path, (size, _) in self.stamp.items() if path.suffix == ".jsonl")
        return any(path not in stamp or stamp[path][0] < size for path, size in records)

    def _add(self, trial: Trial, path: Path, offset: int) -> None:
        cell = self._cells.get((trial.model, trial.task))
        if cell is None:
            cell = self._cells[trial.model, trial.task] = {}
        earlier = cell.get(trial.repeat)
        if earlier and (earlier.attempt, earlier.revision) >= (trial.attempt, trial.revision):
            return
        outcome = _outcome(
            trial.status,
            trial.ending,
            trial.silent,
            trial.signature,
            trial.kinds or (),
            trial.fields,
            bool(trial.error),
        )
        start, size, _ = trial.detail or (0, 0, 0)
        cell[trial.repeat] = Entry(trial.repeat, trial.attempt, trial.revision, outcome, path, offset, start, size)

    def entries(self, model: str, task: str) -> list[Entry]:
        """The records that count, by repeat."""
        manifest, cell = self.run.manifest, self._cells.get((model, task), {})
        if task not in manifest.tasks or not manifest.tasks[task].active:
            return []
        return [cell[repeat] for repeat in sorted(cell) if 0 <= repeat < manifest.repeats]

    def trial(self, entry: Entry) -> Trial:
        return self._files.record_at(entry.path, entry.offset)


def _stamp(run: Run) -> _Stamp:
    try:
        stats = {path: path.stat() for path in (run.path / "manifest.json", *run.files("trials"))}
    except OSError as error:
        raise unreadable(run.path, error) from None
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}


class Cell(Struct):
    """One model's trials of one task."""

    name: str  # as the report calls the model
    task: str
    index: RunIndex
    entries: list[Entry]


class Index:
    """The same for several runs, under the names that their report gives their models."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._indexes = {label: RunIndex(run.path) for label, run in label_runs(runs).items()}
        self.refresh()

    def refresh(self) -> None:
        for index in self._indexes.values():
            index.refresh()
        self.runs = [index.run for index in self._indexes.values()]
        names = model_names({label: index.run for label, index in self._indexes.items()})
        self.models = {name: (self._indexes[label], model) for (label, model), name in names.items()}
        self.version = str(hash(tuple(tuple(index.stamp.items()) for index in self._indexes.values())))

    def check_model(self, name: str) -> None:
        if name not in self.models:
            raise InputError(f'There is no model "{name}" here. {suggest(name, self.models)}')

    def cells(self, task: str) -> Iterator[Cell]:
        for name in sorted(self.models):
            yield self.cell(name, task)

    def cell(self, name: str, task: str) -> Cell:
        index, model = self.models[name]
        return Cell(name, task, index, index.entries(model, task))
