"""Showing how a run is going, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import anyio

from engine.files.terminal import printable
from engine.records.manifest import ModelPin
from engine.scheduler.coordinator import Coordinator
from engine.scheduler.lane import Lane

_HEADINGS = ("model", "done", "passing", "errors", "in flight", "spend", "time left")
_LIVE_SECONDS = 0.25
_PLAIN_SECONDS = 10.0

Rows = list[tuple[str, ...]]


def say(line: str) -> None:
    try:
        print(printable(line), file=sys.stderr, flush=True)
    except OSError:  # a closed pipe or a full log is no reason to drop paid work
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 100 else f"{minutes} min" if minutes < 100 else f"{seconds / 3600:.1f} h"


async def show_progress(coordinator: Coordinator, pins: Mapping[str, ModelPin]) -> None:
    """A live table on a terminal, and plain lines elsewhere. Runs until cancelled."""
    start, live = time.monotonic(), sys.stderr.isatty()
    with _table() if live else _lines() as draw:
        while True:
            await anyio.sleep(_LIVE_SECONDS if live else _PLAIN_SECONDS)
            elapsed = time.monotonic() - start
            rows = [_row(lane, pins[name], elapsed) for name, lane in coordinator.admission.lanes.items()]
            draw(rows, f"{duration(elapsed)}: {coordinator.queued:,} calls waiting, {coordinator.retries:,} retried")


def _row(lane: Lane, pin: ModelPin, elapsed: float) -> tuple[str, ...]:
    done, left = lane.graded + lane.errors, lane.waiting + lane.in_flight
    time_left = duration(left * elapsed / lane.finished_now) if lane.finished_now else "?"
    return (
        printable(lane.model) + " (simulated)" * pin.simulated,
        f"{done:,}/{done + left:,}",
        f"{lane.passed / lane.graded:.0%}" if lane.graded else "-",
        f"{lane.errors:,}",
        f"{lane.in_flight:,}",
        f"${lane.usd:,.2f}" if pin.price or lane.usd else "unknown",
        "stopped" if lane.stopped else time_left if left else "-",
    )


@contextmanager
def _lines() -> Iterator[Callable[[Rows, str], None]]:
    def draw(rows: Rows, caption: str) -> None:
        say(caption)
        for name, *cells in rows:
            say(f"  {name}: " + ", ".join(f"{title} {cell}" for title, cell in zip(_HEADINGS[1:], cells, strict=True)))

    yield draw


@contextmanager
def _table() -> Iterator[Callable[[Rows, str], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.table import Column, Table
    from rich.text import Text

    def draw(rows: Rows, caption: str) -> None:
        names = Column(_HEADINGS[0], overflow="fold")  # entries often differ only in how their names end
        figures = [Column(title, justify="right", no_wrap=True) for title in _HEADINGS[1:]]
        table = Table(names, *figures, caption=caption, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        live.update(table, refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield draw
