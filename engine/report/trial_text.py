"""One trial, told in plain text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent, shorten

from msgspec import Struct

from engine.records.transcript import Effect, ModelCall, spoken
from engine.records.trial import NORMAL_ENDINGS, Detail, Trial
from engine.report.numbers import labelled
from engine.sandbox.protocol import NO_CALL
from engine.terminal import printable

_CLAIM_CHARS = 200
_OUTCOMES = {"pass": "PASSED", "fail": "FAILED", "error": "ERROR"}


class TranscriptLine(Struct, array_like=True):
    kind: str  # user, reasoning, agent, guard, call, result, error, effect or model
    text: str
    call: int = 0
    note: str = ""  # the tokens and time of a model's reply, on its first line, or the time that a result took


def verdict_text(trial: Trial, detail: Detail, *, simulated: bool = False) -> str:
    """The verdict, with the agent's claim beside the findings."""
    outcome = "FAILED silently" if trial.status == "fail" and trial.silent else _OUTCOMES[trial.status]
    lines = [f"{trial.task}   {labelled(trial.model, simulated)} #{trial.repeat}   {outcome}"]
    if trial.error:
        lines.append(f"  {trial.error}")
    elif trial.ending not in (*NORMAL_ENDINGS, "unknown"):
        lines.append(f"  The conversation ended with: {trial.ending}")
    if claim := last_claim(detail):
        lines.append(f'  The agent said: "{shorten(claim, _CLAIM_CHARS, placeholder=" …")}"')
    lines += [indent(str(finding), "  ") for finding in detail.findings]
    lines += [indent(f"Noted: {note}", "  ") for note in detail.notes]
    if trial.flags:
        lines.append(f"  Flagged: {', '.join(trial.flags)}")
    return printable("\n".join(lines))


def last_claim(detail: Detail) -> str:
    """The last thing that the agent told the user, if anything."""
    said = [message.text for message in spoken(detail.messages) if message.role == "assistant"]
    return said[-1] if said else ""


def transcript_text(detail: Detail) -> str:
    lines = [
        _beside(f"call {line.call}" if line.kind == "call" else line.kind, line.text)
        for line in transcript_lines(detail)
    ]
    if detail.traceback:
        lines.append(_beside("trace", detail.traceback.rstrip()))
    return printable("\n".join(lines))


def transcript_lines(detail: Detail, max_rows: int | None = 20) -> Iterator[TranscriptLine]:
    """Every message, with each call's effects under its result.

    Of the rows that one call changed in one table in the same way, `max_rows` are given, or all if it is None.
    """
    # A rollback discards the effects before it, and numbering goes on, so each effect still finds its call.
    for number, message in enumerate(detail.messages, 1):
        if message.role == "tool":
            yield TranscriptLine("error" if message.error else "result", message.text, message.call)
            yield from _effect_lines(detail.effects, message.call, max_rows)
        elif message.text or not message.calls:
            yield TranscriptLine("agent" if message.role == "assistant" else message.role, message.text)
        for call in message.calls:
            yield TranscriptLine("call", f"{call.name} {call.arguments}", call.number)
        for model_call in detail.model_calls:
            if model_call.after == number:
                yield from _model_lines(model_call)
    yield from _effect_lines(detail.effects, NO_CALL, max_rows)


def _effect_lines(effects: Sequence[Effect], call: int, max_rows: int | None) -> Iterator[TranscriptLine]:
    counts: Counter[tuple[str, str]] = Counter()
    for effect in effects:
        if effect.call == call:
            counts[effect.op, effect.table] += 1
            if max_rows is None or counts[effect.op, effect.table] <= max_rows:
                yield TranscriptLine("effect", str(effect), call)
    for (op, table), count in counts.items():
        if max_rows is not None and count > max_rows:
            yield TranscriptLine("effect", f"{op} {table}: and {count - max_rows:,} more", call)


def _model_lines(call: ModelCall) -> Iterator[TranscriptLine]:
    for result in call.results:
        yield TranscriptLine("model", f"is given the result {result}")
    if call.text:
        yield TranscriptLine("model", f"says {call.text}")
    for tool_call in call.calls:
        yield TranscriptLine("model", f"asks for {tool_call}")
    if call.problem or not (call.text or call.calls):
        yield TranscriptLine("model", f"gives no whole reply: {call.problem or 'it is empty'}")


def _beside(label: str, text: str) -> str:
    return f"{label:<9}" + text.replace("\n", "\n" + " " * 9)
