"""The filters that cost nothing: a candidate must be a well-formed task, for its card, that `validate` accepts."""

from pathlib import Path

from msgspec.structs import replace

from engine.errors import InputError
from engine.files.documents import parse_json
from engine.records.values import storable
from engine.suites.lint import lint_case
from engine.suites.protocol import Case
from engine.suites.reference import solve
from engine.suites.task import Task
from engine.suites.task_file import task_data, task_from
from engine.suites.validate import problems
from engine.synthesis.candidates import Candidate, Rejected
from engine.synthesis.cards import traits_of

MAX_TASK_CHARS = 100_000
_MOST = {"reference": 100, "invariants": 5}


async def validated(candidate: Candidate) -> Case:
    """Raises Rejected. The text is only ever read as data, and linting confines its SQL to bounded queries."""
    source = candidate.source
    try:
        case = Case(
            candidate.id, source.family, _read(candidate), source.like.backend, source.like.suite, source.like.source
        )
        lint_case(case, drafting=True)
    except InputError as error:
        raise Rejected("malformed", str(error)) from None
    try:
        lint_case(case)
    except InputError as error:
        raise Rejected("trivial", str(error)) from None
    if source.card.trait not in traits_of(case.task, case.backend.name):
        raise Rejected("off_card", f"it lacks the {source.card.trait}.")
    if found := await problems(case):
        raise Rejected("trivial" if await _solvable(case) else "unsolvable", " ".join(found[:5]))
    return case


def _read(candidate: Candidate) -> Task:
    if len(candidate.text) > MAX_TASK_CHARS:
        raise InputError(f"it is longer than {MAX_TASK_CHARS:,} characters.")
    task = task_from(storable(parse_json(candidate.text, Path("task"))), "task")
    if any(name not in candidate.source.like.task.checks or ".." in name for name in task.checks):
        raise InputError("checks may name only the code that the original task does, and only beside its file.")
    for key, most in _MOST.items():
        if len(getattr(task, key)) > most:
            raise InputError(f"{key} has more than {most} entries.")
    return task_from(task_data(replace(task, name=candidate.name)), "task")  # exactly as it will be stored


async def _solvable(case: Case) -> bool:
    try:
        await solve(case)
    except InputError:
        return False
    return True
