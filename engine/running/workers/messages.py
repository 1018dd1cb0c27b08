"""What the coordinator and its workers tell each other."""

from collections.abc import Awaitable, Callable

from anyio.abc import ObjectReceiveStream
from msgspec import Struct

from engine.models.providers import Load
from engine.running.jobs import Job, JobResult


class ToWorker(Struct):
    jobs: list[Job] = []
    shares: dict[str, tuple[float, float]] = {}  # by endpoint: the worker's share of it, and seconds to pause
    wind_down: bool = False
    allowance: float | None = None  # the most that this worker may spend in its life, given what the others have


class FromWorker(Struct):
    """A worker's first message says that it is ready."""

    results: list[JobResult] = []
    usd: dict[str, float] = {}  # by model, since the last message
    loads: dict[str, Load] | None = None
    cpu: float = 0.0  # with `loads`: the share of a core that its process used since the last ones
    out_of_money: bool = False  # it has spent its allowance, and sends no more calls
    halt: str = ""  # why the whole run must stop


class WorkerConfig(Struct):
    """What makes one worker differ from the next."""

    log: str
    share: float


class WorkerLost(Exception):
    """A worker died. The message says how."""


WorkerHost = Callable[[WorkerConfig, ObjectReceiveStream[ToWorker], Callable[[FromWorker], None]], Awaitable[None]]
"""Runs one worker somewhere until its messages end, passing on those that it sends. Raises WorkerLost if it dies.

By the time it returns or raises, all that the worker recorded is in the run folder, under its log name.
"""


def unwritable(error: OSError) -> str:
    return f"The run can't be written to: {error.strerror}. Put that right."
