"""Task groups that leave their body's exceptions alone."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


@asynccontextmanager
async def ungrouped(manager: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
    """Enter something that holds a task group. If the body raises, the group ends as usual, and then that is raised."""
    failure = None
    async with manager as value:
        try:
            yield value
        except Exception as error:
            failure = error
    if failure:
        raise failure
