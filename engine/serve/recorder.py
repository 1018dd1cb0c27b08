"""Numbering the episodes that clients open, and recording them in a run.

Each task's repeats go on after a restart, up to 10,000. The run's `repeats` is the most that any task has had, so a
report is complete when all tasks have had the same number. An error is replaced by the task's next episode. If only the
judge failed, the episode is kept for `regrade`.
"""

from collections import Counter, defaultdict
from heapq import heappop, heappush

import anyio
import anyio.to_thread
from msgspec.structs import replace

from engine.records.log import Log
from engine.records.manifest import MAX_REPEATS
from engine.records.run import Run, write_manifest
from engine.records.spend import Charge
from engine.records.trial import Detail, Trial


class Recorder:
    """Numbers each task's episodes as they come. The number of one that got no verdict goes to the next.

    This one stores nothing.
    """

    def __init__(self) -> None:
        self._next: Counter[str] = Counter()
        self._free: dict[str, list[tuple[int, int]]] = defaultdict(list)  # heaps of (repeat, attempt)

    def is_full(self, task: str) -> bool:
        return False

    def take(self, task: str) -> tuple[int, int]:
        """A repeat and an attempt."""
        if self._free[task]:
            return heappop(self._free[task])
        self._next[task] += 1
        return self._next[task] - 1, 1

    def give_back(self, task: str, repeat: int, attempt: int) -> None:
        heappush(self._free[task], (repeat, attempt))

    def charge(self, charge: Charge) -> None:
        pass

    async def record(self, trial: Trial, detail: Detail) -> None:
        if _void(trial):
            self.give_back(trial.task, trial.repeat, trial.attempt + 1)


class RunRecorder(Recorder):
    """Stores episodes in a run, and numbers them after those that it holds already."""

    def __init__(self, run: Run, log: Log) -> None:
        super().__init__()
        self._path, self._manifest, self._log = run.path, run.manifest, log
        self._repeats = run.manifest.repeats  # ahead of the manifest, so that one write serves all who wait
        self._widening = anyio.Lock(fast_acquire=True)
        recorded: dict[str, dict[int, int]] = defaultdict(dict)  # each repeat's next attempt, or 0 if it needs none
        for trial in run.trials():
            recorded[trial.task][trial.repeat] = trial.attempt + 1 if _void(trial) else 0
        for task, attempts in recorded.items():
            self._next[task] = max(attempts) + 1
            self._free[task] = [(n, attempt) for n in range(self._next[task]) if (attempt := attempts.get(n, 1))]

    def is_full(self, task: str) -> bool:
        return self._next[task] >= MAX_REPEATS and not self._free[task]

    def charge(self, charge: Charge) -> None:
        self._log.charge(charge)

    async def record(self, trial: Trial, detail: Detail) -> None:
        if trial.repeat >= self._manifest.repeats:  # first, since a report reads no repeat beyond it
            await self._widen(trial.repeat + 1)
        self._log.trial(trial, detail)
        await super().record(trial, detail)

    async def _widen(self, repeats: int) -> None:
        self._repeats = max(self._repeats, repeats)
        with anyio.CancelScope(shield=True):
            async with self._widening:
                if repeats > self._manifest.repeats:
                    wider = replace(self._manifest, repeats=self._repeats)
                    await anyio.to_thread.run_sync(write_manifest, self._path, wider)
                    self._manifest = wider


def _void(trial: Trial) -> bool:
    """An error in grading alone keeps its number, because its conversation can be graded again."""
    return trial.status == "error" and not trial.gradable
