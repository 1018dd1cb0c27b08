"""Naming a task whose set-up or reference solution does not return. No trial has begun, so no supervisor can."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from engine.suites.protocol import Case
from engine.terminal import say
from engine.trial.supervisor import NAMED_AFTER_SECONDS, awaited_frames, stack_text
from engine.trial.threads import thread_frames


@dataclass
class Progress:
    case: Case | None = None  # that the current task is working on


@contextmanager
def naming_slow_cases() -> Iterator[Progress]:
    """A thread watches, since the code may be blocking the loop."""
    progress, done = Progress(), threading.Event()
    task, thread = asyncio.current_task(), threading.get_ident()

    def watch() -> None:
        assert task
        seen = named = None
        while not done.wait(NAMED_AFTER_SECONDS):
            case = progress.case
            if case and case is seen and case is not named:
                blocking = asyncio.current_task(task.get_loop()) is task
                stack = stack_text(thread_frames(thread) if blocking else awaited_frames(task.get_coro()))
                say(f"{case.id}: its reference solution has yet to return, so no trial has begun:\n{stack}")
                named = case
            seen = case

    threading.Thread(target=watch, name="statecheck-preflight", daemon=True).start()
    try:
        yield progress
    finally:
        done.set()
