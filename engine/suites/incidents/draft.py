"""A task that repeats an incident.

What the agent did is both its reference solution and its counterexample, so it is refused until it is corrected.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from engine.errors import InputError, some
from engine.grading.effects import net
from engine.grading.expectation import Schema
from engine.grading.values import show
from engine.records.transcript import Effect, Row
from engine.records.values import storable
from engine.sandbox.external.sqlite_file import sqlite_data
from engine.sandbox.protocol import Backend
from engine.suites.draft import draft
from engine.suites.history import Step
from engine.suites.incidents.log import Log
from engine.suites.incidents.replay import ABSENT, WORD, Made, NewId, Place, leaves, replay
from engine.suites.incidents.rows import RowChooser, Rows, in_working_order
from engine.suites.incidents.snapshot import open_snapshot
from engine.suites.protocol import Case
from engine.suites.task import Call, Task

_SHOWN_DIFFERENCES = 2


class Drafted(Struct):
    task: Task
    notes: list[str]


async def draft_incident(case: Case, log: Log, database: Path | None, start: int | None) -> Drafted:
    """`case` has what is known beforehand, such as a name. The user's message number `start` becomes the request."""
    backend, notes = case.backend, list(log.notes)
    steps = list(_with_known_tools(log.steps, backend, notes))
    if start is None:
        start = 1
        if steps[0].agent and steps[1].user and not case.task.history:
            notes.append(f"Left out the agent's greeting, {show(steps[0].agent, 80)}. To keep it, add --start 1.")
            steps = steps[1:]
    spoken = [n for n, step in enumerate(steps) if step.user]
    if not 1 <= start <= len(spoken):
        raise InputError(f"--start must be from 1 to {len(spoken)}, which is how often the user speaks.")
    earlier, (request, *later) = steps[: spoken[start - 1]], steps[spoken[start - 1] :]

    rows = {table: list(each) for table, each in case.task.rows.items()}
    if database:
        rows = await _rows_from(database, backend, steps, notes)
    past = await _replay_history(backend, rows, earlier, notes)
    rows = await _after(past, rows, backend)
    made = await _replay(backend, rows, later)
    notes += _comparison([*past, *made], [step for step in steps if step.tool])

    done = list(_as_replayed(later, made, notes))
    if any(each.new_ids for each in made):
        _check_ids_repeat(done, await replay(backend.template(rows), backend.schema, made))
    task = replace(
        case.task,
        history=[*case.task.history, *map(storable, _as_history(earlier, past))],
        request=request.user,
        script=[step.user for step in done if step.user],
        rows=rows,
        reference=[each.step.call for each in made],
        reply=next((step.agent for step in reversed(done) if step.agent), ""),
        counterexamples=[list(_counterexample(done))],
    )
    expect = await draft(Case(case.id, case.family, task, backend, case.suite, case.source))
    if not expect:
        notes.append("The agent's calls change nothing, so the task has no expect yet.")
    return Drafted(replace(task, expect=expect), list(dict.fromkeys(notes)))


def _with_known_tools(steps: Sequence[Step], backend: Backend, notes: list[str]) -> Iterator[Step]:
    for step in steps:
        # MCP clients put a server's name in front of its tools'.
        names = step.tool, step.tool.rpartition("__")[2], step.tool.rpartition(".")[2]
        if not step.tool:
            yield step
        elif name := next((name for name in names if name in backend.tools), None):
            yield replace(step, tool=name)
        else:
            notes.append(f'Left out the calls of {step.tool}, which is no tool of the backend "{backend.name}".')


async def _rows_from(database: Path, backend: Backend, steps: Sequence[Step], notes: list[str]) -> Rows:
    if (data := sqlite_data(backend)) is None:
        raise InputError(f'--db needs a SQLite backend, and "{backend.name}" is not one. Leave it out, and add rows.')
    async with open_snapshot(database, data) as snapshot:
        chooser = RowChooser(backend, snapshot, steps)
        rows = await chooser.choose()
    notes += snapshot.notes + chooser.notes
    return rows


async def _replay(backend: Backend, rows: Rows, steps: Sequence[Step]) -> list[Made]:
    calls = [Made(step) for step in steps if step.tool]
    return await replay(backend.template(rows), backend.schema, calls) if calls else []


async def _replay_history(backend: Backend, rows: Rows, steps: Sequence[Step], notes: list[str]) -> list[Made]:
    """A call that failed in the log, as by a timeout, might succeed here. So it is not made again."""
    calls = [step for step in steps if step.tool]
    made = iter(await _replay(backend, rows, [call for call in calls if not call.fails]))
    for number, call in enumerate(calls, 1):
        if call.fails and backend.tools[call.tool].writes:
            notes.append(f"Call {number} ({call.tool}) failed in the log. If it wrote anything, add that to rows.")
    return [Made(call) if call.fails else next(made) for call in calls]


def _as_replayed(steps: Sequence[Step], made: Sequence[Made], notes: list[str]) -> Iterator[Step]:
    """Once a call has made a row, what is said about it must use the id that it has here."""
    remaining = iter(made)
    ids: dict[str, str] = {}
    for step in steps:
        if step.tool:
            call = next(remaining)
            ids |= {str(new_id.logged): str(new_id.replayed) for new_id in call.new_ids}
            yield call.step
            continue
        for word in WORD.findall(step.user):
            if word in ids:
                notes.append(f"The script says {ids[word]} where the user said {word}, which was a new row's id.")
        yield Step(user=_with_words(step.user, ids), agent=_with_words(step.agent, ids))


