"""A whole transcript, with its JSON laid out for reading."""

import re
from itertools import groupby

import msgspec
from msgspec.structs import replace

from engine.records.trial import Detail
from engine.report.trial_text import TranscriptLine, transcript_lines

_ONE_LINE_CHARS = 80
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def readable_lines(detail: Detail, max_rows: int | None = None) -> list[TranscriptLine]:
    """A call's effects are joined into one, since there may be many thousands."""
    lines = []
    for (kind, call), alike in groupby(transcript_lines(detail, max_rows), lambda line: (line.kind, line.call)):
        if kind == "effect":
            lines.append(TranscriptLine(kind, "\n".join(line.text for line in alike), call))
        else:
            lines += map(_readable, alike)
    return lines


def _readable(line: TranscriptLine) -> TranscriptLine:
    if line.kind == "call":
        name, _, arguments = line.text.partition(" ")
        return replace(line, text=f"{name} {readable_json(arguments)}")
    if line.kind in ("result", "error"):
        return replace(line, text=readable_json(line.text))
    return line


def readable_json(text: str) -> str:
    """Indented, and without needless escapes. Numbers stay as written, and anything but JSON stays as it is."""
    try:
        laid_out = msgspec.json.format(text, indent=2 if len(text) > _ONE_LINE_CHARS else 0)
        return _STRING.sub(_unescaped, laid_out) if "\\u" in laid_out else laid_out
    except (msgspec.DecodeError, RecursionError):
        return text


def _unescaped(string: re.Match[str]) -> str:
    return msgspec.json.encode(msgspec.json.decode(string[0])).decode()
