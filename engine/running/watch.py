"""Noticing that a model's trials keep ending in errors, before they burn through the campaign.

The cheapest tasks are tried first. A model is stopped if its first three trials are errors, or if 25 in a row are,
across five tasks or more. It is also stopped if a backend can't be opened five times in a row, as when a PostgreSQL
server has gone down. Other models go on.
"""

from collections import Counter, deque
from collections.abc import Iterable

from engine.running.jobs import JobResult

PILOT_TASKS = 3
_PILOT_ERRORS = 3
_ERRORS_IN_A_ROW = 25
_ACROSS_TASKS = 5
_FAILED_OPENINGS = 5


class ErrorWatch:
    """Until one trial has been graded, a model runs one at a time, on the `pilots` first."""

    def __init__(self, pilots: Iterable[str] = ()) -> None:
        self.pilots = deque(pilots)
        self._in_a_row = 0
        self._tasks: set[str] = set()
        self._failed_openings: Counter[str] = Counter()  # in a row, by backend

    def count(self, task: str, result: JobResult) -> None:
        if result.no_sandbox:
            self._failed_openings[result.backend] += 1
        elif result.status != "error":
            self._failed_openings[result.backend] = 0
        if result.status == "error":
            self.pilots.rotate(-1)
            self._in_a_row += 1
            self._tasks.add(task)
        else:
            self.pilots.clear()
            self._in_a_row = 0
            self._tasks.clear()

    def reason_to_stop(self, latest: JobResult) -> str:
        if (failures := self._failed_openings[latest.backend]) >= _FAILED_OPENINGS:
            return f'the backend "{latest.backend}" could not be opened {failures} times in a row: {latest.reason}'
        never_worked = self.pilots and self._in_a_row >= _PILOT_ERRORS
        broke = self._in_a_row >= _ERRORS_IN_A_ROW and len(self._tasks) >= _ACROSS_TASKS
        return f"{self._in_a_row} trials in a row ended in an error: {latest.reason}" if never_worked or broke else ""
