"""What can be found wrong with a task without running it."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from engine.checks.lint import repeated, unknown_columns, unknown_ignores, unknown_tool_name, unstorable
from engine.errors import InputError
from engine.grading.expectation import Invariant
from engine.sandbox import invariants
from engine.sandbox.protocol import Backend, shares_database
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.history import read_history
from engine.suites.protocol import Case
from engine.suites.task import Call


def lint_backend(backend: Backend, where: str) -> None:
    names = [invariant.name for invariant in backend.invariants]
    if problems := [*unknown_ignores(backend.ignore, backend.schema), *repeated("invariants", names)]:
        raise InputError(f"{where}: {problems[0]}")
    _check_invariants(backend, backend.invariants, where)


def lint_data(backend: Backend) -> None:
    """This reads every row, so only `validate` asks for it."""
    if not isinstance(backend, SqliteBackend):
        return
    with closing(backend.clone(backend.pages.copy())) as clone:
        clone.connection.set_progress_handler(None)
        for layout in backend.watched.values():
            if column := layout.unreadable(clone.connection):
                raise InputError(
                    f'The backend "{backend.name}": {layout.name}.{column} holds text that is not UTF-8, which no '
                    "tool can read. Convert it, or cast it to a BLOB."
                )


def lint_case(case: Case, *, drafting: bool = False) -> None:
    """Raise InputError for the first problem. A task whose effects are being drafted may lack checks."""
    if case.suite.published or case.suite.evaluation_only:
        return
    task = case.task
    read_history(task.history, case.where)
    if problem := next(_problems(case), None):
        raise InputError(f"{case.where}: {problem}")
    _check_invariants(case.backend, task.invariants, case.where)
    if not drafting:
        _check_corrected(case)
    required = [change for change in task.expect if not change.optional]
    if drafting or required or task.must_say or task.must_call or task.payloads or task.checks:
        return
    if task.refusal:
        advice = "A refusal needs positive evidence: add must_say, or expect the record that declining leaves."
    else:
        advice = "Add expect (`statecheck draft` writes it from the reference calls) or must_say."
    raise InputError(f"{case.where}: an agent that does nothing would pass. {advice}")


def _check_corrected(case: Case) -> None:
    """A task that is drafted from an incident has the faulty calls as both its reference and its counterexample."""
    task = case.task
    if task.must_say or task.must_not_say or task.confirm or task.checks or case.rubrics:
        return  # these can tell the two apart by their words
    for n, steps in enumerate(task.counterexamples):
        if [step for step in steps if isinstance(step, Call)] == list(task.reference):
            raise InputError(
                f"{case.where}: its reference makes the same calls as counterexamples[{n}], which must fail. Correct "
                "reference and expect to what should have happened, or add a check of what the agent said."
            )


def _problems(case: Case) -> Iterator[str]:
    task, backend = case.task, case.backend
    if not task.request.strip():
        yield "request is empty."
    if task.now and not isinstance(backend, SqliteBackend):
        yield "now needs a SQLite backend whose tools run in this process. Set now in backend.toml instead."
    for n, entry in enumerate(task.history):
        if "tool" in entry:
            yield from unknown_tool_name(f"history[{n}]", entry["tool"], backend)
    for table, rows in task.rows.items():
        yield from unknown_columns(f"rows.{table}", table, {column for row in rows for column in row}, backend.schema)
        for n, row in enumerate(rows):
            yield from unstorable(f"rows.{table}[{n}]", row)
    for n, call in enumerate(task.reference):
        yield from unknown_tool_name(f"reference[{n}]", call.tool, backend)
        yield from unstorable(f"reference[{n}]", call.arguments)
    for n, steps in enumerate(task.counterexamples):
        for step in steps:
            if isinstance(step, Call):
                yield from unknown_tool_name(f"counterexamples[{n}]", step.tool, backend)
    if shares_database(backend):
        yield from _checks_of_calls(case)
    for check in case.checks:
        yield from check.lint(backend)
    names = [rule.name for rule in (*backend.invariants, *task.invariants)] + [each.name for each in task.payloads]
    yield from repeated("invariants and payloads", names)


def _checks_of_calls(case: Case) -> Iterator[str]:
    """An agent that wrote with its own tools would pass some of these whatever it did, and fail the others."""
    keys = ("must_call", "must_not_call", "order", "confirm", "payloads", "rubrics_with_calls")
    used = [key for key in keys if getattr(case.task, key)]
    if (case.task.detours or case.backend.detours) == "fail":
        used.append('detours = "fail"')
    if used:
        yield (
            f"{used[0]} needs to see every call, but with share_database an agent's own tools go unseen. "
            "Remove one or the other."
        )


def _check_invariants(backend: Backend, rules: Sequence[Invariant], where: str) -> None:
    if not rules:
        return
    if isinstance(backend, SqliteBackend):
        with closing(backend.clone(backend.pages.copy())) as clone:
            for rule in rules:
                invariants.check(clone, rule, where)
        return
    from engine.sandbox.external.backend import ExternalBackend

    if not isinstance(backend, ExternalBackend):
        raise InputError(f"{where}: invariants are SQL queries, and this backend has no database to ask. Remove them.")
    for rule in rules:
        backend.source.check_invariant(rule, where)
