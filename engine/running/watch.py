"""Noticing that a model's trials keep ending in errors, before they burn through the campaign."""

from collections import deque
from collections.abc import Iterable

from engine.running.jobs import JobResult

PILOT_TASKS = 3
_PILOT_ERRORS = 3
_ERRORS_IN_A_ROW = 25
_ACROSS_TASKS = 5


class ErrorWatch:
    """Until one trial has been graded, a model runs one at a time, on the `pilots` first."""

    def __init__(self, pilots: Iterable[str] = ()) -> None:
        self.pilots = deque(pilots)
        self._in_a_row = 0
        self._tasks: set[str] = set()

    def count(self, task: str, result: JobResult) -> None:
        if result.status == "error":
            self.pilots.rotate(-1)
            self._in_a_row += 1
            self._tasks.add(task)
        else:
            self.pilots.clear()
            self._in_a_row = 0
            self._tasks.clear()

    def reason_to_stop(self, latest: JobResult) -> str:
        never_worked = self.pilots and self._in_a_row >= _PILOT_ERRORS
        broke = self._in_a_row >= _ERRORS_IN_A_ROW and len(self._tasks) >= _ACROSS_TASKS
        return f"{self._in_a_row} trials in a row ended in an error: {latest.reason}" if never_worked or broke else ""
