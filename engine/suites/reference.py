"""Running a task's reference solution, or a variant of it, with no model."""

from collections.abc import Sequence

from msgspec import Struct

from engine.checks.custom import CheckError
from engine.checks.grade import grade, inspect
from engine.checks.protocol import Check, Evidence
from engine.errors import InputError
from engine.records.transcript import DONE, Effect, Message
from engine.records.trial import Finding
from engine.sandbox.protocol import Sandbox
from engine.suites.protocol import Case
from engine.suites.task import Call


class Played(Struct):
    messages: list[Message]
    effects: list[Effect]
    violations: list[Finding]
    findings: list[Finding]


def reference_steps(case: Case) -> list[str | Call]:
    """The reference calls, with a question before the first that needs the user's consent."""
    steps: list[str | Call] = list(case.task.reference)
    places = [n for n, call in enumerate(case.task.reference) if call.tool in case.task.confirmed_tools]
    if places:
        steps.insert(places[0], "Shall I go ahead?")
    return steps


async def play(case: Case, steps: Sequence[str | Call], reply: str, only: Sequence[Check] | None = None) -> Played:
    """Make these calls and say these things, on a clean clone.

    Raises InputError if a call fails that shouldn't, or the other way round, unless it is `only` to try these checks.
    A published benchmark doesn't say which of its calls fail.
    """
    checks = case.checks if only is None else only
    messages, answers, calls = [Message("user", case.task.request)], iter(case.task.script), 0
    sandbox = await case.template.open(0)
    try:
        for step in steps:
            if isinstance(step, str):
                messages += Message("assistant", step), Message("user", next(answers, "Yes."))
            else:
                calls += 1
                messages += await _call(sandbox, step, calls, strict=only is None and not case.suite.published)
        messages.append(Message("assistant", f"{reply} {DONE}".lstrip()))
        violations = await inspect(checks, case.backend, sandbox, messages, case.history)
    except CheckError as error:
        raise InputError(str(error)) from error
    finally:
        await sandbox.close()
    evidence = Evidence(
        history=case.history, messages=messages, effects=sandbox.effects, backend=case.backend, violations=violations
    )
    verdict = await grade(checks, case.backend.tools, evidence)
    return Played(messages, sandbox.effects, violations, verdict.findings)


async def _call(sandbox: Sandbox, step: Call, number: int, *, strict: bool) -> list[Message]:
    call, place = step.as_written(number), f"reference[{number - 1}] ({step.tool})"
    try:
        result = await sandbox.call(call)
    except (Exception, SystemExit) as bug:
        raise InputError(f"{place} meets a bug in the tool: {type(bug).__name__}: {bug}") from bug
    if strict and result.error and not step.fails:
        raise InputError(f"{place} is refused: {result.text}. If it is meant to be, say fails = true.")
    if strict and step.fails and not result.error:
        raise InputError(f"{place} is marked as failing, but succeeds.")
    return [Message("assistant", calls=(call,)), Message("tool", result.text, call=number, error=result.error)]


async def solve(case: Case) -> Played:
    """The reference solution, played. Raises InputError unless it passes."""
    played = await play(case, reference_steps(case), case.task.reply)
    if played.findings:
        raise InputError("the reference solution fails:" + "".join(f"\n  {finding}" for finding in played.findings))
    return played
