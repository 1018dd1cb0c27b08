"""The trials that match the page's filters, a page at a time, by task, model and repeat."""

import time
from collections.abc import Iterator

from msgspec import Struct, json

from engine.records.manifest import TaskPin
from engine.records.run import DamagedRecord
from engine.records.trial import Finding
from engine.report.evidence import clip
from engine.view.index import Cell, Entry, Index, Outcome
from engine.view.search import Search

PAGE = 100
SEARCH_SECONDS = 0.25
"""A search then answers with what it has found and where it stopped, so that it holds nothing else up."""


class Filters(Struct, forbid_unknown_fields=True):
    model: str = ""
    task: str = ""  # an id, or else a part of one
    domain: str = ""
    tag: str = ""
    status: str = ""
    ending: str = ""
    field: str = ""
    kind: str = ""
    signature: str = ""
    silent: str = ""
    common: str = ""  # only the tasks on which every model has a graded trial
    text: str = ""
    after_task: str = ""  # with the next two, the last trial that an earlier page looked at
    after_model: str = ""
    after_repeat: int = -1

    def admits_task(self, pin: TaskPin) -> bool:
        return self.domain in ("", pin.domain) and self.tag in ("", *pin.tags)

    def admits(self, outcome: Outcome) -> bool:
        return (
            self.status in ("", outcome.status)
            and self.ending in ("", outcome.ending)
            and self.signature in ("", outcome.signature)
            and (not self.field or self.field in outcome.fields)
            and (not self.kind or self.kind in outcome.kinds)
            and (not self.silent or bool(outcome.silent))
        )


class ListedTrial(Struct):
    model: str
    task: str
    repeat: int
    status: str
    silent: bool | None
    ending: str
    summary: str  # the text that a search found, or else its first finding or its error


class Listing(Struct):
    trials: list[ListedTrial]
    total: int  # that match the filters, apart from the text
    left: int  # of those, how many come after this page
    next: dict[str, str | int]  # what to add to the filters for the next page


class _Findings(Struct):
    """Of a full record, whose effects can take far longer to decode."""

    findings: list[Finding]


def list_trials(index: Index, filters: Filters) -> Listing:
    cells = list(_matching_cells(index, filters))
    after = filters.after_task, filters.after_model, filters.after_repeat
    remaining = [(cell, entries) for cell in cells if (entries := _entries_after(cell, after))]
    listing = Listing([], sum(len(cell.entries) for cell in cells), sum(len(each) for _, each in remaining), {})
    search = Search(filters.text) if filters.text.strip() else None
    deadline = time.monotonic() + SEARCH_SECONDS
    for cell, entries in remaining:
        for entry in entries:
            summary = search.excerpt(cell.index, entry) if search else _summary(cell, entry)
            if summary is not None:
                outcome = entry.outcome
                listing.trials.append(
                    ListedTrial(
                        cell.name, cell.task, entry.repeat, outcome.status, outcome.silent, outcome.ending, summary
                    )
                )
            listing.left -= 1
            if len(listing.trials) == PAGE or (search and time.monotonic() > deadline):
                listing.next = {"after_task": cell.task, "after_model": cell.name, "after_repeat": entry.repeat}
                return listing
    return listing


def _matching_cells(index: Index, filters: Filters) -> Iterator[Cell]:
    if filters.model:
        index.check_model(filters.model)
    for task in _matching_tasks(index, filters):
        for cell in [index.cell(filters.model, task)] if filters.model else index.cells(task):
            if cell.entries and filters.admits_task(cell.index.run.manifest.tasks[task]):
                cell.entries = [entry for entry in cell.entries if filters.admits(entry.outcome)]
                yield cell


def _matching_tasks(index: Index, filters: Filters) -> list[str]:
    every = {task for run in index.runs for task in run.active_tasks}
    tasks = (
        [filters.task] if filters.task in every else [each for each in every if filters.task.lower() in each.lower()]
    )
    return sorted(task for task in tasks if not filters.common or _is_common(index, task))


def _is_common(index: Index, task: str) -> bool:
    return all(any(entry.outcome.status != "error" for entry in cell.entries) for cell in index.cells(task))


def _entries_after(cell: Cell, after: tuple[str, str, int]) -> list[Entry]:
    if (cell.task, cell.name) > after[:2]:
        return cell.entries
    return [entry for entry in cell.entries if (cell.task, cell.name, entry.repeat) > after]


def _summary(cell: Cell, entry: Entry) -> str:
    if entry.outcome.status == "pass":
        return ""
    trial = cell.index.trial(entry)
    try:
        findings = json.decode(cell.index.run.stored_line(trial), type=_Findings).findings
    except DamagedRecord:
        return "Its full record is damaged."
    if not findings:
        return clip(trial.error)
    more = f" (and {len(findings) - 1:,} more)" if len(findings) > 1 else ""
    return clip(f"{findings[0].kind} {findings[0].place} {findings[0].text}") + more
