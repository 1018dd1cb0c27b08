"""What particular vendors require, against the strict provider, which knows each by the model's name."""

import json

import pytest

from benchmarks.provider import Answer, Call
from engine.errors import ModelStopped
from engine.records.transcript import Message, Prompt, ToolSpec
from engine.records.values import digest
from tests.models.calling import HELLO, Meter, ask, converse, every_wire, greet, look_up_twice, route, served

pytestmark = pytest.mark.anyio

KEEP = {"keep_bodies": True}
PROPERTIES = {
    "$filter": {"type": "string", "description": "A condition.", "examples": ["id eq 7"]},
    "$top": {"type": "integer"},
    "_top": {"type": "integer"},
    "examples": {"type": "array", "items": {"anyOf": [{"type": "integer", "examples": [1]}]}},
}
SEARCH = Prompt(
    ("Search.",), (ToolSpec("search", "", {"type": "object", "properties": PROPERTIES, "required": ["$filter"]}),)
)
CLAUDE = {"api": "anthropic-messages", "model": "claude-opus-5-5"}
ROUTED_CLAUDE = {"api": "openai-chat", "model": "anthropic/claude-opus-5-5"}


async def search(arguments, **settings):
    """The arguments that reach the tool when the model calls it, and the requests of the conversation."""

    def script(request):
        return Answer("Found.") if request.step else Answer(calls=[Call("search", arguments)])

    async with served(script, KEEP, **settings) as (provider, model, _):
        chat = model.start(SEARCH, Meter())
        [call] = (await chat.reply(HELLO)).calls
        await chat.reply([Message("tool", "[]")])
    return call.arguments, provider.bodies


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "settings", [CLAUDE, ROUTED_CLAUDE, {"model": "gemini-3.5-flash"}, {"model": "google/gemini-3.5-flash"}], ids=str
)
async def test_a_parameter_name_that_is_refused_changes_on_the_wire_alone(settings, stream):
    arguments = {"$filter": "id eq 7", "examples": [1]}
    received, (_, second) = await search(arguments, stream=stream, **settings)
    assert json.loads(received) == arguments
    assert "$filter" not in json.dumps(second)
    assert '"required": ["_filter"]' in json.dumps(second)


@pytest.mark.parametrize(
    ("written", "received"),
    [('{"_top": 1.50, "_top_2": 1e400}', '{"_top":1.50,"$top":1e400}'), ('{"_filter": "a', '{"_filter": "a')],
)
async def test_renaming_keeps_names_apart_and_values_as_written(written, received):
    assert (await search(written, **ROUTED_CLAUDE))[0] == received


async def test_gemini_gets_examples_in_descriptions_and_other_models_get_the_schema_unchanged():
    _, (gemini, _) = await search({}, model="gemini-3.5-flash")
    _, (other, _) = await search({}, model="deepseek-v4-pro")
    properties = gemini["tools"][0]["function"]["parameters"]["properties"]
    assert properties["_filter"] == {"type": "string", "description": 'A condition. Examples: ["id eq 7"]'}
    assert "examples" in properties
    assert other["tools"][0]["function"]["parameters"] == SEARCH.tools[0].parameters


@pytest.mark.parametrize(
    "settings",
    [
        {"api": "openai-responses", "model": "gpt-6.3-astra"},
        ROUTED_CLAUDE,
        ROUTED_CLAUDE | {"params": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}},
        CLAUDE | {"params": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}},
    ],
    ids=str,
)
async def test_a_later_call_reads_all_of_the_call_before_it_from_the_cache(settings):
    meter = Meter()
    async with served(look_up_twice, KEEP, **settings) as (provider, model, _):
        await converse(model, meter)
    _, before, last = meter.spends
    assert last.cached_input == before.input + before.cached_input + before.cache_write
    assert json.dumps(provider.bodies[0]).count('"1h"') == (2 if "params" in settings else 0)


@pytest.mark.parametrize("settings", [CLAUDE, ROUTED_CLAUDE], ids=str)
async def test_cache_marks_can_be_turned_off(settings):
    async with served(greet, KEEP, params={"cache_control": False}, **settings) as (provider, model, _):
        await ask(model)
    assert "cache_control" not in json.dumps(provider.bodies)


@pytest.mark.parametrize(("name", "role"), [("gpt-5.4", "developer"), ("qwen3.8-27b", "system")])
async def test_a_response_s_input_opens_with_the_system_prompt(name, role):
    async with served(greet, KEEP, api="openai-responses", model=name) as (provider, model, _):
        await ask(model)
    assert provider.bodies[0]["input"][0]["role"] == role


@pytest.mark.parametrize("stream", [False, True])
async def test_azure_gets_its_encrypted_reasoning_back(stream, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    async with served(look_up_twice, preset="azure", stream=stream) as (_, model, _):
        assert len(await converse(model)) == 3


@pytest.mark.parametrize(
    ("name", "params", "sent"),
    [
        ("claude-opus-5-5", {}, 128_000),
        ("claude-sonnet-4-6", {}, 128_000),
        ("claude-haiku-4-5-20251001", {}, 64_000),
        ("claude-opus-5-5", {"max_tokens": 16_384}, 16_384),
        ("local", {}, 16_384),
    ],
)
async def test_claude_may_write_all_that_it_can_unless_a_cap_is_set(name, params, sent):
    def long_winded(request):
        return Answer("word " * 20_000)

    async with served(long_winded, KEEP, api="anthropic-messages", model=name, params=params) as (provider, model, _):
        reply = await ask(model)
    assert provider.bodies[0]["max_tokens"] == sent
    assert reply.stop == ("length" if sent == 16_384 else "complete")


def test_what_is_added_for_a_vendor_leaves_the_pins_of_older_runs_alone():
    assert digest(route(**CLAUDE).pin()["params"]) == digest({"max_tokens": 16384})
    assert route(preset="azure").pin()["params"] == {"store": False}


@every_wire
@pytest.mark.parametrize("name", ["gemini-3.5-flash", "google/gemini-3.5-flash"])
async def test_a_call_that_the_server_withholds_as_malformed_gets_no_second_try(api, stream, name):
    async with served(lambda _: Answer(stop="malformed_call"), api=api, stream=stream, model=name) as (
        provider,
        model,
        _,
    ):
        reply = await ask(model)
    assert (reply.text, reply.calls, reply.stop) == ("", (), "complete")
    assert provider.stats.total.requests == 1


async def test_deepseek_s_content_risk_is_a_content_filter():
    async with served(greet, {"upcoming": ["filtered"]}, model="deepseek-v4-pro") as (_, model, _):
        assert (await ask(model)).stop == "content_filter"


async def test_azure_s_lack_of_capacity_inside_a_200_is_waited_out_and_uses_no_retry():
    async with served(greet, {"upcoming": ["no_capacity"] * 2}, api="openai-responses", retries=0) as (_, model, _):
        assert (await ask(model)).text == "Hi"


async def test_gemini_s_daily_quota_stops_the_model_at_once():
    async with served(greet, {"trouble": {"*": "daily_quota"}}, model="gemini-3.5-flash") as (provider, model, _):
        with pytest.raises(ModelStopped, match="Raise the daily quota"):
            await ask(model)
    assert provider.stats.total.requests == 1
