"""Showing how a run is going, on standard error."""

import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import anyio

from engine.config.campaign import Selection
from engine.errors import some
from engine.records.manifest import Manifest
from engine.running.bottleneck import bottleneck
from engine.running.trials import TrialBacklog
from engine.running.workers.coordinator import Coordinator
from engine.terminal import duration, printable, say

_HEADINGS = ("model", "done", "passing", "errors", "in flight", "spend", "time left")
_LIVE_SECONDS = 0.25
_PLAIN_SECONDS = 10.0
_LOOKS = 20  # at what holds each model back, of which the commonest answer is shown

Rows = list[tuple[str, ...]]


async def show_progress(
    selection: Selection, coordinator: Coordinator, backlogs: Sequence[TrialBacklog], manifest: Manifest
) -> None:
    """A live table on a terminal, and plain lines elsewhere. Runs until cancelled."""
    spent = coordinator.queue.budget.by_model
    start, live = time.monotonic(), sys.stderr.isatty()
    recent: dict[str, deque[str]] = {backlog.model: deque(maxlen=_LOOKS) for backlog in backlogs}
    trial_seconds: dict[str, float] = defaultdict(float)  # of each model's trials together
    pause = _LIVE_SECONDS if live else _PLAIN_SECONDS / _LOOKS
    with _table() if live else _lines() as draw:
        while True:
            for _ in range(1 if live else _LOOKS):
                await anyio.sleep(pause)
                now = coordinator.queue, coordinator.loads, coordinator.cpu
                for backlog in backlogs:
                    recent[backlog.model].append(bottleneck(selection, backlog, *now))
                    trial_seconds[backlog.model] += backlog.in_flight * pause
            elapsed = time.monotonic() - start
            rows = [
                (*_row(each, manifest, spent[each.model]), _time_left(each, elapsed, trial_seconds[each.model]))
                for each in backlogs
            ]
            loads = [load for _, load in coordinator.loads]
            queued, retries = sum(load.queued for load in loads), sum(load.retries for load in loads)
            caption = f"{duration(elapsed)}: {queued:,} calls waiting, {retries:,} retried"
            draw(rows, "\n".join([caption, *([] if coordinator.interrupted else _held_back(recent))]))


def _held_back(recent: Mapping[str, Collection[str]]) -> list[str]:
    """A line for each bottleneck, which names the models that it holds back."""
    models = defaultdict(list)
    for model, answers in recent.items():
        if cause := Counter(answers).most_common(1)[0][0]:
            models[cause].append(model)
    return [printable(f"{some(names)}: held back by {cause}") for cause, names in models.items()]


def _row(backlog: TrialBacklog, manifest: Manifest, usd: float) -> tuple[str, ...]:
    pin = manifest.models[backlog.model]
    done, left = backlog.statuses.total(), backlog.waiting + backlog.in_flight
    return (
        printable(f"{backlog.model} (simulated)" if pin.simulated else backlog.model),
        f"{done:,}/{done + left:,}",
        _passing(backlog, manifest),
        f"{backlog.statuses['error']:,}",
        f"{backlog.in_flight:,}",
        f"${usd:,.2f}" if pin.price or usd else "unknown",
    )


def _time_left(backlog: TrialBacklog, elapsed: float, trial_seconds: float) -> str:
    left = backlog.waiting + backlog.in_flight
    if backlog.stopped or not left:
        return "stopped" if backlog.stopped else "-"
    if not backlog.finished_now:
        return "?"
    at_this_rate = left * elapsed / backlog.finished_now
    if not (backlog.adaptive or backlog.stop_at_first_failure):
        return duration(at_this_rate)
    # Failures will cut repeats, but a task that keeps passing runs them one after another.
    in_sequence = max(repeats.bit_count() for repeats in backlog.left.values()) + 1
    return "< " + duration(max(at_this_rate, in_sequence * trial_seconds / backlog.finished_now))


def _passing(backlog: TrialBacklog, manifest: Manifest) -> str:
    """Where a failure ends a task's repeats, the trials that ran hold too many passes. So it follows the report."""
    statuses = backlog.first_statuses if manifest.may_lack_repeats else backlog.statuses
    graded = statuses["pass"] + statuses["fail"]
    if manifest.stop_at_first_failure or not graded:
        return "-"
    return f"{'~' if manifest.may_lack_repeats else ''}{statuses['pass'] / graded:.0%}"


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
        table = Table(names, *figures, caption=Text(caption), caption_justify="left", box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        live.update(table, refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield draw
