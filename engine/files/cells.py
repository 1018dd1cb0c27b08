"""Giving a seed file's cells the values that their column's type calls for.

A cell such as 1,234 or 01/02/2024 has a reading under each of two conventions. The column's other cells rule
conventions out, then the file's other columns do, and what is still open is refused.
"""

import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any, Literal, NoReturn

from msgspec import Struct

from engine.errors import InputError
from engine.files.dates import SHORT_YEAR, date_readings
from engine.files.numbers import number_readings

_KINDS = (
    ("BOOL", "boolean"),
    ("DATETIME|TIMESTAMP", "datetime"),
    ("DATE", "date"),
    (r"INT(EGER|\d|\b)", "integer"),
    ("REAL|FLOA|DOUB|NUM|DEC|MONEY", "real"),
    ("BLOB", "blob"),
    ("^(ANY)?$", "any"),
)
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "vero", "waar"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar"), 0),
}
_NULLS = ("NULL", "\\N")
_SHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!)|#{5,}")
_ROUNDED = re.compile(r"\d[.,]\d+E\+[1-9]\d")  # how a spreadsheet shows a long number, such as a card's
_GUARDED = re.compile(r"""="([^"]*)"|'(\d+)""")  # how people stop a spreadsheet from dropping leading zeros
_DATE_NAME = re.compile(r"(^|_)date($|_)|_(on|at)$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class SeedOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """The [seed] table of backend.toml: what a file can't show by itself."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    verbatim: tuple[str, ...] = ()  # columns whose text is stored just as it is written


class Entry(Struct, gc=False):
    """A row of a seed file."""

    place: str  # the file and line
    row: dict[str, Any]


class Column:
    """One column's cells, which `settle` rewrites in their rows. `typed` says that they come from JSON."""

    def __init__(self, name: str, declared: str, entries: list[Entry], options: SeedOptions, *, typed: bool) -> None:
        self._name = name
        self._options = options
        self._typed = typed
        self._kind = next((kind for pattern, kind in _KINDS if re.search(pattern, declared.upper())), "text")
        self._open: list[tuple[Entry, dict[str, Any]]] = []  # cells whose value may depend on a convention
        texts = [entry for entry in entries if name in entry.row and self._prepare(entry)]
        if self._kind == "text" and self._holds_dates(texts):
            self._kind = "text date"
        numeric = self._kind in ("integer", "real")
        chosen = options.decimal if numeric else options.date_order
        self.option = "decimal" if numeric else "date_order"
        self.conventions: set[str] = {chosen} if chosen else {".", ","} if numeric else {"dmy", "mdy"}
        for entry in texts:
            self._read(entry, entry.row[name])

    def settle(self, elsewhere: set[str], *, points: bool) -> None:
        """`elsewhere` are the conventions that fit the whole file; `points` says its format implies decimal points."""
        conventions = sorted(self.conventions & elsewhere or self.conventions)
        for entry, readings in self._open:
            values = {readings[convention] for convention in conventions}
            if len(values) > 1 and self.option == "decimal":
                values = self._likely(entry.row[self._name], readings, points=points)
            if len(values) > 1:
                meanings = " or ".join(str(readings[convention]) for convention in conventions)
                choices = " or ".join(f'"{convention}"' for convention in conventions)
                self._refuse(entry, f"could be {meanings}. Set {self.option} = {choices} under [seed] in backend.toml.")
            value = values.pop()
            entry.row[self._name] = self._number(entry, value) if isinstance(value, Decimal) else value

    def _prepare(self, entry: Entry) -> bool:
        """Deal with what needs no parsing, and say whether text remains to be read."""
        value = entry.row[self._name]
        if not isinstance(value, str):
            entry.row[self._name] = self._from_json(entry, value)
        if isinstance(stored := entry.row[self._name], str) and _SURROGATE.search(stored):
            raise InputError(f'{entry.place}, column "{self._name}": the text has half of a surrogate pair. Remove it.')
        if not isinstance(value, str) or self._name in self._options.verbatim:
            return False
        if self._typed and self._kind in ("text", "any"):
            return bool(value)
        # Nobody sees these in a sheet, and each would stop the value from matching its twin in another table.
        text = unicodedata.normalize("NFC", value).replace("\xa0", " ").strip(" \t\u200b")
        if not text.strip():
            del entry.row[self._name]
            return False
        if self._kind != "text" and text.upper() in _NULLS:
            entry.row[self._name] = None
            return False
        if text in _NULLS:
            self._refuse(entry, f"could be text or no value. Empty the cell, {self._or_verbatim}")
        if _SHEET_ERROR.fullmatch(text) or (self._kind != "real" and _ROUNDED.fullmatch(text)):
            self._refuse(entry, f"looks like a value that a spreadsheet lost. Restore it, {self._or_verbatim}")
        guarded = _GUARDED.fullmatch(text)
        entry.row[self._name] = "".join(guarded.groups("")) if guarded else text
        return True

    def _from_json(self, entry: Entry, value: Any) -> Any:
        if value is None:
            return None
        if self._kind == "text" or (self._kind == "any" and isinstance(value, dict | list)):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if isinstance(value, dict | list) or (self._kind == "boolean" and value not in (0, 1)):
            self._refuse(entry, f"does not fit a column of type {self._kind}.")
        return self._number(entry, Decimal(value)) if isinstance(value, int) or self._kind == "integer" else value

    def _holds_dates(self, entries: list[Entry]) -> bool:
        """SQLite has no date type, so most schemas keep dates in TEXT."""
        texts = [entry.row[self._name] for entry in entries]
        named = _DATE_NAME.search(self._name)
        if named and any(date_readings(text) for text in texts):
            entries[:] = [entry for entry in entries if re.search(r"\d", entry.row[self._name])]  # "never" stays a word
            return True
        return all(
            date_readings(text) or SHORT_YEAR.fullmatch(text) or (named and re.fullmatch(r"[34]\d{4}([.,]\d+)?", text))
            for text in texts
        )

    def _read(self, entry: Entry, text: str) -> None:
        match self._kind:
            case "boolean" | "integer" if text.lower() in _BOOLEANS:
                entry.row[self._name] = _BOOLEANS[text.lower()]
            case "boolean":
                self._refuse(entry, "is not true or false. Write true, false, 1 or 0.")
            case "integer" | "real" if re.fullmatch(r"-?[0-9]{1,18}", text):
                entry.row[self._name] = int(text)
            case "integer" | "real":
                readings = number_readings(text, currency=self._kind == "real")
                self._narrow(entry, readings, "is not a number. Leave out units, and leave a missing value empty.")
            case "date" | "datetime" if re.fullmatch(r"[0-9]{9,13}", text):  # Unix time
                entry.row[self._name] = int(text)
            case "date" | "datetime" | "text date":
                self._read_date(entry, text)
            case "blob":
                found = re.fullmatch(r"(?:\\x|0x|x')?([0-9a-f]*)'?", text, re.IGNORECASE)
                if not found or len(found[1]) % 2:
                    self._refuse(entry, f"is not hexadecimal. Write bytes as x'00ff', {self._or_verbatim}")
                entry.row[self._name] = bytes.fromhex(found[1])
            case "any" if not self._typed and re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", text):
                entry.row[self._name] = json.loads(text)

    def _read_date(self, entry: Entry, text: str) -> None:
        readings = date_readings(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text), self._options.date_order)
        if self._kind == "date":
            readings = {order: re.sub(r"[T ]00:00(:00)?$", "", value) for order, value in readings.items()}
        problem = "has a two-digit year" if SHORT_YEAR.fullmatch(text) else "is not a date"
        self._narrow(entry, readings, f"{problem}. Write it as YYYY-MM-DD, {self._or_verbatim}")

    def _narrow(self, entry: Entry, readings: dict[str, Any], problem: str) -> None:
        if not readings:
            self._refuse(entry, problem)
        if not self.conventions & readings.keys():
            source = "[seed] in backend.toml sets" if getattr(self._options, self.option) else "the rows above have"
            self._refuse(entry, f'does not fit {self.option} = "{min(self.conventions)}", which {source}.')
        self.conventions &= readings.keys()
        self._open.append((entry, readings))

    def _likely(self, text: str, readings: dict[str, Decimal], *, points: bool) -> set[Decimal]:
        if points and ("," not in text or self._kind == "integer"):
            return {readings["."]}
        whole = {value for value in readings.values() if value == int(value)}
        return whole if self._kind == "integer" else set(readings.values())

    def _number(self, entry: Entry, value: Decimal) -> int | float:
        if value == int(value) and -(2**63) <= value < 2**63:
            return int(value)
        if self._kind != "real" or not math.isfinite(value):
            self._refuse(entry, "is too large for SQLite." if value == int(value) else "is not a whole number.")
        return float(value)

    @property
    def _or_verbatim(self) -> str:
        return f'or keep it as written with verbatim = ["{self._name}"] under [seed] in backend.toml.'

    def _refuse(self, entry: Entry, problem: str) -> NoReturn:
        raise InputError(f'{entry.place}, column "{self._name}": "{str(entry.row[self._name])[:60]}" {problem}')
