"""The failed trials that the page embeds: one for each way in which a model failed a task, while there is room.

Two failures are of one way when their signature, silence, kinds of finding and wrong fields are the same.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from engine.metrics.summary import label_runs, model_names
from engine.records.run import DamagedRecord, Run
from engine.records.trial import Detail, Finding, Trial
from engine.records.values import derive_seed
from engine.report.trial_text import TranscriptLine, last_claim, transcript_lines

MAX_TRIALS = 8000
FINDINGS_BYTES = 6_000_000  # before compression, as is the next
TRANSCRIPT_BYTES = 4_000_000
_CHARS = 600
_FINDINGS = 12
_LINES = 120


class EmbeddedFinding(Struct, array_like=True):
    kind: str
    place: str
    text: str
    field: str  # `table.column`, for a wrong value
    cause: str


class EmbeddedTrial(Struct):
    model: str
    task: str
    repeat: int
    alike: int  # the trials of this model and task that failed in this way, itself included
    silent: bool | None
    signature: str | None
    kinds: Sequence[str]
    fields: Sequence[str]
    ending: str
    claim: str
    faults: list[EmbeddedFinding]
    unlisted: int  # findings beyond those
    blamed: list[int]  # the calls responsible
    transcript: list[TranscriptLine] | None


class EmbeddedTrials(Struct):
    exhibits: list[EmbeddedTrial]
    ways: int  # how many there would be, given room
    unreadable: int


class _WayOfFailing(Struct):
    model: str
    run: Run
    first: Trial
    alike: int = 0
    rank: int = 0  # among its model's ways on this task, from 1 for the commonest


def gather(runs: Sequence[Run]) -> EmbeddedTrials:
    ways = _commonest_first(_ways(runs))
    evidence = EmbeddedTrials([], len(ways), 0)
    findings_room, transcript_room = FINDINGS_BYTES, TRANSCRIPT_BYTES
    for way in ways[:MAX_TRIALS]:
        try:
            detail = way.run.detail(way.first)
        except DamagedRecord:
            evidence.unreadable += 1
            continue
        exhibit = _embedded_trial(way, detail)
        findings_room -= len(msgspec.json.encode(exhibit))
        if findings_room < 0:
            break
        if transcript_room > 0:
            exhibit.transcript = _transcript(detail)
            transcript_room -= len(msgspec.json.encode(exhibit.transcript))
        evidence.exhibits.append(exhibit)
    evidence.exhibits.sort(key=lambda exhibit: exhibit.task)  # neighbours then repeat each other, and compress well
    return evidence


def _ways(runs: Sequence[Run]) -> Iterator[_WayOfFailing]:
    labelled = label_runs(runs)
    names = model_names(labelled)
    for label, run in labelled.items():
        ways: dict[object, _WayOfFailing] = {}
        for trial in run.trials():
            if trial.status != "fail":
                continue
            key = trial.model, trial.task, trial.silent, trial.signature, trial.kinds, trial.fields
            if (way := ways.get(key)) is None:
                way = ways[key] = _WayOfFailing(names[label, trial.model], run, trial)
            way.alike += 1
            if trial.repeat < way.first.repeat:
                way.first = trial
        yield from ways.values()


def _commonest_first(ways: Iterable[_WayOfFailing]) -> list[_WayOfFailing]:
    """Every model's commonest way on every task, then their second ways, and so on, each round evenly shuffled."""
    seen: Counter[tuple[str, str]] = Counter()
    ways = sorted(ways, key=lambda way: (-way.alike, way.first.repeat))
    for way in ways:
        seen[way.model, way.first.task] += 1
        way.rank = seen[way.model, way.first.task]
    return sorted(ways, key=lambda way: (way.rank, derive_seed(way.model, way.first.task)))


def _embedded_trial(way: _WayOfFailing, detail: Detail) -> EmbeddedTrial:
    trial = way.first
    return EmbeddedTrial(
        model=way.model,
        task=trial.task,
        repeat=trial.repeat,
        alike=way.alike,
        silent=trial.silent,
        signature=trial.signature,
        kinds=trial.kinds or (),
        fields=trial.fields,
        ending=trial.ending,
        claim=clip(last_claim(detail)),
        faults=[_clipped_finding(finding) for finding in detail.findings[:_FINDINGS]],
        unlisted=max(0, len(detail.findings) - _FINDINGS),
        blamed=blamed_calls(detail),
        transcript=None,
    )


def blamed_calls(detail: Detail) -> list[int]:
    return sorted({finding.call for finding in detail.findings if finding.call})


def embedded_finding(finding: Finding) -> EmbeddedFinding:
    field = f"{finding.table}.{finding.field}" if finding.field else ""
    return EmbeddedFinding(finding.kind, finding.place, finding.text, field, finding.cause)


def _clipped_finding(finding: Finding) -> EmbeddedFinding:
    return replace(embedded_finding(finding), place=clip(finding.place), text=clip(finding.text))


def _transcript(detail: Detail) -> list[TranscriptLine]:
    lines = [
        TranscriptLine(line.kind, clip(line.text), line.call, line.note)
        for line in transcript_lines(detail)
        if line.text or line.kind in ("result", "error")  # the page leaves out empty messages
    ]
    if (excess := len(lines) - _LINES) > 0:
        lines[_LINES // 2 : _LINES // 2 + excess] = [TranscriptLine("gap", f"{excess:,} lines are left out")]
    return lines


def clip(text: str) -> str:
    return text if len(text) <= _CHARS else f"{text[:_CHARS]}… [{len(text) - _CHARS:,} more characters]"
