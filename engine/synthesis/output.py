"""Writing JSON Lines of any length, so that a failure leaves the former file as it was."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from engine.errors import InputError


@contextmanager
def json_lines(path: Path) -> Iterator[Callable[[Any], object]]:
    """Gives a function that writes one line."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Name one, such as out.jsonl.")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield lambda line: file.write(msgspec.json.encode(line) + b"\n")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}. Choose another output.") from None
    finally:
        if draft.exists():
            draft.unlink()
