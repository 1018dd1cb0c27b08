"""The report as GitHub-flavoured Markdown, for a pull request."""

import re

from engine.metrics.figures import Report
from engine.report import tables
from engine.terminal import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])")
_LINK = re.compile(r"((?<!pass)@|:(?=//)|(?<=www)\.)", re.IGNORECASE)


def render_markdown(report: Report) -> str:
    parts = ["## statecheck report", *(f"> {_text(note)}" for note in report.notes)]
    for table in tables.overview(report):
        parts += [f"### {_text(table.title)}", _table(table), *map(_text, table.caption.splitlines())]
    if leads := tables.leads(report):
        parts += ["### Where to look", "\n".join(f"- {_text(lead)}" for lead in leads)]
    return "\n\n".join(parts) + "\n"


def _table(table: tables.TextTable) -> str:
    head, *body = ([_text(cell) for cell in row] for row in (table.columns, *table.rows))
    rule = ["---", *["--:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def _text(text: str) -> str:
    """One line that renders as itself. A zero-width space keeps GitHub from making a mention or a link of it."""
    line = " ".join(printable(text).split())
    return _LINK.sub(r"\1&#8203;", _MARKUP.sub(r"\\\g<0>", line))
