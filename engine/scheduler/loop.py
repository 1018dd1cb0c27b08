"""The event loop."""

from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def run_loop(function: Callable[[*Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
    """On uvloop, where the platform has it."""
    return anyio.run(function, *arguments, backend_options={"use_uvloop": find_spec("uvloop") is not None})
