"""Two trials of one task, step beside step.

A step is a tool call or a turn of the user. A model's words differ in every trial, so they make no step, and are
compared only when all the steps are alike, or when all the findings are about words.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Any

import msgspec
from msgspec import Struct

from engine.records.trial import Detail, Finding
from engine.report.trial_text import ASKS_FOR, TranscriptLine
from engine.view.transcript import readable_lines

_CALL_PARTS = ("result", "error", "effect")
_END = "the end"
_WORDS_DIFFER = "The words differ."
_ABOUT_WORDS = ("response", "rubric", "claim")
_ROWS = 20  # of one call's effects on one table


class Step(Struct, dict=True):
    name: str  # such as "update_ticket", or "a turn of the user"
    arguments: dict[str, bytes]  # each as JSON, in which an id that the trial itself made is a placeholder
    lines: list[TranscriptLine]  # with the words that led to it, and a call's result and effects
    is_call: bool = False
    call: int = 0

    @property
    def failed(self) -> bool:
        return any(line.kind == "error" for line in self.lines)

    @property
    def writes(self) -> bool:
        return any(line.kind == "effect" for line in self.lines)

    @cached_property
    def key(self) -> object:
        return self.name, tuple(sorted(self.arguments.items())), self.failed

    @cached_property
    def result(self) -> tuple[str, ...]:
        return tuple(line.text for line in self.lines if line.kind in ("result", "error"))

    @property
    def words(self) -> list[str]:
        return [line.text for line in self.lines if line.kind in ("user", "agent")]


class Pair(Struct):
    failure: list[TranscriptLine]
    passing: list[TranscriptLine]
    difference: str  # empty where the two are alike
    cause: bool = False  # it is the difference likeliest to explain the findings


def steps_of(detail: Detail) -> list[Step]:
    placeholders = {value: f"new id {number}" for number, value in enumerate(_new_ids(detail))}
    called = {call.name for message in detail.messages for call in message.calls}
    steps: list[Step] = []
    calls: dict[int, Step] = {}
    words: list[TranscriptLine] = []
    for line in readable_lines(detail, _ROWS):
        if line.kind in _CALL_PARTS and line.call in calls:
            calls[line.call].lines.append(line)
            continue
        words.append(line)
        name, _, arguments = line.text.removeprefix(ASKS_FOR).partition(" ")
        is_own_tool = line.kind == "model" and line.text.startswith(ASKS_FOR) and name not in called
        if line.kind == "call" or is_own_tool:
            steps.append(Step(name, _arguments(arguments, placeholders), words, is_call=True, call=line.call))
            if line.call:
                calls[line.call] = steps[-1]
            words = []
        elif line.kind in ("user", "guard"):
            steps.append(Step(f"a turn of the {line.kind}", {}, words))
            words = []
    return [*_parallel_reads_sorted(steps, detail), Step(_END, {}, words)]


def _new_ids(detail: Detail) -> Iterator[str]:
    """The keys of inserted rows, except for those that the agent had given by then, such as the order of a refund."""
    calls = [call for message in detail.messages for call in message.calls]
    for effect in detail.effects:
        for value in effect.key.values() if effect.op == "insert" else ():
            if isinstance(value, str):
                quoted = msgspec.json.encode(value).decode()
                if not any(quoted in call.arguments for call in calls if call.number <= effect.call):
                    yield value


def _parallel_reads_sorted(steps: list[Step], detail: Detail) -> Iterator[Step]:
    """The order of reads that were asked for at once means nothing. The words that led to them stay in front."""
    replies = {call.number: place for place, message in enumerate(detail.messages) for call in message.calls}
    for reply, group in groupby(steps, lambda step: replies.get(step.call) if step.call else None):
        together = list(group)
        if reply is not None and not any(step.writes for step in together):
            first = together[0]
            start = [line.kind for line in first.lines].index("call")
            words, first.lines = first.lines[:start], first.lines[start:]
            together.sort(key=lambda step: (step.name, sorted(step.arguments.items())))
            together[0].lines[:0] = words
        yield from together


def _arguments(text: str, placeholders: dict[str, str]) -> dict[str, bytes]:
    try:
        arguments = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"its arguments": text.encode()}
    return {
        name: msgspec.json.encode(placeholders.get(value, value) if isinstance(value, str) else value, order="sorted")
        for name, value in arguments.items()
    }


def distance(failure: Sequence[Step], passing: Sequence[Step]) -> tuple[int, int, int]:
    """Less is nearer: by the steps that differ, then by how late the first of them comes, and then by results."""
    paired = list(_paired(failure, passing))
    alike = [bool(one and other and one.key == other.key) for one, other in paired]
    other_results = sum(one.result != other.result for one, other in paired if one and other)
    return alike.count(False), -[*alike, False].index(False), other_results


def align(failure: Sequence[Step], passes: Sequence[Sequence[Step]], findings: Sequence[Finding]) -> list[Pair]:
    """Beside the first of the passes. The others tell a steady result from one that is new in every trial."""
    paired = list(_paired(failure, passes[0]))
    differences = [_difference(one, other) for one, other in paired]
    about_words = bool(findings) and all(finding.kind in _ABOUT_WORDS for finding in findings)
    compare_words = about_words or not any(differences)
    results = Counter(each for steps in passes for each in {(step.key, step.result) for step in steps})
    pairs = []
    for (one, other), difference in zip(paired, differences, strict=True):
        if one and other and not difference:
            if one.result != other.result and results[other.key, other.result] >= min(2, len(passes)):
                difference = f"The calls of {one.name} got different results."
            elif compare_words and one.words != other.words:
                difference = _WORDS_DIFFER
        pairs.append(Pair(one.lines if one else [], other.lines if other else [], difference))
    blamed_calls = {finding.call for finding in findings if finding.call}
    blamed = {step.key for step in failure if step.call in blamed_calls}  # after a rollback, it may be a repeat

    def likelihood(place: int) -> tuple[int, ...]:
        """Trials part harmlessly too, such as over the wording of a query, so the first difference may be no cause."""
        one, other = paired[place]
        if about_words and pairs[place].difference == _WORDS_DIFFER:
            return 3, place
        if one and one.key in blamed and differences[place]:
            return 2, -place
        writers = sum(bool(step and step.writes) for step in (one, other)) if differences[place] else 0
        return writers == 1, writers, -place

    if differing := [place for place, pair in enumerate(pairs) if pair.difference]:
        pairs[max(differing, key=likelihood)].cause = True
    return pairs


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
    if bool(failure.result) != bool(passing.result):
        return f"The call of {failure.name} got an answer only in the {'failure' if failure.result else 'pass'}."
    if failure.failed != passing.failed:
        return f"The call of {failure.name} got an error only in the {'failure' if failure.failed else 'pass'}."
    return ""


def _does(step: Step) -> str:
    return f"calls {step.name}" if step.is_call else f"has {step.name} here"
