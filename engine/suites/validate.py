"""Proving that a task can be passed, and can't be passed by accident.

The reference must pass. An idle agent must fail without the judge's help, and so must each counterexample. Each conduct
check and Python check must be able to fail. Leaving out a write of the reference must fail, as must changing a field or
adding or deleting a row: see `mutations` for what is exempt. A key that a reference call passes in counts as a field.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from engine.checks.conduct import ConductCheck
from engine.checks.protocol import Check, Evidence
from engine.checks.state import MAX_CHANGES
from engine.errors import InputError
from engine.grading.effects import net
from engine.grading.expectation import Delete, Expectation, Match
from engine.grading.state import compare, concerns, ignored
from engine.records.transcript import Effect, Message
from engine.sandbox.protocol import NO_CALL
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.chosen_keys import with_chosen_keys
from engine.suites.protocol import Case
from engine.suites.reference import play, reference_steps, solve


class Mutation(NamedTuple):
    """A mistake, and some outcomes that make it. A loose match may accept some of them, but not all."""

    mistake: str  # with {row} for the place
    outcomes: list[list[Effect]]
    table: str
    place: str = ""
    rows: int = 1  # how many rows this one stands for


async def problems(case: Case) -> list[str]:
    try:
        solved = await solve(case)
        await _solve_again(case)
        idle = await play(case, (), "")
        unproven = [problem async for problem in _checks_that_cannot_fail(case)]
    except InputError as error:
        return [str(error)]
    unless = " all but the judge" if case.rubrics else ""
    found = [] if idle.findings else [f"an agent that does nothing passes{unless}."]
    if idle.violations and (names := {rule.name for rule in case.backend.invariants}):
        found += [f"its rows break an invariant from the start: {v.text}" for v in idle.violations if v.check in names]
    found += [
        f'the tool "{name}" changes state, but is marked as a lookup. '
        "Mark it @tool(writes=True), or add it to its server's writes."
        for name in _unmarked_writers(case, solved.effects)
    ]
    found += unproven
    expectation, effects = case.expectation, net(solved.effects)
    if compare(expectation, effects[::-1]):
        found.append("too many labelled rows are alike to be paired in any order. State values that tell them apart.")
    unnoticed = defaultdict(list)
    for mutation in mutations(with_chosen_keys(case, solved.effects), effects, case.backend.ignore):
        if not any(compare(expectation, outcome) for outcome in mutation.outcomes):
            unnoticed[mutation.mistake, mutation.table].append(mutation)
    found += [f"it still passes when {_described(alike)}. Check that, or loosen less." for alike in unnoticed.values()]
    return found


async def _solve_again(case: Case) -> None:
    """An app's cache outlives a trial, and would fail the agents that come after the first."""
    if isinstance(case.backend, SqliteBackend) and case.backend.app:
        try:
            await solve(case)
        except InputError as error:
            raise InputError(f"the app keeps state between trials, as a cache does. Played twice, {error}") from None


def _described(alike: Sequence[Mutation]) -> str:
    first, others = alike[0], sum(mutation.rows for mutation in alike) - 1
    text = first.mistake.replace("{row}", first.place, 1)
    return f"{text}, and likewise for {others:,} more of its rows" if others else text


async def _checks_that_cannot_fail(case: Case) -> AsyncIterator[str]:
    for check in case.checks:
        if not isinstance(check, ConductCheck):
            continue
        breach = [Message("user", case.task.request), *check.breach()]
        if not await check.findings(Evidence(messages=breach, effects=())):
            yield f"no agent can fail {check}. Correct its arguments."
        elif not await check.findings(Evidence(history=case.history, messages=breach, effects=())):
            yield f"no agent can fail {check}, since the history satisfies it. Remove it, or start the task earlier."
    unproven = dict(case.python_checks)
    for n, steps in enumerate(case.task.counterexamples):
        failed = [name for name, check in case.python_checks.items() if (await play(case, steps, "", [check])).findings]
        # With rubrics, it may be the judge that fails it.
        if not (failed or case.rubrics or (await play(case, steps, "", case.checks)).findings):
            yield f"counterexamples[{n}] passes, and must fail. Add a check that tells it from the reference solution."
        unproven = {name: check for name, check in unproven.items() if name not in failed}
    for name, check in unproven.items():
        if not await _fails_a_variant(case, check):
            yield f"nothing was found that fails the check {name}. Add calls or words that do, as counterexamples."


