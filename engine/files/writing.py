"""Writing whole files, so that a crash or a failure leaves either the old one or the new."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from engine.errors import InputError


def replace_file(path: Path, content: bytes) -> None:
    with _replacing(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n")


@contextmanager
def json_lines(path: Path) -> Iterator[Callable[[Any], object]]:
    """Gives a function that writes one line, so that a file of any length can be written."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Name one, such as out.jsonl.")
    target = path.resolve()  # so that a link is followed, and not replaced
    with as_input_error(f"{path} can't be written", "Choose another output."), _replacing(target) as file:
        yield lambda line: file.write(msgspec.json.encode(line) + b"\n")


@contextmanager
def as_input_error(problem: str, advice: str) -> Iterator[None]:
    """Turn an OSError into a message for the user, with the system's reason between the problem and the advice."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{problem}: {error.strerror}. {advice}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # some file systems can't
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
