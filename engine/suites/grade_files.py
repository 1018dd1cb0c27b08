"""Grading two database files against a task, with no agent."""

import tempfile
from contextlib import closing
from pathlib import Path

from engine.checks.conduct import ConductCheck
from engine.checks.grade import grade
from engine.checks.payload import payload_findings
from engine.checks.protocol import Evidence
from engine.checks.said import SaidCheck
from engine.checks.state import StateCheck
from engine.errors import InputError
from engine.records.transcript import Effect, Message
from engine.records.trial import Finding
from engine.sandbox.external.sqlite_file import sqlite_data
from engine.sandbox.image import read_database
from engine.sandbox.invariants import violations
from engine.sandbox.layout import Layout, read_layouts
from engine.sandbox.masking import Privacy
from engine.sandbox.pages import Clone, Pages
from engine.sandbox.shadow import copy_database
from engine.sandbox.snapshot import diff_keyed
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.protocol import Case


async def grade_files(case: Case, before: Path, after: Path, reply: str | None) -> list[Finding]:
    """With no calls to go by, a payload check holds if any row written to its table meets it."""
    backend, task = sqlite_data(case.backend), case.task
    if backend is None:
        raise InputError(f"{case.id} does not run on SQLite, so it can't be graded from database files.")
    if reply is None and (task.must_say or task.must_not_say):
        raise InputError(
            f"{case.id} also checks what the agent said. Put its words in a file, and name that with --reply."
        )
    with closing(await _open(backend, before)) as old, closing(await _open(backend, after)) as new:
        effects = [
            effect
            for name, layout in backend.layouts.items()
            if layout.watched
            for effect in diff_keyed(name, layout.read(old.connection), layout.read(new.connection))
        ]
        broken = violations(new, (*backend.invariants, *task.invariants))
    evidence = Evidence(messages=[Message("assistant", reply or "")], effects=effects, violations=broken)
    checks = [check for check in case.checks if isinstance(check, StateCheck | SaidCheck)]
    findings = (await grade(checks, backend.tools, evidence)).findings
    for payload in task.payloads:
        candidates: list[list[Effect]] = [[effect] for effect in effects if effect.table == payload.table] or [[]]
        outcomes = [list(payload_findings(payload, rows, {0: payload.tool})) for rows in candidates]
        findings += outcomes[0] if all(outcomes) else []
    return findings


async def _open(backend: SqliteBackend, path: Path) -> Clone:
    with tempfile.TemporaryDirectory() as scratch:
        await copy_database(path, copy := Path(scratch) / "copy.db", Privacy())
        clone = backend.clone(Pages(read_database(copy)))
    clone.connection.set_progress_handler(None)
    found = read_layouts(clone.connection)
    for name, layout in backend.layouts.items():
        if missing := _lacking(layout, found.get(name)):
            clone.close()
            raise InputError(
                f'{path} lacks {missing}, which the backend "{backend.name}" has. Name a database of its schema.'
            )
    return clone


def _lacking(wanted: Layout, found: Layout | None) -> str:
    if found is None:
        return f"the table {wanted.name}"
    return next((f"{wanted.name}.{name}" for name in wanted.table.columns if name not in found.table.columns), "")


def unchecked(case: Case) -> list[str]:
    """The checks that need the calls or a judge, and so have no part in such a verdict."""
    conduct = [str(check) for check in case.checks if isinstance(check, ConductCheck)]
    return [*case.task.rubrics, *case.task.rubrics_with_calls, *conduct, *case.task.checks]