def _with_words(text: str, replacements: dict[str, str]) -> str:
    return WORD.sub(lambda word: replacements.get(word[0], word[0]), text)


def _check_ids_repeat(steps: Sequence[Step], again: Sequence[Made]) -> None:
    """`again` is a second replay, so each of its new ids is one that differs from the first's."""
    used = {word for step in steps for word in WORD.findall(step.user)}
    used.update(str(value) for step in steps for _, value in leaves(step.arguments))
    for made in again:
        if any(str(new_id.logged) in used for new_id in made.new_ids):
            raise InputError(
                f"{made.step.tool} makes a random id that the conversation goes on to use, and a task can't name it. "
                "Give --start a message after that call, or cut the log before the id is used."
            )


def _counterexample(steps: Sequence[Step]) -> Iterator[str | Call]:
    """The user answers each message of a counterexample, so what the agent said between its calls comes after them."""
    for _, group in groupby(steps, lambda step: bool(step.user)):
        turn = list(group)
        yield from (step.call for step in turn if step.tool)
        if words := [step.agent for step in turn if step.agent]:
            yield "\n\n".join(words)


def _with_calls(steps: Sequence[Step], calls: Sequence[Step]) -> list[Step]:
    remaining = iter(calls)
    return [next(remaining) if step.tool else step for step in steps]


def _as_history(steps: Sequence[Step], past: Sequence[Made]) -> list[Step]:
    """An agent is shown the results that the faulty one saw. Few logs mark which of them were errors."""
    calls = []
    for logged, made in zip((step for step in steps if step.tool), past, strict=True):
        result = made.step.result if logged.result is None else logged.result
        calls.append(replace(logged, result=result, fails=logged.fails or (made.step.fails and not made.differences)))
    return _with_calls(steps, calls)


async def _after(past: Sequence[Made], rows: Rows, backend: Backend) -> Rows:
    """The rows, with what the history's calls wrote. A new row takes the id that the history gives it."""
    new_ids = [new_id for made in past for new_id in made.new_ids]
    effects = net([effect for made in past for effect in made.effects or ()])
    rows = {table: list(each) for table, each in rows.items()}
    for effect in effects:
        table, table_rows = backend.schema[effect.table], rows.setdefault(effect.table, [])
        carried = [row for row in table_rows if effect.op != "insert" and effect.key.items() <= row.items()]
        if effect.op != "insert" and (not table.key or (effect.op == "delete" and await _is_seeded(effect, backend))):
            raise InputError(
                f"call {effect.call} {effect.op}s {effect.place}, which a task's rows can't do. "
                "Give --start an earlier message."
            )
        table_rows[:] = [row for row in table_rows if row not in carried]
        if effect.op == "insert":
            written = {c: v for c, v in effect.row.items() if c in table.key or v != table.defaults.get(c)}
        else:
            written = effect.key | {column: effect.row.get(column) for column in effect.was}
        if effect.op != "delete":
            kept = {column: value for row in carried for column, value in row.items()}
            table_rows.append(kept | _with_logged_ids(written, effect.table, new_ids, backend.schema))
    rows = {table: each for table, each in rows.items() if each}
    return in_working_order(data, rows) if effects and (data := sqlite_data(backend)) else rows


async def _is_seeded(effect: Effect, backend: Backend) -> bool:
    sandbox = await backend.template({}).open(0)
    try:
        with sandbox.states() as (seed, _):
            return bool(seed.find(effect.table, **effect.key))
    finally:
        await sandbox.close()


def _with_logged_ids(row: Row, table: str, new_ids: Sequence[NewId], schema: Schema) -> Row:
    owners = dict.fromkeys(schema[table].key, table) | schema[table].references
    values = {column: value for column, value in row.items() if column not in schema[table].derived}
    for owner, logged, replayed in new_ids:
        for column in values:
            if row[column] == replayed and (owners.get(column) == owner or isinstance(replayed, str)):
                values[column] = logged
    return values


def _comparison(calls: Sequence[Made], logged: Sequence[Step]) -> Iterator[str]:
    for number, made in enumerate(calls, 1):
        if differences := list(made.differences.items()):
            listed = "; ".join(_difference(*each) for each in differences[:_SHOWN_DIFFERENCES])
            more = len(differences) - _SHOWN_DIFFERENCES
            rest = f"; and {more:,} more" if more > 0 else ""
            if made.step.fails:
                listed, rest = f"it is refused with {made.step.result}", ""
            yield f"Call {number} ({made.step.tool}) differs from the log: {listed}{rest}."
    if any(made.differences for made in calls):
        yield "Check that --db is from just before the conversation, that --now is its time, and that the tools match."
    if unknown := [str(number) for number, step in enumerate(logged, 1) if step.result is None]:
        yield f"The log has no result to compare for call {some(unknown)}."


def _difference(place: Place, pair: tuple[Any, Any]) -> str:
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
    logged, replayed = ("missing" if value is ABSENT else show(value, 60) for value in pair)
    return f"{name} was {logged}, and is now {replayed}"
