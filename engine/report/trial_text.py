"""One trial, told in plain text."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent, shorten

from msgspec import Struct

from engine.records.transcript import Effect, Message, ModelCall, ReplyUsage, spoken
from engine.records.trial import NORMAL_ENDINGS, Detail, Trial
from engine.report.numbers import labelled
from engine.sandbox.protocol import NO_CALL
from engine.terminal import printable

ASKS_FOR = "asks for "
_CLAIM_CHARS = 200
_CRASH_CHARS = 300
_OUTCOMES = {"pass": "PASSED", "fail": "FAILED", "error": "ERROR"}


class TranscriptLine(Struct, array_like=True):
    kind: str  # earlier, user, reasoning, agent, guard, call, result, error, effect or model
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
    if trial.crashed and not trial.error:
        lines += [f"  Crash: {line}" for line in _crash_summary(detail.traceback)]
    if claim := last_claim(detail):
        lines.append(f'  The agent said: "{shorten(claim, _CLAIM_CHARS, placeholder=" …")}"')
    lines += [indent(str(finding), "  ") for finding in detail.findings]
    lines += [indent(f"Noted: {note}", "  ") for note in detail.notes]
    if trial.flags:
        lines.append(f"  Flagged: {', '.join(trial.flags)}")
    return printable("\n".join(lines))


def _crash_summary(crash: str) -> list[str]:
    """A traceback's last line. For a command or a webhook, how it ended and the last line of its output."""
    lines = [line.strip(" |")[:_CRASH_CHARS] for line in crash.splitlines() if any(map(str.isalpha, line))]
    if len(lines) < 2 or "Traceback (most recent call last)" in lines[0]:
        return lines[-1:]
    return [lines[0], lines[-1]]


def show_command(run: Path, trial: Trial) -> str:
    flags = ["--model", trial.model, "--task", trial.task, "--repeat", str(trial.repeat)]
    return shlex.join(["statecheck", "show", str(run), *flags])


def last_claim(detail: Detail) -> str:
    """The last thing that the agent told the user, if anything."""
    said = [message.text for message in spoken(detail.messages) if message.role == "assistant"]
    return said[-1] if said else ""


def transcript_text(detail: Detail) -> str:
    lines = []
    for line in transcript_lines(detail):
        label = f"call {line.call}" if line.kind == "call" else line.kind
        lines.append(_beside(label, f"{line.text}   [{line.note}]".lstrip() if line.note else line.text))
    for rubric, answer in detail.answers.items():
        reason = f"\nIts reason: {detail.reasons[rubric]}" if detail.reasons.get(rubric) else ""
        lines.append(_beside("judge", f"answered {'yes' if answer else 'no'}: {rubric}{reason}"))
    if detail.traceback:
        lines.append(_beside("trace", detail.traceback.rstrip()))
    return printable("\n".join(lines))


def transcript_lines(detail: Detail, max_rows: int | None = 20) -> Iterator[TranscriptLine]:
    """Every message, with each reply's reasoning above it and each call's effects under its result.

    Of the rows that one call changed in one table in the same way, `max_rows` are given, or all if it is None.
    """
    yield from _history_lines(detail.history)
    # A rollback discards the effects before it, and numbering goes on, so each effect still finds its call.
    for place, message in enumerate(detail.messages):
        yield from _reply_lines(_message_lines(message, detail), detail.reasoning.get(place), detail.usage.get(place))
        if message.role == "tool":
            yield from _effect_lines(detail.effects, message.call, max_rows)
        for model_call in detail.model_calls:
            if model_call.after == place + 1:
                yield from _model_lines(model_call)
    end = len(detail.messages)
    if end in detail.usage:  # the last reply was cut short before it said anything
        yield from _reply_lines([TranscriptLine("agent", "")], detail.reasoning.get(end), detail.usage[end])
    yield from _effect_lines(detail.effects, NO_CALL, max_rows)


def _history_lines(history: Sequence[Message]) -> Iterator[TranscriptLine]:
    for message in history:
        speaker = {"assistant": "agent", "tool": "error" if message.error else "result"}.get(message.role, message.role)
        if message.text or not message.calls:
            yield TranscriptLine("earlier", f"{speaker}: {message.text}")
        for call in message.calls:
            yield TranscriptLine("earlier", f"call: {call.name} {call.arguments}")


def _message_lines(message: Message, detail: Detail) -> list[TranscriptLine]:
    if message.role == "tool":
        ms = detail.call_ms[message.call - 1] if 0 < message.call <= len(detail.call_ms) else None
        kind = "error" if message.error else "result"
        return [TranscriptLine(kind, message.text, message.call, "" if ms is None else _time(ms))]
    lines = [TranscriptLine("call", f"{call.name} {call.arguments}", call.number) for call in message.calls]
    if message.text or not lines:
        lines.insert(0, TranscriptLine("agent" if message.role == "assistant" else message.role, message.text))
    return lines


def _reply_lines(lines: list[TranscriptLine], reasoning: str | None, usage: ReplyUsage | None) -> list[TranscriptLine]:
    """The lines after their reasoning, and with the usage noted on the first of them."""
    if usage:
        tokens = "" if usage.input is None else f"{usage.input:,} tokens in, {usage.output:,} out, "
        lines[0].note = tokens + _time(usage.ms)
    return [TranscriptLine("reasoning", reasoning), *lines] if reasoning else lines


def _time(ms: int) -> str:
    if ms >= 1000:
        return f"{ms / 1000:,.1f} s"
    return f"{ms} ms" if ms else "<1 ms"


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


def _model_lines(call: ModelCall) -> list[TranscriptLine]:
    given = [TranscriptLine("model", f"is given the result {result}") for result in call.results]
    reply = [TranscriptLine("model", f"says {call.text}")] if call.text else []
    reply += [TranscriptLine("model", ASKS_FOR + tool_call) for tool_call in call.calls]
    if call.problem or not reply:
        reply.append(TranscriptLine("model", f"gives no whole reply: {call.problem or 'it is empty'}"))
    return given + _reply_lines(reply, call.reasoning, call.usage)


def _beside(label: str, text: str) -> str:
    return f"{label:<8} " + text.replace("\n", "\n" + " " * 9)
