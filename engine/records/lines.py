"""Reading JSON Lines that a crash may have torn, or a disk damaged."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from engine.errors import InputError

T = TypeVar("T")
_BLOCK = 1 << 17


def blocks(path: Path, start: int = 0, *, missing_ok: bool = False) -> Iterator[bytes]:
    """Runs of whole lines. An unfinished last line is still being written, or was torn, and is left out."""
    try:
        with path.open("rb") as file:
            file.seek(start)
            while block := file.read(_BLOCK) + file.readline():
                if not block.endswith(b"\n"):
                    yield block[: block.rfind(b"\n") + 1]
                    return
                yield block
    except OSError as error:
        if not (missing_ok and isinstance(error, FileNotFoundError)):
            raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    """Not damage, whose trials are paid for again: the records may well be whole."""
    return InputError(f"{path} can't be read: {error.strerror}. Put that right, and try again.")


def matching(block: bytes, pattern: re.Pattern[bytes]) -> bytes:
    """The lines of a block in which the pattern is found."""
    found, end = [], 0
    while match := pattern.search(block, end):
        start, end = block.rfind(b"\n", 0, match.start()) + 1, block.index(b"\n", match.start()) + 1
        found.append(block[start:end])
    return b"".join(found)


def decode(block: bytes, decoder: msgspec.json.Decoder[T], on_damage: Callable[[int], None]) -> list[T]:
    """The records of a block. `on_damage` is called with the index of each line that isn't one."""
    try:
        return decoder.decode_lines(block)
    except (msgspec.DecodeError, UnicodeDecodeError):
        records = []
        for index, line in enumerate(block.split(b"\n")):
            try:
                records += decoder.decode_lines(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                on_damage(index)
        return records


class GrowingFiles(Generic[T]):
    """The files of one folder, which writers may be adding to. Each record is read once."""

    def __init__(self, folder: Path, decoder: msgspec.json.Decoder[T]) -> None:
        self._folder, self._decoder = folder, decoder
        self._read_to: dict[Path, int] = {}

    def new_records(self) -> Iterator[tuple[T, Path, int]]:
        """Each record written since the last call, with its file and offset. Damaged lines are passed over."""
        for path in sorted(self._folder.glob("*.jsonl")):
            offset = self._read_to.get(path, 0)
            for block in blocks(path, offset):
                for line in block.split(b"\n")[:-1]:
                    for record in decode(line, self._decoder, lambda _: None):
                        yield record, path, offset
                    offset += len(line) + 1
                self._read_to[path] = offset

    def record_at(self, path: Path, offset: int) -> T:
        try:
            with path.open("rb") as file:
                file.seek(offset)
                return self._decoder.decode(file.readline())
        except OSError as error:
            raise unreadable(path, error) from None


def batches(
    path: Path, decoder: msgspec.json.Decoder[T], damage: set[str], *, missing_ok: bool = False
) -> Iterator[list[T]]:
    """A file's records, a block at a time. The place of each damaged line is added to `damage`."""
    # Counting lines costs a fifth as much as decoding them, so a second reader does it, and only up to damage.
    behind, counted, first_line = blocks(path, missing_ok=missing_ok), 0, 1
    for position, block in enumerate(blocks(path, missing_ok=missing_ok)):
        bad: list[int] = []
        records = decode(block, decoder, bad.append)
        if bad:
            first_line += sum(earlier.count(b"\n") for earlier in islice(behind, position - counted))
            counted = position
            damage.update(f"{path.parent.name}/{path.name}, line {first_line + index}" for index in bad)
        yield records
