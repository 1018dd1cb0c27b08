"""The event loop."""

from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import anyio

from engine.errors import ungrouped

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LOOP_OPTIONS = {"use_uvloop": True}


def run_loop(function: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
    with ungrouped():
        return anyio.run(function, *arguments, backend_options=LOOP_OPTIONS)
