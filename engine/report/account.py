"""One trial, told in plain text."""

from collections.abc import Iterator
from textwrap import indent, shorten

from engine.records.transcript import spoken
from engine.records.trial import NORMAL_ENDINGS, Detail, Trial
from engine.terminal import printable

_CLAIM_CHARS = 200
_SPEAKERS = {"user": "user", "assistant": "agent", "guard": "guard"}


def verdict_text(trial: Trial, detail: Detail, *, simulated: bool = False) -> str:
    """The verdict, with the agent's claim beside the findings."""
    return printable("\n".join(_verdict(trial, detail, simulated)))


def transcript_text(detail: Detail) -> str:
    """Every message, with each call's effects under its result."""
    return printable("\n".join(_transcript(detail)))


def _verdict(trial: Trial, detail: Detail, simulated: bool) -> Iterator[str]:
    outcome = {"pass": "PASSED", "fail": "FAILED" + " silently" * bool(trial.silent), "error": "ERROR"}[trial.status]
    yield f"{trial.task}   {trial.model}{' (simulated)' * simulated} #{trial.repeat}   {outcome}"
    if trial.error:
        yield f"  {trial.error}"
    elif trial.ending not in (*NORMAL_ENDINGS, "unknown"):
        yield f"  The conversation ended with: {trial.ending}"
    if said := [message.text for message in spoken(detail.messages) if message.role == "assistant"]:
        yield f'  The agent said: "{shorten(said[-1], _CLAIM_CHARS, placeholder=" …")}"'
    yield from (indent(str(finding), "  ") for finding in detail.findings)
    if trial.flags:
        yield f"  Flagged: {', '.join(trial.flags)}"


def _transcript(detail: Detail) -> Iterator[str]:
    # A rollback discards the effects before it, and numbering goes on, so each effect still finds its call.
    for message in detail.messages:
        if message.role == "tool":
            yield _line("error" if message.error else "result", message.text)
            yield from (_line("effect", str(effect)) for effect in detail.effects if effect.call == message.call)
        elif message.text or not message.calls:
            yield _line(_SPEAKERS[message.role], message.text)
        yield from (_line(f"call {call.number}", f"{call.name} {call.arguments}") for call in message.calls)
    if detail.traceback:
        yield _line("trace", detail.traceback.rstrip())


def _line(label: str, text: str) -> str:
    return f"{label:<9}" + text.replace("\n", "\n" + " " * 9)
