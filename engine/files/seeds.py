"""Reading a table's rows from a CSV, TSV, JSON or JSON Lines file.

A sheet's delimiter is a comma, semicolon, tab or |, or is named by a `sep=` line. Up to 20 title rows are skipped, as
are empty rows and columns and a repeated header. An unknown column, a row of the wrong length and a last row of totals
are errors.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from engine.errors import InputError, suggest
from engine.files.cells import SeedColumn, SeedOptions, SeedRow
from engine.files.documents import parse_json
from engine.files.text import read_text
from engine.terminal import warn

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
MAX_SEED_BYTES = 50_000_000
MAX_TITLE_ROWS = 20

_DELIMITERS, _TSV_DELIMITERS = ",;\t|", "\t,;|"  # the earliest wins a tie
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def read_rows(path: Path, columns: Mapping[str, str], options: SeedOptions) -> list[dict[str, Any]]:
    """Rows ready to bind, given each column's declared SQL type. An empty cell is left out of its row."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is not a seed file. Save it as one of {', '.join(SUFFIXES)}.")
    text = read_text(path, limit=MAX_SEED_BYTES, encoding=options.encoding)
    if not text.strip():
        raise InputError(f"{path} is empty. Add rows, or remove the file.")
    is_json = suffix.startswith(".json")
    if is_json:
        delimiter, rows = ",", _json_rows(path, text, _Headings(columns))
    else:
        delimiter, rows = _sheet_rows(path, text, _Headings(columns))
        _refuse_totals(rows, options)
    read = [SeedColumn(name, declared, rows, options, is_json=is_json) for name, declared in columns.items()]
    for column in read:
        elsewhere = set.intersection(*(other.conventions for other in read if other.option == column.option))
        column.finish(elsewhere, points=delimiter == ",")
    for column in read:  # only now, so that a file that is refused gets one message
        for warning in column.warnings.values():
            warn(warning)
    return [row.cells for row in rows]


class _Headings:
    """Matches headings to columns, whatever their case, spacing and punctuation."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        self._columns = columns
        folded = [_fold(name) for name in columns]
        self._folded = {key: name for key, name in zip(folded, columns, strict=True) if key and folded.count(key) == 1}

    def find(self, heading: str) -> str | None:
        return heading if heading in self._columns else self._folded.get(_fold(heading))

    def match(self, headings: list[str], where: str) -> list[str]:
        names: list[str] = []
        for heading in headings:
            name = self.find(heading)
            if name is None:
                advice = suggest(heading[:80].lower(), self._columns)
                raise InputError(f'{where}: the table has no column "{heading[:80]}". {advice}')
            if name in names:
                raise InputError(f'{where}: the column "{name}" is given twice. Keep one.')
            names.append(name)
        return names


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _json_rows(path: Path, text: str, names: _Headings) -> list[SeedRow]:
    if path.suffix.lower() == ".jsonl" and not text.lstrip().startswith("["):
        lines = enumerate(text.split("\n"), 1)
        items = [(f"line {number}", parse_json(line, path, number)) for number, line in lines if line.strip()]
    else:
        document = parse_json(text, path)
        if not isinstance(document, list):
            raise InputError(f'{path} must hold a list of rows: [{{"id": 1}}, {{"id": 2}}].')
        items = [(f"row {number}", item) for number, item in enumerate(document, 1)]
    rows = []
    for place, item in items:
        where = f"{path}, {place}"
        if not isinstance(item, dict):
            raise InputError(f'{where}: a row must be an object, such as {{"id": 1}}.')
        rows.append(SeedRow(where, dict(zip(names.match(list(item), where), item.values(), strict=True))))
    return rows


def _sheet_rows(path: Path, text: str, names: _Headings) -> tuple[str, list[SeedRow]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_SEED_BYTES))
    delimiter, start, header = _find_header(path, text, names)
    named = [index for index, heading in enumerate(header) if heading.strip()]
    columns = names.match([header[index].strip() for index in named], f"{path}, line {start}")
    padded = any(header[index] != header[index].strip() for index in named)
    rows = []
    for line, cells in _csv_rows(path, text, delimiter, start, padded=padded):
        if line == start or not "".join(cells).strip():
            continue
        if cells == header:
            if len(named) == 1:  # one word may well be a value
                warn(f"{path}, line {line} repeats the header, and is left out. If it is data, save the file as JSON.")
            continue
        if len(cells) <= named[-1] or "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{path}, line {line}: the row has {len(cells)} cells, but the header has {len(header)}. "
                f"Give each column one cell, quote any that holds {delimiter!r}, and remove notes and totals."
            )
        if len(named) < len(header) and any(
            cell.strip() and not top.strip() for cell, top in zip(cells, header, strict=False)
        ):
            raise InputError(f"{path}, line {line}: a value is in a column with no heading. Name or remove the column.")
        row = {name: cells[index] for name, index in zip(columns, named, strict=True) if cells[index]}
        rows.append(SeedRow(f"{path}, line {line}", row))
    return delimiter, rows


def _refuse_totals(rows: list[SeedRow], options: SeedOptions) -> None:
    if len(rows) < 2:
        return
    name, label = next(iter(rows[-1].cells.items()))
    if _TOTAL.fullmatch(label.strip()) and name not in options.verbatim:
        raise InputError(
            f'{rows[-1].place}: this looks like a row of totals. Remove it, or if "{label}" is data, '
            f'set verbatim = ["{name}"] under [seed] in backend.toml.'
        )


def _find_header(path: Path, text: str, names: _Headings) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the early row that names the most columns."""
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE)
    delimiters = _TSV_DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    lines = list(islice(io.StringIO(text), MAX_TITLE_ROWS + 1))
    candidates = [
        (delimiter, number, next(csv.reader([line.rstrip("\n")], delimiter=delimiter), []))
        for number, line in enumerate(lines, 1)
        for delimiter in (declared[1] if declared else delimiters)
    ]
    scores = [len({names.find(cell) for cell in cells} - {None}) for _, _, cells in candidates]
    if not max(scores):
        raise InputError(
            f"{path}: none of the first {MAX_TITLE_ROWS + 1} lines names the table's columns. Add a header."
        )
    delimiter, start, header = candidates[scores.index(max(scores))]
    for (_, number, _), score in zip(candidates, scores, strict=True):
        if score > 1 and number < start:
            warn(f"{path}, line {number} looks like a header, but all above line {start} is left out. Keep one header.")
    return delimiter, start, header


def _csv_rows(path: Path, text: str, delimiter: str, start: int, *, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows from line `start` on, each with the line it begins on."""
    lines = islice(io.StringIO(text), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded)
    line = start
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num
    except csv.Error:
        raise InputError(
            f'{path}, line {line}: a quoted cell is not closed properly. Write a quote inside one as "".'
        ) from None
