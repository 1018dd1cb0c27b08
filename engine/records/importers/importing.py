"""From imported results to a run, which appears whole or not at all.

It is built in a hidden folder beside the output, and renamed once whole. An output that holds files is refused.

Trials keep their source's numbers, from 0, and unnumbered ones are numbered as they come. The highest number sets the
run's repeats, up to 10,000. Two trials with the same task and number are refused, since they may be two runs joined.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.records.importers.harness import ImportedTrial, Results
from engine.records.log import Log
from engine.records.manifest import Manifest, ModelPin, TaskPin
from engine.records.run import write_manifest
from engine.records.transcript import without_user_calls
from engine.records.trial import FORMAT, Detail, Trial
from engine.version import VERSION

_PlaceOfRepeat = dict[int, str]


def write_run(results: Results, output: Path, model: str) -> None:
    """`model` is what the run calls the agent."""
    tasks: dict[str, TaskPin] = {}
    places: dict[str, _PlaceOfRepeat] = {task: {} for task in results.tasks}
    with _draft_folder(output) as draft:
        with Log(draft) as log:
            for place, imported in results.trials:
                repeat = _repeat_number(imported, places.setdefault(imported.task, {}), place)
                if imported.task not in tasks or not tasks[imported.task].world:  # an error can leave a pin blank
                    tasks[imported.task] = imported.pin
                log.trial(*_records(imported, model, repeat))
        if not tasks:
            raise InputError(f"These results of {results.source} hold no trials. Name those of a run that has some.")
        repeats = 1 + max(repeat for taken in places.values() for repeat in taken)
        manifest = Manifest(
            format=FORMAT,
            engine=VERSION,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            source=results.source,
            repeats=repeats,
            settings=results.settings,
            models={model: ModelPin(settings={"model": results.model or model})},
            tasks=tasks,
            notes=[*results.notes, *_missing_trial_notes(places, repeats)],
        )
        write_manifest(draft, manifest)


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


def _repeat_number(trial: ImportedTrial, taken: _PlaceOfRepeat, place: str) -> int:
    repeat = len(taken) if trial.repeat is None else trial.repeat
    if repeat in taken:
        raise InputError(
            f'{place}: repeat {repeat} of the task "{trial.task}" is also at {taken[repeat]}. '
            "Keep one, or import each run's results on their own."
        )
    taken[repeat] = place
    return repeat


def _records(imported: ImportedTrial, model: str, repeat: int) -> tuple[Trial, Detail]:
    key: dict[str, Any] = {"model": model, "task": imported.task, "repeat": repeat, "attempt": 1, "revision": 0}
    failed, errored = imported.status == "fail", imported.status == "error"
    messages = without_user_calls(imported.messages)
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
        user=imported.user,
        judge=imported.judge,
        flags=imported.flags,
        error=(imported.error.strip().partition("\n")[0][:300] or "error") if errored else "",
    )
    detail = Detail(
        format=FORMAT,
        **key,
        prompt="",
        messages=imported.messages,
        effects=imported.effects,
        findings=imported.findings,
        answers=imported.answers,
        notes=imported.notes,
        traceback=imported.traceback or imported.error,
    )
    if verdict := imported.verdict:
        trial.silent, trial.signature = verdict.silent, verdict.signature
        trial.kinds, trial.fields = verdict.kinds, verdict.fields
    return trial, detail


def _missing_trial_notes(places: dict[str, _PlaceOfRepeat], repeats: int) -> list[str]:
    short = sum(len(taken) < repeats for taken in places.values())
    too_few = f"fewer than {repeats:,} trials" if repeats > 1 else "no trial"
    note = (
        f"The source has {too_few} for {short:,} of its {len(places):,} tasks. "
        "Those can't be dependable, and pass@k and pass^k stop at the fewest that a task has."
    )
    return [note] if short else []
