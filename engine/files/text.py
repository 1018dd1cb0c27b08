"""Reading a text file, so that it gives the same text however it was saved.

So saving it another way doesn't change its pin. A file that is not Unicode is read as Windows-1252, with a warning,
because text in another code page then comes out wrong.
"""

import math
import re
import stat
from pathlib import Path

import charset_normalizer

from engine.errors import InputError
from engine.terminal import warn

MAX_BYTES = 10_000_000

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
# With no byte-order mark nearly any bytes decode as UTF-16, so it is a candidate only for those that hold a NUL.
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]
_SIGNATURES = {
    b"PK\x03\x04": "an Office or zip file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"SQLite format 3\0": "a SQLite database",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "a gzip file",
    b"{\\rtf": "rich text",
}
_ADVICE = "Save it as UTF-8 (or, for a seed file, set encoding under [seed] in backend.toml)."
_LINE_END = re.compile(r"\r\r\n|\r\n?")


def read_text(path: Path, *, limit: int = MAX_BYTES, encoding: str | None = None) -> str:
    """The file's text, with "\\n" ending its lines. `encoding` is for files with no byte-order mark."""
    data = _read_bytes(path, limit)
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise InputError(f"{path} is {kind}, not plain text. Save it as UTF-8 text (for a sheet, as CSV).")
    found = encoding_of(data, encoding)
    if found is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {_ADVICE}")
    try:
        text = data.decode(found)
    except LookupError:
        raise InputError(f'{path}: "{found}" is not an encoding. Use a name such as "cp1250".') from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: the text is not valid {found}. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not a text file: it holds NUL bytes. Save it as UTF-8 text.")
    if found == "cp1252" and encoding is None:
        warn(f"{path} is not Unicode, and was read as Windows-1252 (cp1252), which may be wrong. {_ADVICE}")
    # DOS tools end a file with Ctrl-Z.
    return _LINE_END.sub("\n", text.lstrip("\ufeff").removesuffix("\x1a"))


def encoding_of(data: bytes, stated: str | None = None) -> str | None:
    """The encoding that a byte-order mark gives, or else the stated one, or else the one that fits."""
    candidates = _ENCODINGS + _UNMARKED_UTF_16 if b"\0" in data else _ENCODINGS
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    # The library's own threshold and ranking go by how much a text looks like prose, and so misread some valid UTF-8.
    # A wrong reading turns each character into several, or into a rarer one, so the right one is the shortest.
    match = min(matches, key=lambda match: len(str(match).encode()), default=None)
    if match and (match.bom or not stated):
        return match.encoding
    return stated


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is {'a folder, ' if path.is_dir() else ''}not a file. Give the path of a file.")
        if status.st_size > limit:
            raise InputError(f"{path} has {status.st_size:,} bytes; the limit for such a file is {limit:,}.")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', error)}.") from None
