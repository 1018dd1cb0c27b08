"""What a command writes to standard output, kept apart from whatever other people's code prints."""

import os
import sys
from typing import TextIO

_reserved: TextIO | None = None


def reserve_output() -> None:
    """From now until the process ends, only this module reaches standard output.

    Descriptor 1 leads to standard error instead. That covers `print`, C libraries, child processes and exit handlers.
    """
    global _reserved
    if sys.stderr is None:  # it was closed, so the copy below would take its number
        _discard(2)
    _reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)
    # The old stream may take the descriptor for a file still. Whole lines keep prints in order among our messages.
    sys.stdout = os.fdopen(1, "w", buffering=1, encoding=_reserved.encoding, closefd=False)


def standard_output() -> TextIO:
    return _reserved or sys.stdout


def print_output(text: str = "", end: str = "\n") -> None:
    print(text, end=end, file=standard_output(), flush=True)


def write_output(data: bytes) -> None:
    """For JSON, which is UTF-8 whatever the terminal's encoding is."""
    standard_output().buffer.write(data)
    standard_output().flush()


def discard_output() -> None:
    """Once standard output's pipe has closed, so that neither a later print nor Python's exit fails on it."""
    _discard(standard_output().fileno())


def output_descriptors() -> list[int]:
    """Those that lead to standard output or standard error."""
    return [1, 2, _reserved.fileno()] if _reserved else [1, 2]


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
