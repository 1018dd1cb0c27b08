"""Running a task's reference solution, with no model."""

from collections.abc import Sequence

from msgspec import Struct

from engine.checks.grade import grade, inspect
from engine.checks.protocol import Evidence
from engine.errors import InputError
from engine.records.transcript import DONE, Effect, Message
from engine.records.trial import Finding
from engine.suites.protocol import Case
from engine.suites.task import Call


class Outcome(Struct):
    messages: list[Message]
    effects: list[Effect]
    violations: list[Finding]
    findings: list[Finding]


async def play(case: Case, calls: Sequence[Call], reply: str) -> Outcome:
    """Make these calls on a clean clone. Raises InputError if one fails that shouldn't, or the other way round."""
    messages = [Message("user", case.task.request)]
    sandbox = await case.template.open(0)
    try:
        for number, step in enumerate(calls, 1):
            call, place = step.as_written(number), f"reference[{number - 1}] ({step.tool})"
            try:
                result = await sandbox.call(call)
            except (Exception, SystemExit) as bug:
                raise InputError(f"{place} meets a bug in the tool: {type(bug).__name__}: {bug}") from bug
            if result.error and not step.fails:
                raise InputError(f"{place} is refused: {result.text}. If it is meant to be, say fails = true.")
            if step.fails and not result.error:
                raise InputError(f"{place} is marked as failing, but succeeds.")
            messages += (
                Message("assistant", calls=(call,)),
                Message("tool", result.text, call=number, error=result.error),
            )
        messages.append(Message("assistant", f"{reply} {DONE}".lstrip()))
        violations = await inspect(case.checks, sandbox, messages)
    finally:
        await sandbox.close()
    evidence = Evidence(messages=messages, effects=sandbox.effects, violations=violations)
    verdict = await grade(case.checks, case.backend.tools, evidence)
    return Outcome(messages, sandbox.effects, violations, verdict.findings)


async def solve(case: Case) -> Outcome:
    """The reference solution's outcome. Raises InputError unless it passes."""
    outcome = await play(case, case.task.reference, case.task.reply)
    if findings := outcome.findings:
        raise InputError("the reference solution fails:" + "".join(f"\n  {finding}" for finding in findings))
    return outcome
