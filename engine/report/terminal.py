"""The report for a terminal: it fits 80 columns, and is plain text anywhere else."""

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from engine.metrics.figures import Report
from engine.output import print_output, standard_output
from engine.report import tables
from engine.terminal import printable

_RULED_HEAD = rich.box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def print_report(report: Report) -> None:
    for index, table in enumerate(tables.overview(report)):
        if index:
            print_output()
        print_table(table)
    print_lines(tables.leads(report))
    print_lines([f"Note: {note}" for note in report.notes], "yellow")


def print_table(table: tables.TextTable) -> None:
    drawn = rich.table.Table(box=_RULED_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), border_style="dim")
    drawn.add_column(_text(table.columns[0]), overflow="fold")
    for column in table.columns[1:]:
        drawn.add_column(_text(column), justify="right", no_wrap=True)
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    _print(_text(table.title, "bold"), drawn, *(_text(line, "dim") for line in table.caption.splitlines()))


def print_lines(lines: list[str], style: str = "") -> None:
    """A paragraph each, after a blank line."""
    if lines:
        _print(Text(), *(_text(line, style) for line in lines))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _print(*parts: Text | rich.table.Table) -> None:
    console = Console(file=standard_output())
    with console.capture() as drawn:
        for part in parts:
            console.print(part)
    # Rich would exit with status 1 on a closed pipe, and fail on a name that the terminal's encoding lacks.
    for line in drawn.get().splitlines():
        print_output(line.rstrip().encode(console.encoding, "replace").decode(console.encoding))
