"""From a results file to a run, which appears whole or not at all."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.records.importers.harness import Harness, ImportedTrial, unmetered
from engine.records.importers.rows import read_rows
from engine.records.importers.tau_bench import TAU_BENCH
from engine.records.importers.thinkingbox import THINKINGBOX
from engine.records.log import Log
from engine.records.manifest import Manifest, ModelPin, TaskPin
from engine.records.run import write_manifest
from engine.records.trial import FORMAT, Detail, Trial
from engine.records.values import storable
from engine.version import VERSION

_HARNESSES = (THINKINGBOX, TAU_BENCH)

_LineOfRepeat = dict[int, int]


def import_run(path: Path, output: Path, *, model: str) -> Manifest:
    """`model` names the agent, which neither source does."""
    source = ""
    tasks: dict[str, TaskPin] = {}
    lines: dict[str, _LineOfRepeat] = defaultdict(dict)
    with _draft_folder(output) as draft:
        with Log(draft) as log:
            for line, harness, imported in _trials(path):
                source = harness.name
                repeat = _repeat_number(imported, lines[imported.task], line, path)
                if imported.task not in tasks or not tasks[imported.task].world:  # an error can leave a pin blank
                    tasks[imported.task] = imported.pin
                log.trial(*_records(imported, model, repeat))
        if not tasks:
            raise InputError(f"{path} holds no trials. Name the results file of `tb infer` or of tau-bench.")
        repeats = 1 + max(map(max, lines.values()))
        manifest = Manifest(
            format=FORMAT,
            engine=VERSION,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            source=source,
            repeats=repeats,
            models={model: ModelPin(settings={"model": model})},
            tasks=tasks,
            notes=_missing_trial_notes(lines, repeats),
        )
        write_manifest(draft, manifest)
    return manifest


@contextmanager
def _draft_folder(output: Path) -> Iterator[Path]:
    """A folder beside the output, which takes its name once all is well."""
    target = output.resolve()
    with as_input_error(f"{output} can't be written to", "Choose another output folder."):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{output} already exists, and an import never overwrites. Choose a new output folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".import-", dir=target.parent) as private:
            draft = Path(private, "run")
            draft.mkdir()
            yield draft
            draft.replace(target)


def _trials(path: Path) -> Iterator[tuple[int, Harness, ImportedTrial]]:
    harness = None
    for line, row in read_rows(path):
        where = f"{path}, line {line}"
        harness = harness or _detect(row, where)
        try:
            trial = harness.read(storable(row), f"{where} (a {harness.name} trial)")
        except RecursionError:
            raise InputError(f"{where} is nested too deeply. Flatten or delete that trial.") from None
        yield line, harness, trial


def _detect(row: Any, where: str) -> Harness:
    for harness in _HARNESSES:
        if isinstance(row, dict) and harness.keys <= row.keys():
            return harness
    known = "; ".join(f"one of {harness.name} has {', '.join(sorted(harness.keys))}" for harness in _HARNESSES)
    raise InputError(f"{where} is not a trial in a known format: {known}.")


def _repeat_number(trial: ImportedTrial, taken: _LineOfRepeat, line: int, path: Path) -> int:
    repeat = len(taken) if trial.repeat is None else trial.repeat
    if repeat in taken:
        raise InputError(
            f'{path}, line {line}: repeat {repeat} of the task "{trial.task}" is also on line {taken[repeat]}. '
            "Keep one, or import each run's results on their own."
        )
    taken[repeat] = line
    return repeat


def _records(imported: ImportedTrial, model: str, repeat: int) -> tuple[Trial, Detail]:
    key: dict[str, Any] = {"model": model, "task": imported.task, "repeat": repeat, "attempt": 1, "revision": 0}
    failed, errored, messages = imported.status == "fail", imported.status == "error", imported.messages
    trial = Trial(
        format=FORMAT,
        **key,
        status=imported.status,
        domain=imported.pin.domain,
        family=imported.pin.family,
        ending="error" if errored else imported.ending,
        silent=None if failed else False,
        signature=None,
        kinds=None if failed else (),
        turns=sum(message.role == "user" for message in messages) if messages else None,
        tool_calls=sum(len(message.calls) for message in messages) if messages else None,
        seconds=imported.seconds,
        finished=None,
        grader=0,
        agent=imported.agent,
        user=unmetered(),
        judge=imported.judge,
        error=(imported.error.strip().partition("\n")[0][:300] or "error") if errored else "",
    )
    detail = Detail(
        format=FORMAT,
        **key,
        prompt="",
        messages=messages,
        effects=[],
        findings=imported.findings,
        traceback=imported.traceback or imported.error,
    )
    return trial, detail


def _missing_trial_notes(lines: dict[str, _LineOfRepeat], repeats: int) -> list[str]:
    short = sum(len(taken) < repeats for taken in lines.values())
    note = (
        f"The source has fewer than {repeats:,} trials for {short:,} of its {len(lines):,} tasks. "
        "Those can't be dependable, and pass@k and pass^k stop at the fewest that a task has."
    )
    return [note] if short else []
