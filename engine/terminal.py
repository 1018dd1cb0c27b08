"""Telling the user how things are going, on standard error. Other people's text is kept from acting on a terminal."""

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from math import floor, log10

Say = Callable[[str], None]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_muted = False


def printable(text: str) -> str:
    """The text with its control characters spelled out, apart from newlines and tabs."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


@cache
def warn(message: str) -> None:
    """Say on standard error how a file was read. Files are read more than once, so a repeat is dropped."""
    if not _muted:
        say(message)


def mute_warnings() -> None:
    """For a worker process, which reads the files that its coordinator has already warned of."""
    global _muted
    _muted = True


def say(line: str) -> None:
    try:
        print(printable(line), file=sys.stderr, flush=True)  # noqa: T201
    except OSError:  # a closed pipe or a full log is no reason to drop paid work
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{seconds / 3600:.1f} h"


def money(usd: float) -> str:
    """Cents, or three significant digits under a dollar."""
    digits = min(6, 2 - floor(log10(usd))) if 0 < usd < 1 else 2
    return f"${usd:,.{digits}f}"


def counted(number: int, noun: str) -> str:
    """Such as `1 task` or `1,200 tasks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def stay_quiet(line: str) -> None:
    """In place of `say`."""
