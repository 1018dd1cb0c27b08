"""The exceptions that cross package borders.

InputError      something the user gave us is wrong: exit 2, nothing started
ToolError       a tool refuses a call: the agent reads it, and the trial goes on
ProviderError   one model call failed for good: the trial is an error, and is rerun on resume
Interruption    the trial is dropped unrecorded, and a resume runs it
  ModelStopped    bad key, unknown model, spent credit or dead endpoint: that model can't go on
  Withdrawn       the run is winding down before this trial's first call, or its budget is spent
Stuck           raised into code that will not return
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """A file, argument or setting can't be used. The message says what, where, and what to do."""


class ToolError(Exception):
    """Raise this in a tool to refuse a call. The agent reads the message, and the call's writes are undone."""


class ProviderError(Exception):
    """A model call kept failing, or failed in a way that is not the agent's doing."""


class Interruption(Exception):
    """The trial can't go on, and says nothing about the agent."""


class ModelStopped(Interruption):
    """No further call to this model can succeed until its owner acts."""


class Withdrawn(Interruption):
    """A trial's call was not sent, because the run is winding down or its budget is spent."""


class Stuck(BaseException):
    """It is no Exception, so that a loop that retries on errors lets it through."""


def sole_error(error: BaseException) -> BaseException:
    """Without the wrapping of any task group in which it alone was raised."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def find_error(error: BaseException, *kinds: type[BaseException]) -> BaseException | None:
    """The first exception of these kinds, however deeply task groups have wrapped it."""
    found: BaseException | None = BaseExceptionGroup("", [error]).subgroup(kinds)
    while isinstance(found, BaseExceptionGroup):
        found = found.exceptions[0]
    return found


@contextmanager
def ungrouped(*kinds: type[BaseException]) -> Iterator[None]:
    """Raise what is meant for the user, and any other of these kinds, without a task group's wrapping."""
    try:
        yield
    except BaseExceptionGroup as group:
        if found := find_error(group, KeyboardInterrupt, InputError, Interruption, *kinds):
            raise found from None
        raise


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists some."""
    known = sorted(known)
    if nearest := get_close_matches(word, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:20])}{', …' if len(known) > 20 else ''}."


def suggest_task(pattern: str, task_ids: Collection[str]) -> str:
    """Like `suggest`, but for the name of a folder or a family of tasks, it offers all that is under it."""
    folder = pattern.rstrip("/") + "/"
    if any(task_id.startswith(folder) for task_id in task_ids):
        return f'Did you mean "{folder}*"?'
    return suggest(pattern, task_ids)


def some(names: list[str], limit: int = 3) -> str:
    """The first few, and how many more there are."""
    rest = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {rest:,} more" if rest > 0 else "")
