"""What an agent meets."""

import json
import os
import threading

import anyio
import pytest

from engine.suites.thinkingbox.suite import load_checkout
from tests.thinkingbox.reference import call, checkout, golden_calls, play, recorded

pytestmark = pytest.mark.anyio


async def test_prompts_results_and_verdicts_equal_those_of_tb_infer(cases):
    answered = 0
    for trial in recorded("tb-infer-sample.jsonl"):
        case, messages = cases[trial["uid"]], trial["messages"]
        assert [message["content"] for message in messages[:3]] == [*case.backend.instructions, case.task.request]
        responses = [message["content"] for message in messages if message["T"] == "ToolResponse"]
        made = [(made["name"], made["arguments"]) for message in messages for made in message.get("tool_calls", ())]
        sandbox = await case.template.open(0)
        assert [(await call(sandbox, *step)).text for step in made[: len(responses)]] == responses
        answered += len(responses)
        if not trial["is_system_error"]:
            assert (not (await play(case, made))[1]) == trial["test_result"]["result"]
    assert answered > 50


def test_each_backend_lists_the_ending_tool_and_then_its_own(first_cases):
    counts = {"tb-retail": 33, "tb-travel": 38, "tb-insurance": 33, "tb-neobank": 32, "tb-consulting": 27}
    for name, count in counts.items():
        tools = list(first_cases[name].backend.tools.values())
        assert [tool.ends for tool in tools] == [True] + [False] * count
        for schema in (tool.parameters for tool in tools):
            assert schema["additionalProperties"] is False
            assert not any("title" in part for part in (schema, *schema["properties"].values()))


def test_only_tools_marked_as_writing_have_effects(suite, first_cases):
    for case in suite.cases:
        for effect in case.golden_sandbox().effects:
            assert case.backend.tools[case.task.reference[effect.call - 1].tool].writes
    tools = first_cases["tb-retail"].backend.tools
    marks = [(tools[name].writes, tools[name].irreversible) for name in ("get_order", "create_rma", "create_refund")]
    assert marks == [(False, False), (True, False), (True, True)]


async def test_a_refused_call_is_an_error_in_upstreams_shape_and_prints_nothing(first_cases, capfd):
    sandbox = await first_cases["tb-retail"].template.open(0)
    result = await call(sandbox, "get_order", {})
    assert result.error and list(json.loads(result.text)) == ["error", "tool"]
    assert not sandbox.effects and capfd.readouterr() == ("", "")


async def test_warranties_are_judged_by_the_scenarios_date(cases):
    """Each of these ends between the scenario's date and the release's, so a real clock would say it has expired."""
    checked = 0
    for case in cases.values():
        sandbox = await case.template.open(0)
        for contract in case.task.rows.get("external_retail_toolset_extend_models_warranty_contracts", ()):
            if contract["start_date"] < "2025-10-01" and "2025-10-02" < contract["end_date"] < "2026-08-17":
                arguments = {"order_id": contract["order_id"], "sku": contract["sku"]}
                assert json.loads((await call(sandbox, "check_warranty_coverage", arguments)).text)["has_coverage"]
                checked += 1
    assert checked


async def test_a_table_without_ids_is_keyed_by_position(suite):
    case, effect = next(
        (case, effect)
        for case in suite.cases
        for effect in case.golden_sandbox().effects
        if not case.backend.schema[effect.table].key
    )
    assert list(effect.key) == ["position"]
    _, findings = await play(case, [step for n, step in enumerate(golden_calls(case), 1) if n != effect.call])
    assert ("missing", effect.table) in {(finding.kind, finding.table) for finding in findings}


async def search(case, query, **options):
    tool = next(name for name in case.backend.tools if name.endswith("search_policy"))
    result = await call(await case.template.open(0), tool, {"query": query, **options})
    return json.loads(result.text)["snippets"]


async def test_each_backend_searches_its_own_policies(first_cases):
    for case in first_cases.values():
        documents = case.backend.policies.documents
        assert len(await search(case, 'zzz "AND( *')) == 3
        hits = await search(case, "approval of a refund or access", max_results=5)
        assert len(hits) == 5 and all(hit["text"] == documents[hit["source"]] for hit in hits)
        assert [hit["vector_distance"] for hit in hits] == sorted(hit["vector_distance"] for hit in hits)
    assert "Installation" in (await search(first_cases["tb-retail"], "reschedule installations"))[0]["source"]


@pytest.mark.skipif(not os.environ.get("STATECHECK_EMBEDDING"), reason="set STATECHECK_EMBEDDING=1 to fetch the model")
async def test_the_embedding_finds_a_policy_by_meaning_off_the_event_loop(suite, monkeypatch):
    embedded = load_checkout(checkout(), search="embedding")
    case = embedded.cases[0]
    index, threads = case.backend.policies.index, []
    rank = index.rank
    monkeypatch.setattr(index, "rank", lambda query: threads.append(threading.current_thread()) or rank(query))
    with anyio.fail_after(300):
        assert "Warranty" in (await search(case, "my fridge is faulty, is it guaranteed?"))[0]["source"]
    assert threads and threading.current_thread() not in threads
    assert case.backend.digest != suite.cases[0].backend.digest
    assert not any("BM25" in note for note in embedded.notes)
