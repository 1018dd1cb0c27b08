"""The time and memory of a command and of every process under it.

CPU is user plus system time over the whole process tree. Memory is the highest sum of resident sizes, sampled five
times a second, so a page that processes share counts once for each of them.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import psutil

from benchmarks.figures import check

ROOT = Path(__file__).parents[1]
_SAMPLE_SECONDS = 0.2
_POLL_SECONDS = 0.01
_PATIENCE = 4 * 3600.0

Command = Sequence[str | Path | int]


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system
    wall: float
    memory: int  # the highest sum of resident sizes


class Job:
    """A command in a process group of its own, none of which outlives the `with` block."""

    def __init__(self, command: Command, env: Mapping[str, str] | None = None) -> None:
        self._words = [str(word) for word in command]
        self._stdout, self._stderr = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self._started = self._ended = time.monotonic()
        self._sampled = self._reaped_cpu = 0.0
        self._cpu: dict[psutil.Process, float] = {}
        self._memory = 0
        self.process = subprocess.Popen(
            self._words,
            cwd=ROOT,
            env={**os.environ, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=self._stderr,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._stdout.close()
        self._stderr.close()

    def wait(
        self, until: Callable[[], bool] = lambda: False, seconds: float = _PATIENCE, beside: Sequence["Job"] = ()
    ) -> None:
        """Return when the command ends, or `until` holds. The jobs beside it are sampled too."""
        deadline = time.monotonic() + seconds
        while self.running and not until():
            if time.monotonic() > deadline:
                check(False, f"{' '.join(self._words)} took over {seconds:.0f} s:\n{self._last_words()}")
            if time.monotonic() > self._sampled + _SAMPLE_SECONDS:
                for job in (self, *beside):
                    job.sample()
            time.sleep(_POLL_SECONDS)

    def finish(self, seconds: float = _PATIENCE) -> str:
        """Wait for it to succeed, and return its standard output."""
        self.wait(seconds=seconds)
        self.expect(self.process.returncode == 0)
        self._stdout.seek(0)
        return self._stdout.read().decode()

    def expect(self, condition: bool) -> None:
        if not condition:
            check(False, f"{' '.join(self._words)} exited {self.process.returncode}:\n{self._last_words()}")

    @property
    def running(self) -> bool:
        if self.process.returncode is None:
            pid, status, usage = os.wait4(self.process.pid, os.WNOHANG)
            self._ended = time.monotonic()
            if pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
                self._reaped_cpu = usage.ru_utime + usage.ru_stime
        return self.process.returncode is None

    @property
    def cost(self) -> Cost:
        """The kernel's count is exact, but leaves out a process that its parent never waited for. Samples see it."""
        return Cost(max(self._reaped_cpu, sum(self._cpu.values())), self._ended - self._started, self._memory)

    def sample(self) -> None:
        resident = 0
        for member in self._members():
            with suppress(psutil.Error), member.oneshot():
                times = member.cpu_times()
                self._cpu[member] = times.user + times.system
                resident += member.memory_info().rss
        self._memory, self._sampled = max(self._memory, resident), time.monotonic()

    def survivors(self) -> list[psutil.Process]:
        """Those of its processes, as sampled, that still run."""
        alive = []
        for member in self._cpu:
            with suppress(psutil.Error):
                if member.is_running() and member.status() != psutil.STATUS_ZOMBIE:
                    alive.append(member)
        return alive

    def outlived_by(self, seconds: float) -> list[psutil.Process]:
        """The survivors that are still there after this long."""
        deadline = time.monotonic() + seconds
        while self.survivors() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return self.survivors()

    def kill(self) -> None:
        if self.running:
            self.sample()
            os.killpg(self.process.pid, signal.SIGKILL)
        for member in self.survivors():
            with suppress(psutil.Error):
                member.kill()
        self.wait()

    def _members(self) -> list[psutil.Process]:
        try:
            leader = psutil.Process(self.process.pid)
            return [leader, *leader.children(recursive=True)]
        except psutil.Error:
            return []

    def _last_words(self) -> str:
        size = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")


def measure(command: Command, env: Mapping[str, str] | None = None) -> Cost:
    with Job(command, env) as job:
        job.finish()
        return job.cost


def output_of(command: Command) -> str:
    with Job(command) as job:
        return job.finish()


@dataclass(frozen=True)
class Marginal:
    """A run, less the same harness's run of a single trial, which stands for its start-up.

    The cost per trial is (a run of N trials - a run of one) / (N - 1), for every harness. Memory per trial in flight is
    the same difference in peak memory, divided by the number in flight. So opening connections and building each task's
    template count towards the trials.
    """

    trials: int
    run: Cost
    start_up: Cost

    @property
    def cpu_ms(self) -> float:
        check(self.run.cpu > self.start_up.cpu, f"{self.trials} trials are too few to tell from start-up.")
        return (self.run.cpu - self.start_up.cpu) / (self.trials - 1) * 1e3

    @property
    def per_second(self) -> float:
        check(self.run.wall > self.start_up.wall, f"{self.trials} trials are too few to tell from start-up.")
        return (self.trials - 1) / (self.run.wall - self.start_up.wall)

    def megabytes_each(self, in_flight: int) -> float:
        return (self.run.memory - self.start_up.memory) / in_flight / 1e6
