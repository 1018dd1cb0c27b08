"""A task made in Python gets the checks of type that reading a file gives."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, get_type_hints

from msgspec import Struct, defstruct
from msgspec.structs import asdict

from engine.errors import InputError
from engine.files.documents import convert
from engine.grading.expectation import Change, Match
from engine.suites.task import Call, Task


def check_types(task: Task, where: str) -> None:
    _check(task, where)
    for n, change in enumerate(task.expect):
        if not isinstance(change, Change):
            raise InputError(f"{where}: expect[{n}] must be an Insert, an Update or a Delete.")
    for part in chain(task.must_call, task.must_not_call, task.confirm, *task.order, *task.counterexamples):
        if not isinstance(part, str | Call):
            raise InputError(f"{where}: a call must be a name or be made with `Call` from `engine`, and not be a dict.")
    for name in ("reference", "expect", "invariants", "payloads"):
        for n, part in enumerate(getattr(task, name)):
            if not isinstance(part, Struct):
                raise InputError(f"{where}: {name}[{n}] must be made with its class from `engine`, and not be a dict.")
            _check(part, f"{where}: {name}[{n}]")
            for column, value in (*getattr(part, "where", {}).items(), *getattr(part, "values", {}).items()):
                if isinstance(value, Match):
                    _check(value, f"{where}: {name}[{n}]: the match for {column}")


def _check(part: Struct, where: str) -> None:
    kind: type = type(part)
    convert(asdict(part), _twin(kind), where)


@cache
def _twin(kind: type) -> type[Struct]:
    """msgspec checks the fields of a Struct only as it builds one, and can't build a union of untagged ones."""
    hints = get_type_hints(kind)
    return defstruct(kind.__name__, [(name, Sequence[Any] if name == "expect" else hints[name]) for name in hints])
