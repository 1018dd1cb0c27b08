"""Two trials of one task, step beside step.

A step is a tool call or a turn of the user. A model's words differ in every trial, so they make no step, and are
compared only when all the steps are alike.
"""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import Struct

from engine.records.trial import Detail
from engine.report.trial_text import ASKS_FOR, TranscriptLine
from engine.view.transcript import readable_lines

_CALL_PARTS = ("result", "error", "effect")
_END = "the end"


class Step(Struct):
    name: str  # such as "update_ticket", or "a turn of the user"
    arguments: dict[str, bytes]  # each as JSON, in which an id that the trial itself made is a placeholder
    lines: list[TranscriptLine]  # with the words that led to it, and a call's result and effects
    is_call: bool = False

    @property
    def failed(self) -> bool:
        return any(line.kind == "error" for line in self.lines)

    @property
    def writes(self) -> bool:
        return any(line.kind == "effect" for line in self.lines)

    @property
    def key(self) -> object:
        return self.name, tuple(sorted(self.arguments.items())), self.failed

    @property
    def words(self) -> list[str]:
        return [line.text for line in self.lines if line.kind in ("user", "agent")]


class Pair(Struct):
    failure: list[TranscriptLine]
    passing: list[TranscriptLine]
    difference: str  # empty where the two are alike
    writes: bool  # on either side


def steps_of(detail: Detail) -> list[Step]:
    made = [value for effect in detail.effects if effect.op == "insert" for value in effect.key.values()]
    placeholders = {value: f"new id {number}" for number, value in enumerate(made) if isinstance(value, str)}
    steps: list[Step] = []
    calls: dict[int, Step] = {}
    words: list[TranscriptLine] = []
    for line in readable_lines(detail):
        if line.kind in _CALL_PARTS and line.call in calls:
            calls[line.call].lines.append(line)
            continue
        words.append(line)
        if line.kind == "call" or (line.kind == "model" and line.text.startswith(ASKS_FOR)):
            name, _, arguments = line.text.removeprefix(ASKS_FOR).partition(" ")
            steps.append(Step(name, _arguments(arguments, placeholders), words, is_call=True))
            if line.call:
                calls[line.call] = steps[-1]
            words = []
        elif line.kind in ("user", "guard"):
            steps.append(Step(f"a turn of the {line.kind}", {}, words))
            words = []
    return [*steps, Step(_END, {}, words)]


def _arguments(text: str, placeholders: dict[str, str]) -> dict[str, bytes]:
    try:
        arguments = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"its arguments": text.encode()}
    return {
        name: msgspec.json.encode(placeholders.get(value, value) if isinstance(value, str) else value, order="sorted")
        for name, value in arguments.items()
    }


def distance(failure: Sequence[Step], passing: Sequence[Step]) -> tuple[int, int]:
    """Less is nearer: first by the steps that differ, and then by how late the first of them comes."""
    alike = [bool(one and other and one.key == other.key) for one, other in _paired(failure, passing)]
    return alike.count(False), -[*alike, False].index(False)


def align(failure: Sequence[Step], passing: Sequence[Step]) -> list[Pair]:
    paired = list(_paired(failure, passing))
    differences = [_difference(one, other) for one, other in paired]
    if not any(differences):
        differences = [
            "The words differ." if one and other and one.words != other.words else "" for one, other in paired
        ]
    return [
        Pair(
            one.lines if one else [],
            other.lines if other else [],
            difference,
            any(step and step.writes for step in (one, other)),
        )
        for (one, other), difference in zip(paired, differences, strict=True)
    ]


def _paired(
    ones: Sequence[Step],
    others: Sequence[Step],
    keys: Sequence[Callable[[Step], object]] = (lambda step: step.key, lambda step: step.name),
) -> Iterator[tuple[Step | None, Step | None]]:
    """Equal steps are paired first, then those between them that have the same name, and then the rest in order."""
    if not keys:
        yield from zip_longest(ones, others)
        return
    matcher = SequenceMatcher(None, list(map(keys[0], ones)), list(map(keys[0], others)), autojunk=False)
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        yield from _paired(ones[start:end], others[other_start:other_end], () if tag == "equal" else keys[1:])


def _difference(failure: Step | None, passing: Step | None) -> str:
    if not (failure and passing):
        side, step = ("failure", failure) if failure else ("pass", passing)
        assert step is not None
        return f"Only the {side} {_does(step)}."
    if failure.name != passing.name:
        return f"The failure {_does(failure)}, and the pass {_does(passing)}."
    names = failure.arguments | passing.arguments
    if differing := [name for name in names if failure.arguments.get(name) != passing.arguments.get(name)]:
        return f"The calls of {failure.name} differ in {', '.join(differing)}."
    if failure.failed != passing.failed:
        return f"The call of {failure.name} got an error only in the {'failure' if failure.failed else 'pass'}."
    return ""


def _does(step: Step) -> str:
    return f"calls {step.name}" if step.is_call else f"has {step.name} here"