async def _fails_a_variant(case: Case, check: Check) -> bool:
    """Of the reference solution: nothing at all, its steps in reverse, and each step left out or made twice."""
    steps, reply = reference_steps(case), case.task.reply
    variants = [([], ""), (steps, ""), (steps[::-1], reply)]
    for n in range(len(steps)):
        variants += (steps[:n] + steps[n + 1 :], reply), (steps[: n + 1] + steps[n:], reply)
    for variant, words in variants:
        if (await play(case, variant, words, only=[check])).findings:
            return True
    return False


def _unmarked_writers(case: Case, effects: Sequence[Effect]) -> list[str]:
    """Silence, signatures and faults all go by the mark. A lookup may still write what is ignored, such as a log."""
    names = {
        case.task.reference[effect.call - 1].tool
        for effect in effects
        if effect.call != NO_CALL
        and not all(ignored(case.expectation.ignore, effect.table, column) for column in effect.was or effect.row)
    }
    return sorted(name for name in names if not case.backend.tools[name].writes)


def mutations(expectation: Expectation, effects: Sequence[Effect], noise: frozenset[str]) -> Iterator[Mutation]:
    """Each wrong, missing and extra variant of an outcome, but for what is declared not to matter.

    That is the backend's `noise`, a field that the task ignores or leaves open, and an optional change. A task's
    own `ignore` is no excuse for being blind to a whole write of its reference solution.
    """
    required = replace(expectation, changes=[replace(change, optional=False) for change in expectation.changes])
    untaken = len(compare(required, effects))
    for n, rows in _rows_to_mutate(expectation, effects):
        effect = effects[n]
        about = effect.table, effect.place, rows
        table, others = expectation.schema[effect.table], [*effects[:n], *effects[n + 1 :]]
        written = effect.was if effect.op == "update" else effect.row
        if all(column in table.derived or ignored(noise, effect.table, column) for column in written):
            continue
        if len(compare(required, others)) == untaken:
            yield Mutation(f"the {effect.op} of {{row}} is left out", [others], *about)
        if effect.op == "insert":
            yield Mutation("{row} is added twice", [[*effects, replace(effect, key={"twin": n})]], *about)
        for column in written if effect.op != "delete" else ():
            wanted = _wanted(expectation, effect.table, column)
            unchecked = column in (table.derived if effect.op == "update" else table.generated) or ignored(
                expectation.ignore, effect.table, column
            )
            if not (any(isinstance(w, Match) and w.any for w in wanted) or unchecked):
                variants = [
                    replace(effect, row=effect.row | {column: v}) for v in _others(effect.row.get(column), wanted)
                ]
                yield Mutation(f"{{row}}.{column} holds another value", [[*others, each] for each in variants], *about)
    for name, table in expectation.schema.items():
        if name not in expectation.ignore:
            stranger = dict.fromkeys(table.columns, "unexpected")
            added, deleted = (Effect(name, op, {"extra": 1}, stranger) for op in ("insert", "delete"))
            yield Mutation(f"a row is added to {name}", [[*effects, added]], name)
            yield Mutation(f"a row of {name} is deleted", [[*effects, deleted]], name)


def _rows_to_mutate(expectation: Expectation, effects: Sequence[Effect]) -> Iterator[tuple[int, int]]:
    """The index of each, and how many rows it stands for: one row is tried of those that the task treats alike."""
    alike = defaultdict(list)
    for n, effect in enumerate(effects):
        concerned = tuple(k for k, change in enumerate(expectation.changes) if concerns(change, effect))
        alike[effect.table, effect.op, tuple(effect.was), concerned].append(n)
    for (*_, concerned), places in alike.items():
        if len(places) <= MAX_CHANGES and any(expectation.changes[k].count == 1 for k in concerned):
            yield from ((n, 1) for n in places)
        else:
            yield places[0], len(places)


def _wanted(expectation: Expectation, table: str, column: str) -> list[Any]:
    changes = [change for change in expectation.changes if change.table == table and not isinstance(change, Delete)]
    return [change.values[column] for change in changes if column in change.values]


def _others(value: Any, wanted: Sequence[Any]) -> list[Any]:
    """For an exact value, its nearest neighbour. For a loose one, values far from it."""
    loose = [match for match in wanted if isinstance(match, Match)]
    if not loose:
        return [value + 1 if isinstance(value, int | float) else f"{value}x"]
    return [None, "something else", 10**12, -(10**12), *(part for match in loose for part in match.omits)]
