"""The failed trials that the page embeds: one for each way in which a model failed a task, while there is room."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from engine.metrics.summary import label_runs, model_names
from engine.records.run import DamagedRecord, Run
from engine.records.transcript import Effect, Message, spoken
from engine.records.trial import Detail, Finding, Trial
from engine.records.values import derive_seed

MAX_TRIALS = 8000
FINDINGS_BYTES = 6_000_000
TRANSCRIPT_BYTES = 4_000_000
_CHARS = 600
_FINDINGS = 12
_LINES = 120


class Fault(Struct, array_like=True):
    kind: str
    place: str
    text: str
    field: str  # `table.column`, for a wrong value
    cause: str


class Line(Struct, array_like=True):
    who: str
    text: str
    call: int = 0


class Exhibit(Struct):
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
    faults: list[Fault]
    unlisted: int  # findings beyond those
    blamed: list[int]  # the calls responsible
    transcript: list[Line] | None


class Evidence(Struct):
    exhibits: list[Exhibit]
    ways: int  # how many there would be, given room
    unreadable: int


class _Way(Struct):
    model: str
    run: Run
    first: Trial
    alike: int = 0


def gather(runs: Sequence[Run]) -> Evidence:
    ways = _commonest_first(list(_ways(runs)))
    evidence = Evidence([], len(ways), 0)
    findings_room, transcript_room = FINDINGS_BYTES, TRANSCRIPT_BYTES
    for way in ways[:MAX_TRIALS]:
        try:
            detail = way.run.detail(way.first)
        except DamagedRecord:
            evidence.unreadable += 1
            continue
        exhibit = _exhibit(way, detail)
        if (findings_room := findings_room - len(msgspec.json.encode(exhibit))) < 0:
            break
        if transcript_room > 0:
            exhibit.transcript = _transcript(detail)
            transcript_room -= len(msgspec.json.encode(exhibit.transcript))
        evidence.exhibits.append(exhibit)
    evidence.exhibits.sort(key=lambda exhibit: exhibit.task)  # neighbours then repeat each other, and compress well
    return evidence


def _ways(runs: Sequence[Run]) -> Iterator[_Way]:
    labelled = label_runs(runs)
    names = model_names(labelled)
    for label, run in labelled.items():
        ways: dict[object, _Way] = {}
        for trial in run.trials():
            if trial.status != "fail":
                continue
            key = trial.model, trial.task, trial.silent, trial.signature, trial.kinds, trial.fields
            if (way := ways.get(key)) is None:
                way = ways[key] = _Way(names[label, trial.model], run, trial)
            way.alike += 1
            if trial.repeat < way.first.repeat:
                way.first = trial
        yield from ways.values()


def _commonest_first(ways: list[_Way]) -> list[_Way]:
    """Every model's commonest way on every task, then their second ways, and so on, each round evenly shuffled."""
    seen: Counter[tuple[str, str]] = Counter()
    rounds: dict[int, list[_Way]] = defaultdict(list)
    for way in sorted(ways, key=lambda way: (-way.alike, way.first.repeat)):
        seen[way.model, way.first.task] += 1
        rounds[seen[way.model, way.first.task]].append(way)
    return [
        way
        for rank in sorted(rounds)
        for way in sorted(rounds[rank], key=lambda way: derive_seed(way.model, way.first.task))
    ]


def _exhibit(way: _Way, detail: Detail) -> Exhibit:
    trial = way.first
    said = [message.text for message in spoken(detail.messages) if message.role == "assistant"]
    return Exhibit(
        model=way.model,
        task=trial.task,
        repeat=trial.repeat,
        alike=way.alike,
        silent=trial.silent,
        signature=trial.signature,
        kinds=trial.kinds or (),
        fields=trial.fields,
        ending=trial.ending,
        claim=_clip(said[-1]) if said else "",
        faults=[_fault(finding) for finding in detail.findings[:_FINDINGS]],
        unlisted=max(0, len(detail.findings) - _FINDINGS),
        blamed=sorted({finding.call for finding in detail.findings if finding.call}),
        transcript=None,
    )


def _fault(finding: Finding) -> Fault:
    field = f"{finding.table}.{finding.field}" if finding.field else ""
    cause = f"call {finding.call}, {finding.tool}" if finding.call else ""
    return Fault(finding.kind, _clip(finding.place), _clip(finding.text), field, cause)


def _transcript(detail: Detail) -> list[Line]:
    lines = [line for message in detail.messages for line in _lines(message, detail.effects)]
    if (excess := len(lines) - _LINES) > 0:
        lines[_LINES // 2 : _LINES // 2 + excess] = [Line("gap", f"{excess:,} lines are left out")]
    return lines


def _lines(message: Message, effects: list[Effect]) -> Iterator[Line]:
    if message.role == "tool":
        yield Line("error" if message.error else "result", _clip(message.text), message.call)
        yield from (Line("effect", _clip(str(each)), each.call) for each in effects if each.call == message.call)
    elif message.text:
        yield Line("agent" if message.role == "assistant" else message.role, _clip(message.text))
    for call in message.calls:
        yield Line("call", _clip(f"{call.name} {call.arguments}"), call.number)


def _clip(text: str) -> str:
    return text if len(text) <= _CHARS else f"{text[:_CHARS]}… [{len(text) - _CHARS:,} more characters]"
