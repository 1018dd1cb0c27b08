"""Giving a seed file's cells the values that their column's type calls for.

A cell such as 1,234 or 01/02/2024 has a reading under each of two conventions. The column's other cells rule
conventions out, then the file's other columns do, and what is still open is refused. Text that is stored otherwise than
it was written gets a warning, and so does a number that is rounded or guessed.

Before refusing, a comma-separated or JSON file is taken to have decimal points, an INTEGER column takes the reading
that is whole, and a dotted date has the day first.

NULL and \\N are null, except in a sheet's TEXT column, where they are an error. So are values that a spreadsheet has
lost, such as #N/A, two-digit years and serial numbers for dates. ISO dates and Unix times are stored as written. Month
names are English.

A sheet's TEXT column has its dates rewritten as ISO dates if its name has the word "date" or ends in _on or _at, or if
all its cells are dates and are spelled as only dates are. Format 1 runs rewrote more text than that. If a resume says
that such a backend changed, write those cells as they were stored, such as 2024-03-25.
"""

import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any, Literal, NoReturn

from msgspec import Struct

from engine.errors import InputError
from engine.files.dates import date_readings, has_two_digit_year, is_iso, is_spelled_as_date
from engine.files.numbers import number_readings, split_currency

_KINDS = (
    ("BOOL", "boolean"),
    ("DATETIME|TIMESTAMP", "datetime"),
    ("DATE", "date"),
    (r"(?<!PO)INT(EGER|\d|\b)", "integer"),
    ("REAL|FLOA|DOUB|(?<!E)NUM|DEC|MONEY", "real"),
    ("BLOB", "blob"),
    ("^(ANY)?$", "any"),
)
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "vero", "waar"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar"), 0),
}
_CONVENTIONS = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
_NULLS = ("NULL", "\\N")
_SHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!)|#{5,}")
_ROUNDED = re.compile(r"\d[.,]\d+E\+[1-9]\d")  # how a spreadsheet shows a long number, such as a card's
_GUARDED = re.compile(r"""="([^"]*)"|'(\d+)""")  # how people stop a spreadsheet from dropping leading zeros
_DATE_NAME = re.compile(r"(^|_)date($|_)|_(on|at)$", re.IGNORECASE)
_SERIAL_DATE = re.compile(r"[34]\d{4}([.,]\d+)?")  # days since 1900, as a spreadsheet counts them
_VERSION = re.compile(r"\d{4}\.\d+\.\d+")
_SURROGATE = re.compile("[\ud800-\udfff]")


class SeedOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """The [seed] table of backend.toml: what a file can't show by itself."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    verbatim: tuple[str, ...] = ()  # columns whose text is stored just as it is written


class SeedRow(Struct, gc=False):
    place: str  # the file and line
    cells: dict[str, Any]


class SeedColumn:
    """One column's cells, which are rewritten in their rows. Those that depend on a convention wait for `finish`."""

    def __init__(self, name: str, declared: str, rows: list[SeedRow], options: SeedOptions, *, is_json: bool) -> None:
        self._name = name
        self._label = f'column "{name}"'
        self._options = options
        self._is_json = is_json
        self._kind = next((kind for pattern, kind in _KINDS if re.search(pattern, declared.upper())), "text")
        self._or_verbatim = f'or keep it as written with verbatim = ["{name}"] under [seed] in backend.toml.'
        self._currency = ""
        self._undecided: list[tuple[SeedRow, dict[str, Any]]] = []  # each with its reading under each convention
        self.warnings: dict[str, str] = {}  # the first of each sort, by its advice
        self.option = "decimal" if self._kind in ("integer", "real") else "date_order"
        chosen = getattr(options, self.option)
        self.conventions = {chosen} if chosen else set(_CONVENTIONS[self.option])

        unread = [row for row in rows if name in row.cells and self._prepare(row)]
        if self._kind == "text":
            unread = self._dates_among(unread)
        self._holds_flags = self._kind == "integer" and _are_flags({row.cells[name].lower() for row in unread})
        for row in unread:
            self._read(row, row.cells[name])

    def finish(self, elsewhere: set[str], *, points: bool) -> None:
        """`elsewhere` are the conventions that fit the whole file; `points` says its format implies decimal points."""
        conventions = sorted(self.conventions & elsewhere or self.conventions)
        for row, readings in self._undecided:
            values = {readings[convention] for convention in conventions}
            if len(values) > 1 and self.option == "decimal":
                values = self._likely(row, readings, points=points)
            if len(values) > 1:
                meanings = " or ".join(str(readings[convention]) for convention in conventions)
                choices = " or ".join(f'"{convention}"' for convention in conventions)
                self._refuse(row, f"could be {meanings}. Set {self.option} = {choices}, {self._or_verbatim}")
            value = values.pop()
            if self._kind == "text":
                self._store(row, value, "Declare the column as DATE or DATETIME")
            else:
                row.cells[self._name] = self._number(row, value) if isinstance(value, Decimal) else value

    def _prepare(self, row: SeedRow) -> bool:
        """Deal with what needs no parsing, and say whether text remains to be read."""
        value = row.cells[self._name]
        if not isinstance(value, str):
            row.cells[self._name] = self._from_json(row, value)
        if isinstance(stored := row.cells[self._name], str) and _SURROGATE.search(stored):
            raise InputError(f"{row.place}, {self._label}: the text has half of a surrogate pair. Remove it.")
        is_text = self._kind in ("text", "any")
        if not isinstance(value, str) or self._name in self._options.verbatim or (self._is_json and is_text):
            return False
        # Nobody sees these in a sheet, and each would stop the value from matching the same one in another table.
        text = unicodedata.normalize("NFC", value).replace("\xa0", " ").strip(" \t\u200b")
        if not text.strip():
            if is_text:
                self._warn(row, "is read as an empty cell.", f"Empty it, {self._or_verbatim}")
            del row.cells[self._name]
            return False
        if not is_text and text.upper() in _NULLS:
            row.cells[self._name] = None
            return False
        if self._kind == "text" and text in _NULLS:
            self._refuse(row, f"could be text or no value. Empty the cell, {self._or_verbatim}")
        if _SHEET_ERROR.fullmatch(text) or (self._kind != "real" and _ROUNDED.fullmatch(text)):
            self._refuse(row, f"looks like a value that a spreadsheet lost. Restore it, {self._or_verbatim}")
        if guarded := _GUARDED.fullmatch(text):
            text = "".join(guarded.groups(""))
        if is_text:
            self._store(row, text, "Write it that way")
        else:
            row.cells[self._name] = text
        return True

    def _from_json(self, row: SeedRow, value: Any) -> Any:
        if value is None:
            return None
        if self._kind == "text" and isinstance(value, float):
            self._warn(row, "is a JSON number, which does not keep its spelling.", "Put it in quotes.")
        if self._kind == "text" or (self._kind == "any" and isinstance(value, dict | list)):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if isinstance(value, dict | list) or (self._kind == "boolean" and value not in (0, 1)):
            self._refuse(row, f"does not fit a column of type {self._kind}.")
        if isinstance(value, bool) and self._kind not in ("boolean", "integer", "any"):
            self._warn(row, f"is stored as {int(value)}.", "Write a value of the column's type.")
        if self._kind == "integer" and isinstance(value, float) and abs(value) >= 2**53:
            self._refuse(row, "may have lost digits. Write it in full, with no point or exponent.")
        return self._number(row, Decimal(value)) if isinstance(value, int) or self._kind == "integer" else value

    def _dates_among(self, rows: list[SeedRow]) -> list[SeedRow]:
        """The rows to read as dates. SQLite has no date type, so most schemas keep dates in TEXT."""
        named = _DATE_NAME.search(self._name)
        dates, doubtful, any_date = [], [], False
        for row in rows:
            text = row.cells[self._name]
            is_date = date_readings(text) or has_two_digit_year(text) or (named and _SERIAL_DATE.fullmatch(text))
            if is_date:
                any_date = True
            elif not named:
                return []
            if is_iso(text) or not re.search(r"\d", text):  # "never" stays a word
                continue
            if is_date and not _VERSION.fullmatch(text):
                dates.append(row)
            else:
                doubtful.append(row)
        if not named and not any(is_spelled_as_date(row.cells[self._name]) for row in dates):
            dates, doubtful = [], dates + doubtful
        if any_date and doubtful:
            advice = f"If it is one, write it as YYYY-MM-DD, {self._or_verbatim}"
            self._warn(doubtful[0], "is not read as a date.", advice)
        return dates

    def _read(self, row: SeedRow, text: str) -> None:
        match self._kind:
            case "boolean" if text.lower() in _BOOLEANS:
                row.cells[self._name] = _BOOLEANS[text.lower()]
            case "boolean":
                self._refuse(row, "is not true or false. Write true, false, 1 or 0.")
            case "integer" | "real" if re.fullmatch(r"-?[0-9]{1,18}", text):
                row.cells[self._name] = int(text)
            case "integer" if self._holds_flags or text.lower() in ("true", "false"):
                self._store(row, _BOOLEANS[text.lower()], "Declare the column as BOOLEAN")
            case "integer" if text.lower() in _BOOLEANS:
                self._refuse(row, "is not a number. Write 1 or 0, or declare the column as BOOLEAN.")
            case "integer" | "real":
                readings = number_readings(self._without_currency(row, text) if self._kind == "real" else text)
                self._narrow(row, readings, "is not a number. Leave out units, and leave a missing value empty.")
            case "date" | "datetime" if re.fullmatch(r"[1-9][0-9]{8,12}", text):  # Unix time
                row.cells[self._name] = int(text)
            case "date" | "datetime" | "text":
                self._read_date(row, text)
            case "blob":
                found = re.fullmatch(r"(?:\\x|0x|x')?([0-9a-f]*)'?", text, re.IGNORECASE)
                if not found or len(found[1]) % 2:
                    self._refuse(row, f"is not hexadecimal. Write bytes as x'00ff', {self._or_verbatim}")
                row.cells[self._name] = bytes.fromhex(found[1])
            case "any" if text.upper() in _NULLS:
                self._store(row, None, "Declare the column's type")
            case "any" if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", text):
                self._store(row, json.loads(text), "Declare the column's type")

    def _without_currency(self, row: SeedRow, text: str) -> str:
        currency, amount = split_currency(text)
        if currency and self._currency and currency != self._currency:
            self._refuse(row, f"is not in {self._currency}, as a row above is. Give the currency a column of its own.")
        self._currency = self._currency or currency
        return amount

    def _read_date(self, row: SeedRow, text: str) -> None:
        readings = date_readings(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text), self._options.date_order)
        if self._kind == "date":
            readings = {order: re.sub(r"[T ]00:00(:00)?$", "", value) for order, value in readings.items()}
        problem = "has a two-digit year" if has_two_digit_year(text) else "is not a date"
        self._narrow(row, readings, f"{problem}. Write it as YYYY-MM-DD, {self._or_verbatim}")

    def _narrow(self, row: SeedRow, readings: dict[str, Any], problem: str) -> None:
        """Rule out the conventions under which the cell has no reading. `problem` is for a cell that has none."""
        if not readings:
            self._refuse(row, problem)
        if not self.conventions & readings.keys():
            source = "[seed] in backend.toml sets" if getattr(self._options, self.option) else "the rows above have"
            self._refuse(row, f'does not fit {self.option} = "{min(self.conventions)}", which {source}.')
        self.conventions &= readings.keys()
        self._undecided.append((row, readings))

    def _likely(self, row: SeedRow, readings: dict[str, Decimal], *, points: bool) -> set[Decimal]:
        """The readings that remain once the file's format and the column's type are taken into account."""
        text = row.cells[self._name]
        if self._kind == "real" and ("," in text or not points):
            return set(readings.values())
        whole = {value for value in readings.values() if value == int(value)}
        if not points:
            return whole
        # People seldom write three decimals in a count or a price, so the point may be there to group thousands.
        if "," not in text and (self._kind == "integer" or split_currency(text)[0]):
            advice = 'Set decimal = "." or "," under [seed] in backend.toml.'
            self._warn(row, f"is read as {readings['.'].normalize():f}, but could be {readings[',']}.", advice)
        return {readings["."]}

    def _number(self, row: SeedRow, value: Decimal) -> int | float:
        if value == int(value) and -(2**63) <= value < 2**63:
            return int(value)
        if self._kind != "real" or not math.isfinite(value):
            self._refuse(row, "is too large for SQLite." if value == int(value) else "is not a whole number.")
        if Decimal(repr(float(value))) != value:
            self._warn(row, f"is rounded to {float(value)}.", "Round it, or declare the column as TEXT.")
        return float(value)

    def _store(self, row: SeedRow, value: Any, fix: str) -> None:
        """Put a value in place of a cell's text, with a warning if it does not read the same."""
        if str(value) != row.cells[self._name]:
            self._warn(row, f"is stored as {_show(value)}.", f"{fix}, {self._or_verbatim}")
        row.cells[self._name] = value

    def _warn(self, row: SeedRow, change: str, advice: str) -> None:
        if advice not in self.warnings:
            self.warnings[advice] = f"{row.place}, {self._label}: {_show(row.cells[self._name])} {change} {advice}"

    def _refuse(self, row: SeedRow, problem: str) -> NoReturn:
        raise InputError(f'{row.place}, {self._label}: "{str(row.cells[self._name])[:60]}" {problem}')


def _are_flags(texts: set[str]) -> bool:
    """Whether these are all words for yes and no. One letter, such as n, could as well mean "none" or "not known"."""
    if len(texts) == 1 and len(min(texts)) == 1:
        return False
    return texts <= _BOOLEANS.keys() - {"0", "1"}


def _show(value: Any) -> str:
    """With escapes, since the change may be to a character that nobody can see."""
    return json.dumps(value[:60] if isinstance(value, str) else value)
