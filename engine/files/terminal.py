"""Writing to a terminal: other people's text is kept from acting on it, and a warning is given once."""

import re
import sys
from functools import cache

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_muted = False


def printable(text: str) -> str:
    """The text with its control characters spelled out, apart from newlines and tabs."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


@cache
def warn(message: str) -> None:
    """Say on standard error how a file was read. Files are read more than once, so a repeat is dropped."""
    if not _muted:
        print(printable(message), file=sys.stderr)


def mute_warnings() -> None:
    """For a worker process, which reads the files that its coordinator has already warned of."""
    global _muted
    _muted = True
