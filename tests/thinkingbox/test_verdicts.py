"""Our one comparison must agree with upstream's hash on every trajectory."""

import copy
import random

import anyio
import pytest

from engine.grading.state import compare
from tests.thinkingbox.reference import call, golden_calls, play, recorded

pytestmark = pytest.mark.anyio

ODD_VALUES = [None, "", "null", "[]", "NaN", "25.00", 25, 25.0, 0.1 + 0.2, -1, True, [], ["b", "a"], "9" * 30]


async def test_every_initial_and_golden_hash_is_upstreams(cases):
    goldens = recorded("golden.jsonl")
    assert [golden["task"] for golden in goldens] == list(cases) and len(cases) == 507
    for golden in goldens:
        case = cases[golden["task"]]
        assert (await case.template.open(0)).upstream_hash() == golden["initial_hash"], case.id
        sandbox, findings = await play(case, golden_calls(case))
        assert (sandbox.upstream_hash(), findings) == (golden["golden_hash"], []), case.id
        assert (case.backend.name, len(case.task.rubrics)) == (f"tb-{golden['domain']}", golden["rubrics"])


async def test_every_recorded_verdict_is_ours_and_each_failure_says_where(cases):
    mutants = recorded("mutants.jsonl")
    assert len(mutants) == 2498
    for mutant in mutants:
        case = cases[mutant["task"]]
        _, findings = await play(case, [(step["tool"], step["arguments"]) for step in mutant["calls"]])
        assert (not findings) == mutant["passes"], (case.id, mutant["kind"], findings)
        assert all(finding.table in case.backend.schema and finding.text for finding in findings)


def test_doing_nothing_passes_one_task(suite):
    passed = [case.id for case in suite.cases if not compare(case.expectation, [])]
    assert passed == ["sandbox_neobank_support_v1_group1.py:test_he_017"]


def disturbed(case, rng):
    """The golden calls with one slip, of kinds that the recorded trajectories lack."""
    calls = copy.deepcopy(golden_calls(case))
    tool, arguments = rng.choice([step for step in calls if case.backend.tools[step[0]].writes] or calls)
    fields = arguments.get("item") or arguments
    name = rng.choice(list(fields))
    match rng.choice(["odd", "odd", "respell", "respell", "delete", "recreate", "shuffle"]), fields[name]:
        case "odd", _:
            fields[name] = rng.choice(ODD_VALUES)
        case "respell", _:
            name = rng.choice([name for name, value in fields.items() if type(value) in (int, float, list)] or [name])
            value = fields[name]
            spellings = [value[::-1], value * 2] if type(value) is list else [f"{value}0", f"{value}.0", str(value)]
            fields[name] = rng.choice([*spellings, value * (1 + 2e-16)] if type(value) is float else spellings)
        case "delete", _:
            deletion = {"table": rng.choice(["tickets", "users"]), "id": str(rng.randint(1, 8))}
            calls.insert(rng.randint(0, len(calls)), ("zendesk_delete_item", deletion))
        case "recreate", _:
            calls += [(tool, arguments), ("zendesk_delete_item", {"table": "tickets", "id": str(rng.randint(6, 8))})]
        case _:
            rng.shuffle(calls)
    return calls


@pytest.mark.filterwarnings("error")
async def test_findings_agree_with_upstreams_hash_on_odd_trajectories(suite):
    rng = random.Random(1)
    verdicts = []
    for case in suite.cases:
        golden = case.golden_sandbox().upstream_hash()
        for _ in range(3):
            calls = disturbed(case, rng)
            sandbox, findings = await play(case, calls)
            assert (not findings) == (sandbox.upstream_hash() == golden), (case.id, calls, findings)
            assert all(case.backend.tools[calls[effect.call - 1][0]].writes for effect in sandbox.effects)
            verdicts.append(not findings)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


async def test_a_wrong_value_names_its_field_and_call(cases):
    case = cases["sandbox_external_retail_group1.py:test_case_ST002_001"]
    create, (tool, update) = golden_calls(case)
    _, [finding] = await play(case, [create, (tool, update | {"item": {"status": "hold"}})])
    assert (finding.kind, finding.place, finding.call) == ("wrong", "zendesk_tickets[6].status", 2)
    assert (finding.actual, finding.expected) == ("hold", update["item"]["status"])


async def test_interleaved_trials_see_only_their_own_writes(suite):
    async def trial(case, calls, results):
        sandbox = await case.template.open(0)
        for tool, arguments in calls:
            await anyio.lowlevel.checkpoint()
            results.append((await call(sandbox, tool, arguments)).text)
        results.append(sandbox.upstream_hash())

    plans = [(case, golden_calls(case)[skip:]) for case in suite.cases[::5] for skip in (0, 0, 1, 100)]
    alone, together = [[] for _ in plans], [[] for _ in plans]
    for plan, results in zip(plans, alone, strict=True):
        await trial(*plan, results)
    async with anyio.create_task_group() as group:
        for plan, results in zip(plans, together, strict=True):
            group.start_soon(trial, *plan, results)
    assert together == alone
    assert alone[0::4] == alone[1::4]
