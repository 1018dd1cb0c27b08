"""One model's trials: those that are left, and how the rest went."""

from collections import deque
from collections.abc import Iterable

from engine.records.trial import Detail, Trial
from engine.scheduler.forecast import Forecast
from engine.scheduler.messages import Done, Job

PILOT_TRIES = 3
_ERRORS_IN_A_ROW = 25
_ACROSS_TASKS = 5


class Lane:
    """Holds a bit for each trial that is left, and makes a job only when asked, so size costs no memory."""

    def __init__(self, model: str, tasks: Iterable[str], repeats: int, *, one_at_a_time: bool = False) -> None:
        self.model = model
        self.left = dict.fromkeys(tasks, (1 << repeats) - 1)
        self.waiting = len(self.left) * repeats
        self.in_flight = self.passed = self.failed = self.errors = 0
        self.finished_now = 0  # in this sitting
        self.usd = 0.0
        self.forecast: Forecast | None = None  # only under a budget
        self.cap: int | None = None
        self.stopped = ""  # why
        self._one_at_a_time = one_at_a_time  # so that a task's repeats can end at its first failure
        self._queue = deque(self.left)  # a task's repeats go together, which keeps providers' caches warm
        self._attempts: dict[tuple[str, int], int] = {}
        self._stored: dict[tuple[str, int], tuple[Trial, Detail]] = {}
        self._pilots: deque[str] = deque()
        self._streak: list[str] = []

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    def recall(self, trial: Trial, usd: float, *, rerun: bool, stored: Detail | None = None) -> None:
        """Take account of a trial from an earlier sitting."""
        if stored:
            self._stored[trial.task, trial.repeat] = trial, stored
        elif rerun:
            self._attempts[trial.task, trial.repeat] = trial.attempt + 1
        else:
            self.waiting -= self.left[trial.task] >> trial.repeat & 1
            self.left[trial.task] &= ~(1 << trial.repeat)
            self._count(trial.task, trial.status, usd)

    def pilot_with(self, tasks: Iterable[str]) -> None:
        """Until one trial has been graded, run one at a time, starting with these tasks."""
        self._pilots = deque(tasks)

    def next_task(self) -> str | None:
        if self.stopped or (self.cap is not None and self.in_flight >= self.cap):
            return None
        if self._pilots and not self.graded:
            if self.in_flight:
                return None
            if pilot := next((task for task in self._pilots if self.left[task]), None):
                return pilot
        while self._queue and not self.left[self._queue[0]]:
            self._queue.popleft()
        return self._queue[0] if self._queue else None

    def awaits_grading(self, task: str) -> bool:
        """Whether the task's next trial has had its conversation."""
        return (task, _lowest(self.left[task])) in self._stored

    def take(self, task: str) -> Job:
        repeat = _lowest(self.left[task])
        self.left[task] ^= 1 << repeat
        self.waiting -= 1
        self.in_flight += 1
        if self.forecast:
            self.forecast.start(task)
        if self._one_at_a_time:
            self._queue.remove(task)
        return Job(self.model, task, repeat, self._attempts.get((task, repeat), 1), self._stored.get((task, repeat)))

    def finish(self, done: Done) -> None:
        self.in_flight -= 1
        if self.forecast:
            self.forecast.end(done.task)
        if done.status in ("stopped", "withdrawn"):
            self.stopped = self.stopped or done.reason
            self.waiting += 1
            self.left[done.task] |= 1 << done.repeat
        else:
            self.finished_now += 1
            self._count(done.task, done.status, done.usd or 0.0)
            self._watch_errors(done)
        if self._one_at_a_time or done.status == "withdrawn":
            self._queue.appendleft(done.task)

    def _count(self, task: str, status: str, usd: float) -> None:
        self.passed += status == "pass"
        self.failed += status == "fail"
        self.errors += status == "error"
        if self.forecast:
            self.forecast.learn(task, usd, whole=status != "error")
        if status == "fail" and self._one_at_a_time:
            self.waiting -= self.left[task].bit_count()
            self.left[task] = 0

    def _watch_errors(self, done: Done) -> None:
        """Something that fails every time must not burn through the campaign."""
        if done.status != "error":
            self._streak.clear()
            return
        self._streak.append(done.task)
        self._pilots.rotate(-1)
        never_worked = self._pilots and not self.graded and len(self._streak) >= PILOT_TRIES
        broke = len(self._streak) >= _ERRORS_IN_A_ROW and len(set(self._streak[-1000:])) >= _ACROSS_TASKS
        if self.waiting and (never_worked or broke):
            self.stopped = self.stopped or f"{len(self._streak)} trials in a row ended in an error: {done.reason}"


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
