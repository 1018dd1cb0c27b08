import json

import pytest

from engine.suites.validate import problems
from tests.tau2.reference import IDLE_PASSES, IDLE_PASSES_ALL_BUT_THE_JUDGE, graded, shared

pytestmark = pytest.mark.anyio


async def test_every_verdict_is_upstreams(cases):
    trials = [json.loads(line) for line in shared("verdicts.jsonl").read_text().splitlines()]
    unlike, side_effects = [], 0
    for trial in trials:
        case = cases[f"tau2/{trial['domain']}/{trial['task']}"]
        calls = [(call["by"], call["tool"], call["arguments"]) for call in trial["calls"]]
        findings, evidence = await graded(case, calls, trial["said"])
        if bool(findings) == bool(trial["reward"]):
            unlike.append((case.id, trial["edit"], [str(finding) for finding in findings]))
        if trial["domain"] == "telecom" and not findings and "side_effect" in evidence.flags:
            side_effects += 1
    assert len(trials) == 2422
    assert unlike == []
    assert side_effects == 54


def test_the_tasks_that_an_idle_agent_passes_are_known(cases):
    assert {name for name, case in cases.items() if case.idle_passes} == IDLE_PASSES


async def test_validate_names_them_and_accepts_golden_calls_that_fail(cases):
    assert await problems(cases["tau2/airline/0"]) == ["an agent that does nothing passes."]
    for name in IDLE_PASSES_ALL_BUT_THE_JUDGE:
        assert await problems(cases[name]) == ["an agent that does nothing passes all but the judge."]
    assert await problems(cases["tau2/retail/64"]) == []
