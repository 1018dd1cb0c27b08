"""What tau2-bench's own evaluator says, and how to play a trial without a model."""

import json
import os
from pathlib import Path

import pytest

from engine.checks.grade import grade, inspect
from engine.checks.protocol import Evidence
from engine.records.transcript import Message, ToolCall

IDLE_PASSES = {
    *(f"tau2/airline/{n}" for n in (0, 1, 2, 4, 5, 6, 9, 10, 13, 26, 27, 28, 31, 34, 36, 38, 41, 43, *range(45, 50))),
    *(f"tau2/retail/{n}" for n in (10, 12, 25, 50, 57, 65)),
}
IDLE_PASSES_ALL_BUT_THE_JUDGE = {f"tau2/retail/{n}" for n in (24, 62, 67, 68, 105)}


def checkout():
    if not (path := os.environ.get("TAU2_BENCH")):
        pytest.skip("TAU2_BENCH does not name a checkout of tau2-bench")
    return Path(path).resolve()


def shared(name):
    file = Path(__file__).parents[3] / "shared" / "tau2" / name
    if not file.is_file():
        pytest.skip(f"../shared/tau2/{name} is absent")
    return file


def golden_calls(case):
    return [(action.requestor, action.name, action.arguments) for action in case.criteria.actions]


async def graded(case, calls, said="Done.", ending="user_done"):
    """The findings, and all else that is known of the trial. Each call is (side, tool, arguments)."""
    sandbox, messages = await case.template.open(0), []
    for number, (side, tool, arguments) in enumerate(calls, 1):
        call = ToolCall(tool, json.dumps(arguments), number)
        result = case.refusal(call, side) or await sandbox.call(call)
        messages += Message(side, calls=(call,)), Message("tool", result.text, call=number, error=result.error)
    messages.append(Message("assistant", said))
    violations = await inspect(case.checks, case.backend, sandbox, messages)
    evidence = Evidence(
        messages=messages, effects=sandbox.effects, ending=ending, violations=violations, sandbox=sandbox
    )
    return (await grade(case.checks, case.backend.tools, evidence)).findings, evidence
