"""Naming work that does not return, outside any trial, where no supervisor can."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from engine.terminal import say
from engine.trial.supervisor import NAMED_AFTER_SECONDS, awaited_frames, stack_text
from engine.trial.threads import thread_frames


@dataclass
class _Step:
    complaint: str
    looks: int = 0  # how often the watching thread has found it under way


class SlowWork:
    """A context manager. A thread watches, since the code may be blocking the loop. Nothing is interrupted."""

    def __enter__(self) -> Self:
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._steps: dict[asyncio.Task[Any], _Step] = {}
        self._done = threading.Event()
        threading.Thread(target=self._watch, name="statecheck-slow-work", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    @contextmanager
    def step(self, complaint: str) -> Iterator[None]:
        """If the current task stays long in this, the complaint is said once, with its stack."""
        task = asyncio.current_task()
        assert task
        self._steps[task] = _Step(complaint)
        try:
            yield
        finally:
            del self._steps[task]

    def _watch(self) -> None:
        while not self._done.wait(NAMED_AFTER_SECONDS):
            steps, running = self._steps.copy(), asyncio.current_task(self._loop)
            if running and running in steps:  # the others may only be waiting for the loop
                steps = {running: steps[running]}
            for task, step in steps.items():
                step.looks += 1
                if step.looks == 2:
                    frames = thread_frames(self._thread) if task is running else awaited_frames(task.get_coro())
                    say(f"{step.complaint}:\n{stack_text(frames)}")
