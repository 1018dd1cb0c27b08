"""A run folder, for reading. It may still be in progress.

A torn last line is passed over. Damage elsewhere is reported, and a resume runs the trials that it cost again. Of the
records for one trial, the highest (attempt, revision) counts, whatever the order of the files. A `spend/*.totals` file
only caches the sums of its journal.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path

import msgspec
from msgspec.structs import replace

from engine.errors import InputError, suggest
from engine.files.writing import write_json
from engine.records import lines
from engine.records.log import JournalSums, add_to_totals
from engine.records.manifest import MAX_REPEATS, SERVED_NOTE, Manifest
from engine.records.many_effects import unpacked
from engine.records.results import SharedResults, possible_ids
from engine.records.spend import Charge, Role, Total
from engine.records.transcript import Prompt
from engine.records.trial import FORMAT, Detail, Trial

_TRIAL = msgspec.json.Decoder(Trial)
_DETAIL = msgspec.json.Decoder(Detail)
_CHARGE = msgspec.json.Decoder(Charge)
# It starts on a rare letter, which halves the time of the search.
_NOT_FIRST_TRY = re.compile(rb'vision"(?!(?<=,"attempt":1,"revision"):0,)')

_Masks = dict[str, dict[str, int]]
"""A set of trials: by model and task, a bit for each repeat."""


class DamagedRecord(InputError):
    """A trial's full record can't be read back as it was written."""


class _Versioned(msgspec.Struct):
    format: int


def write_manifest(run: Path, manifest: Manifest) -> None:
    write_json(run / "manifest.json", manifest)


def read_manifest(run: Path) -> Manifest:
    path = run / "manifest.json"
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise InputError(
                f"{run} is in format {version}, and this release reads up to {FORMAT}. Upgrade statecheck."
            )
        manifest = msgspec.json.decode(content, type=Manifest)
        manifest.served |= SERVED_NOTE in manifest.notes  # the first release had only the note
        return manifest
    except (FileNotFoundError, NotADirectoryError):
        inside = min(run.glob("[!.]*/manifest.json"), default=None)
        example = f", such as {inside.parent}" if inside else ""
        raise InputError(
            f"{run} is not a run: it has no manifest.json. Name a campaign's output folder{example}."
        ) from None
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} can't be read: {error}. Restore it from a copy, or start anew with --fresh."
        ) from None


def _claim(claimant: _Masks, unclaimed: _Masks) -> None:
    """Leave the claimant only those of its trials that are unclaimed, and mark them as claimed."""
    for model, masks in claimant.items():
        free = unclaimed.get(model, {})
        for task in masks:
            masks[task] &= free.get(task, 0)
            if masks[task]:
                free[task] ^= masks[task]


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self.damage: set[str] = set()  # the places of the damaged lines met so far
        self.results = SharedResults(path)

    @property
    def active_models(self) -> list[str]:
        return [name for name, pin in self.manifest.models.items() if pin.active]

    @property
    def active_tasks(self) -> list[str]:
        return [name for name, pin in self.manifest.tasks.items() if pin.active]

    def require_model(self, name: str) -> None:
        if name not in self.active_models:
            raise InputError(f'{self.path} has no model "{name}". {suggest(name, self.active_models)}')

    def including_inactive(self) -> "Run":
        """The same run, with the models, tasks and repeats that its campaign has since set aside."""
        return self.only(self.manifest.models, self.manifest.tasks, MAX_REPEATS)

    def only(self, models: Iterable[str], tasks: Iterable[str], repeats: int) -> "Run":
        """The same run, as if it planned only the first repeats of these models on these tasks."""
        part, manifest = copy(self), self.manifest
        model_pins = {name: replace(manifest.models[name], active=True) for name in models if name in manifest.models}
        task_pins = {name: replace(manifest.tasks[name], active=True) for name in tasks if name in manifest.tasks}
        part.manifest = replace(manifest, models=model_pins, tasks=task_pins, repeats=repeats)
        return part

    def files(self, kind: str) -> list[Path]:
        return sorted((self.path / kind).glob("*.jsonl"))

    def history(self) -> Iterator[list[Trial]]:
        """Every slim record, superseded ones included, in batches."""
        for path in self.files("trials"):
            yield from lines.batches(path, _TRIAL, self.damage)

    def latest(self) -> Iterator[list[Trial]]:
        """The record that counts for each planned trial, in batches and in no set order.

        Memory is a bit for each trial: a first pass finds the later records without decoding the rest.
        """
        every_repeat = (1 << self.manifest.repeats) - 1
        first: _Masks = {model: dict.fromkeys(self.active_tasks, every_repeat) for model in self.active_models}
        later = self._later_versions()
        for version in sorted(later, reverse=True):
            _claim(later[version], first)
        for batch in self.history():
            kept = []
            for trial in batch:
                due = first if trial.attempt == 1 and trial.revision == 0 else later[trial.attempt, trial.revision]
                try:
                    masks = due[trial.model]
                    if masks[trial.task] >> trial.repeat & 1:
                        masks[trial.task] ^= 1 << trial.repeat
                        kept.append(trial)
                except (KeyError, ValueError):
                    continue  # no longer planned, or written since the first pass
            yield kept

    def trials(self) -> Iterator[Trial]:
        for batch in self.latest():
            yield from batch

    def _later_versions(self) -> defaultdict[tuple[int, int], _Masks]:
        """The trials that have a record of each (attempt, revision) but the first."""
        later: defaultdict[tuple[int, int], _Masks] = defaultdict(dict)
        for path in self.files("trials"):
            for block in lines.blocks(path):
                maybe_later = lines.matching(block, _NOT_FIRST_TRY)
                for trial in lines.decode(maybe_later, _TRIAL, lambda _: None):  # the second pass reports damage
                    if (trial.attempt, trial.revision) != (1, 0) and 0 <= trial.repeat < self.manifest.repeats:
                        masks = later[trial.attempt, trial.revision].setdefault(trial.model, {})
                        masks[trial.task] = masks.get(trial.task, 0) | 1 << trial.repeat
        return later

    def stored_line(self, trial: Trial) -> bytes:
        """The trial's full record as written, checked against its slim one."""
        offset, size, checksum = trial.detail or (0, 0, -1)
        path = self.path / "details" / f"{Path(trial.log).name}.jsonl"
        try:
            with path.open("rb", buffering=0) as file:
                file.seek(offset)
                if zlib.crc32(line := file.read(size)) == checksum:
                    return line
        except FileNotFoundError:
            pass
        except OSError as error:
            raise lines.unreadable(path, error) from None
        raise self._damaged(trial, f"details/{path.name}, byte {offset}")

    def detail(self, trial: Trial) -> Detail:
        detail = unpacked(_DETAIL.decode(self.stored_line(trial)))
        for message in detail.messages:
            if message.result:
                message.text, message.result = self._result(trial, message.result), ""
        return detail

    def _result(self, trial: Trial, name: str) -> str:
        if (text := self.results.text(name)) is None:
            raise self._damaged(trial, f"results/{trial.log}.jsonl, id {name}")
        return text

    def is_whole(self, trial: Trial) -> bool:
        """Whether its full record, and each result that it shares, can be read back."""
        try:
            if not all(name in self.results for name in possible_ids(self.stored_line(trial))):
                self.detail(trial)  # only a decode can tell a lost result from a column named "result"
        except DamagedRecord:
            return False
        return True

    def _damaged(self, trial: Trial, place: str) -> DamagedRecord:
        self.damage.add(place)
        return DamagedRecord(
            f"The record of {trial.model} on {trial.task} #{trial.repeat} is damaged ({self.path}/{place}). "
            "Run the campaign again to replace it."
        )

    def prompt(self, name: str) -> Prompt:
        path = self.path / "prompts" / f"{Path(name).name}.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Prompt)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{path} can't be read: {error}. Delete it and run the campaign again.") from None

    def spend(self) -> dict[tuple[str, Role], Total]:
        """All that was spent, by model and role: errored, abandoned and superseded attempts included."""
        totals: dict[tuple[str, Role], Total] = {}
        for path in self.files("spend"):
            try:
                sums = msgspec.json.decode(path.with_suffix(".totals").read_bytes(), type=JournalSums)
            except (OSError, UnicodeDecodeError, msgspec.DecodeError):
                sums = None
            if sums and sums.size == path.stat().st_size:
                for total in sums.totals:
                    add_to_totals(totals, total.model, total.role, total.spend, total.known_usd)
                continue
            for batch in lines.batches(path, _CHARGE, self.damage):
                for charge in batch:
                    add_to_totals(totals, charge.model, charge.role, charge.spend, charge.spend.usd or 0.0)
        return totals
