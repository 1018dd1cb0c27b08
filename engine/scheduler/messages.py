"""What the coordinator and its workers tell each other."""

from collections.abc import Awaitable, Callable
from typing import Literal

from anyio.abc import ObjectReceiveStream
from msgspec import Struct

from engine.models.providers import Load
from engine.records.trial import Detail, Trial


class Job(Struct, array_like=True, gc=False):
    model: str
    task: str
    repeat: int
    attempt: int = 1
    stored: tuple[Trial, Detail] | None = None  # a conversation that only needs grading


class Done(Struct, array_like=True, gc=False):
    model: str
    task: str
    repeat: int
    status: Literal["pass", "fail", "error", "stopped", "withdrawn"]  # the last two leave no record
    usd: float | None = 0.0  # in all roles; None if the agent's calls reported no usage at all
    reason: str = ""


class Orders(Struct):
    jobs: list[Job] = []
    shares: dict[str, tuple[float, float]] = {}  # by endpoint: the worker's share of it, and seconds to pause
    wind_down: bool = False


class Report(Struct):
    """A worker's first report says that it is ready."""

    done: list[Done] = []
    usd: dict[str, float] = {}  # by model, since the last report
    loads: dict[str, Load] | None = None
    halt: str = ""  # why the whole run must stop


class Seat(Struct):
    """What makes one worker differ from the next."""

    log: str
    share: float


class WorkerLost(Exception):
    """A worker died. The message says how."""


Host = Callable[[Seat, ObjectReceiveStream[Orders], Callable[[Report], None]], Awaitable[None]]
"""Runs one worker somewhere until its orders end, passing on its reports. Raises WorkerLost if it dies.

By the time it returns or raises, all that the worker recorded is in the run folder, under the seat's log name.
"""


def unwritable(error: OSError) -> str:
    return f"The run can't be written to: {error.strerror}. Put that right, then resume."
