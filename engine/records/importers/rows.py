"""The rows of a results file, one in memory at a time: its lines, its indented objects or its list's items.

A file is in UTF-8, or in UTF-16 or UTF-32 with a byte-order mark. CRLF and blank lines are fine. There is no limit on
its size, but a row may have only some 400 levels of nesting. An object on one line is limited as a row is.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from engine.errors import InputError
from engine.files.text import encoding_of
from engine.records.values import storable

ADVICE = "Name the results of `tb infer`, tau-bench or tau2-bench."
MAX_ROW_CHARS = 64_000_000
MAX_OBJECT_CHARS = 1_000_000_000  # for an indented object, which may hold a whole run
_CHUNK = 1 << 20
_SPACE = re.compile(r"\s*")
_INDENTED_OBJECT = re.compile(r"\{(.*[{\[,])?[ \r]*\n")  # by its first line, which leaves it open
_BAD_BYTE = re.compile("[\udc80-\udcff]")
# The standard library's decoder, because Python harnesses write NaN and lone surrogates, which the others refuse.
_decoder = json.JSONDecoder()

Rows = Iterator[tuple[int, Any]]
"""Each row, with the number of the line on which it starts."""


def read_rows(path: Path) -> Rows:
    if not path.is_file():
        raise InputError(f"{path} is not a file. {ADVICE}")
    try:
        with path.open("rb") as raw:
            encoding = encoding_of(raw.read(4), stated="utf_8")  # JSON is UTF-8, unless a byte-order mark says not
        with path.open(encoding=encoding, errors="surrogateescape", newline="\n") as file:
            start = file.read(_CHUNK).lstrip("\ufeff").lstrip()
            file.seek(0)
            if start.startswith("["):
                yield from _items(_ReadBuffer(file, path, MAX_ROW_CHARS))
            elif _INDENTED_OBJECT.match(start):
                yield from _objects(_ReadBuffer(file, path, MAX_OBJECT_CHARS))
            elif start.startswith("{") or not start:
                yield from _lines(file, path)
            else:
                _require_utf8(start, path, 1)
                raise InputError(f"{path} is in an unknown format, and is not JSON. {ADVICE}")
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is damaged: its UTF-16 text is broken or cut short. Copy it again.") from None


def storable_row(row: Any, place: str) -> Any:
    try:
        return storable(row)
    except RecursionError:
        raise InputError(f"{place} is nested too deeply. Flatten or delete that trial.") from None


def _lines(file: TextIO, path: Path) -> Rows:
    for number in count(1):
        if not (line := file.readline(MAX_ROW_CHARS + 1)):
            return
        if len(line) > MAX_ROW_CHARS:
            raise _too_long(path, number, MAX_ROW_CHARS)
        if text := line.lstrip("\ufeff").strip():  # files that were joined keep their marks
            _require_utf8(text, path, number)
            try:
                row = _decoder.decode(text)
            except (ValueError, RecursionError) as error:
                raise _damaged(path, number, error) from None
            yield number, row


class _ReadBuffer:
    """The part of a file that has been read, but not yet used."""

    def __init__(self, file: TextIO, path: Path, limit: int) -> None:
        self.path, self.line, self._limit = path, 1, limit
        self._file, self._text, self._at = file, "", 0

    def take(self, symbol: str) -> bool:
        """Step over the symbol, if it is next."""
        if found := self.peek() == symbol:
            self._advance(self._at + 1)
        return found

    def peek(self) -> str:
        """The next character that isn't white space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._advance(space.end())
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def row(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                row, end = _decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # The row may only go on past the buffer, unless the fault is on a line that is already whole.
                if "\n" in self._text[error.pos :] or not self._extend():
                    line = self.line + self._text.count("\n", self._at, error.pos)
                    raise _damaged(self.path, line, error) from None
            except (ValueError, RecursionError) as error:
                raise _damaged(self.path, self.line, error) from None
            else:
                start = self.line
                _require_utf8(self._text[self._at : end], self.path, start)
                self._advance(end)
                return start, row

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _extend(self) -> bool:
        if (held := len(self._text) - self._at) >= self._limit:
            raise _too_long(self.path, self.line, self._limit)
        if more := self._file.read(min(max(held, _CHUNK), self._limit - held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _items(buffer: _ReadBuffer) -> Rows:
    buffer.take("\ufeff")
    buffer.take("[")
    if buffer.peek() != "]":
        yield buffer.row()
        while buffer.take(","):
            yield buffer.row()
    if not buffer.take("]") or buffer.peek():
        raise InputError(f"{buffer.path}, line {buffer.line} is torn or damaged: the list doesn't end as JSON's do.")


def _objects(buffer: _ReadBuffer) -> Rows:
    buffer.take("\ufeff")
    while buffer.peek():
        yield buffer.row()


def _require_utf8(text: str, path: Path, first_line: int) -> None:
    if not text.isascii() and (found := _BAD_BYTE.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError(f"{path}, line {line} is not UTF-8 text. If the file is compressed, unpack it first.")


def _damaged(path: Path, line: int, error: Exception) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(f"{path}, line {line} is nested too deeply. Flatten or delete that trial.")
    problem = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
    return InputError(
        f"{path}, line {line} is torn or damaged, or is not JSON ({problem}). Mend or delete that trial, and try again."
    )


def _too_long(path: Path, line: int, limit: int) -> InputError:
    return InputError(f"{path}, line {line} starts a value over the limit of {limit:,} characters. Split or delete it.")
