"""The event loop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeVar, TypeVarTuple

import anyio

from engine.errors import InputError, Interruption

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LOOP_OPTIONS = {"use_uvloop": find_spec("uvloop") is not None}


def run_loop(function: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
    """On uvloop, where the platform has it."""
    with ungrouped():
        return anyio.run(function, *arguments, backend_options=LOOP_OPTIONS)


@contextmanager
def ungrouped() -> Iterator[None]:
    """Take what is meant for the user out of the wrapping that task groups give it."""
    try:
        yield
    except BaseExceptionGroup as group:
        meant: BaseException | None = group.subgroup((KeyboardInterrupt, InputError, Interruption))
        while isinstance(meant, BaseExceptionGroup):
            meant = meant.exceptions[0]
        if meant is None:
            raise
        raise meant from None
