"""Reading a text file, so that it gives the same text however it was saved."""

import codecs
import re
import stat
from pathlib import Path

from engine.errors import InputError

MAX_BYTES = 10_000_000

# UTF-32 comes first, as its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = {
    b"PK\x03\x04": "an Office or zip file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"SQLite format 3\0": "a SQLite database",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "a gzip file",
    b"{\\rtf": "rich text",
}
# Nearly any bytes decode as Windows-1252. These are the traces that other code pages leave when they do.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{5}"  # Cyrillic, Greek, Chinese, Japanese
    r"|(?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])"
    r"|[a-z][À-ÖØ-ÞŠŒŽŸ](?![A-Z])|[A-Za-z][\u201a„ƒ†‡\u02c6‰\u02dc¡-©«¬¯±µ¶\xb8¹³¼-¿][a-zß-ÿ]"  # Mac, DOS, Polish
    r"|[a-z]\u201a|[\ufffdƒ¤¦¨¯\xb8]"
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]")
_LINE_END = re.compile(r"\r\r\n|\r\n?")


def read_text(path: Path, *, limit: int = MAX_BYTES, encoding: str | None = None) -> str:
    """The file's text, with "\\n" ending its lines. `encoding` is for files with no byte-order mark."""
    data = _read_bytes(path, limit)
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise InputError(f"{path} is {kind}, not plain text. Save it as UTF-8 text (for a sheet, as CSV).")
    marked = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    known = marked or encoding or _unmarked_utf16(data)
    text = _decode(path, data, known) if known else _guess(path, data)
    if "\0" in text:
        raise InputError(f"{path} is not a text file: it holds NUL bytes. Save it as UTF-8 text.")
    # DOS tools end a file with Ctrl-Z.
    return _LINE_END.sub("\n", text.lstrip("\ufeff").removesuffix("\x1a"))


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


def _unmarked_utf16(data: bytes) -> str | None:
    """Mostly Latin text in UTF-16 has a zero in every other byte."""
    even, odd = data[:2000:2], data[1:2000:2]
    for name, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) * 2 > len(high) and low.count(0) * 20 < len(low):
            return name
    return None


def _decode(path: Path, data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f'{path}: "{encoding}" is not an encoding. Use a name such as "cp1250".') from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path}, line {line}: the text is not valid {encoding}. Save the file as UTF-8.") from None


def _guess(path: Path, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    text = data.decode("cp1252", "replace")
    if "\0" in text:
        return text
    if odd := _NOT_WESTERN.search(text):
        problem = "the text is neither UTF-8 nor plausible as Windows-1252"
        line = text.count("\n", 0, odd.start()) + 1
    elif _UTF8_LETTER.search(data):
        problem = "the file mixes UTF-8 with another encoding"
    else:
        return text
    raise InputError(
        f"{path}, line {line}: {problem}. Save it as UTF-8 (or, for a seed file, set encoding under [seed])."
    )
