"""Conversations with the strict provider, which refuses a history that lacks its reasoning or a call's result."""

import json

import pytest

from benchmarks.provider import Answer, Call
from engine.models.protocol import Reply
from engine.records.transcript import Message, Prompt
from tests.models.calling import (
    HELLO,
    PROMPT,
    SCHEMA,
    Meter,
    ask,
    converse,
    every_api,
    every_wire,
    greet,
    look_up_twice,
    served,
)

pytestmark = pytest.mark.anyio


@every_wire
async def test_text_and_several_calls_stay_one_message_with_its_reasoning(api, stream):
    async with served(look_up_twice, api=api, stream=stream) as (provider, model, _):
        first, _, last = await converse(model)
    assert (first.text, first.stop) == ("Step 0", "complete")
    assert [(call.name, json.loads(call.arguments)["id"]) for call in first.calls] == [("look_up", 0), ("look_up", 9)]
    assert last.text == 'Results: {"id":0},{"id":9},{"id":1},{"id":9}'
    assert provider.stats.total.requests == 3
    assert first.seconds > 0


@every_wire
async def test_usage_lands_in_disjoint_buckets_and_the_cache_is_hit(api, stream):
    meter = Meter()
    async with served(look_up_twice, {"served": {"m": "m-2026"}}, api=api, stream=stream) as (provider, model, _):
        await converse(model, meter)
    spends, total = meter.spends, provider.stats.total
    assert sum(spend.input + spend.cached_input + spend.cache_write for spend in spends) == total.input_tokens
    assert sum(spend.output + spend.reasoning for spend in spends) == total.output_tokens
    assert spends[-1].cached_input > 1000
    assert all(spend.reasoning and spend.calls == 1 and spend.usd is None for spend in spends)
    assert all("output_tokens" in raw or "completion_tokens" in raw for raw in meter.raw)
    assert meter.served == ["m-2026"] * 3


@every_wire
@pytest.mark.parametrize("reasoning", [False, True])
async def test_an_empty_reply_is_a_reply_and_the_conversation_goes_on(api, stream, reasoning):
    async with served(lambda _: Answer(), {"reasoning": reasoning}, api=api, stream=stream) as (provider, model, _):
        chat = model.start(PROMPT, Meter())
        replies = [await chat.reply(HELLO), await chat.reply([Message("guard", "")])]
    assert [(reply.text, reply.calls, reply.stop) for reply in replies] == [("", (), "complete")] * 2
    assert provider.stats.total.requests == 2


@every_wire
async def test_calls_cut_off_by_the_token_limit_are_not_run_or_echoed(api, stream):
    def script(request):
        return Answer("Let me", [Call("look_up", '{"id": ')], "length")

    async with served(script, api=api, stream=stream) as (_, model, _):
        chat = model.start(PROMPT, Meter())
        await chat.reply(HELLO)
        reply = await chat.reply(HELLO)
    assert (reply.text, reply.calls, reply.stop) == ("Let me", (), "length")


@every_wire
async def test_a_refusal_and_an_overflow_are_the_models_own_outcomes(api, stream):
    async with served(lambda _: Answer("No.", stop="refusal"), api=api, stream=stream) as (provider, model, _):
        assert (await ask(model)).stop == "refusal"
        provider.scripts = lambda _: Answer("Hi")
        chat = model.start(PROMPT, Meter())
        await chat.reply(HELLO)
        provider.settings.context_tokens = 10
        assert await chat.reply(HELLO) == Reply("", stop="context_overflow")
    assert provider.stats.total.requests == 3


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize("arguments", ['{"id": "A1', "[1]"])
async def test_malformed_calls_reach_the_episode_as_written_and_go_back_well_formed(api, arguments):
    heard = []

    def script(request):
        heard.extend(call for turn in request.messages for call in turn.calls)
        return Answer("Oops") if request.step else Answer(calls=[Call("no.such tool", arguments)])

    async with served(script, api=api) as (_, model, _):
        first, _ = await converse(model)
    assert [(call.name, call.arguments) for call in first.calls] == [("no.such tool", arguments)]
    assert [(call.tool, call.arguments) for call in heard] == [("no_such_tool", "{}")]


@every_wire
async def test_odd_characters_survive_both_ways(api, stream):
    async with served(lambda request: Answer(request.opening), api=api, stream=stream) as (_, model, _):
        reply = await ask(model, text='a\u2028b\x85c\n\ndata: "é😀" \ud800')
    assert reply.text == 'a\u2028b\x85c\n\ndata: "é😀" \ufffd'


@every_api
@pytest.mark.parametrize("prompt", [Prompt(()), Prompt(("Judge.",)), Prompt((), PROMPT.tools)])
async def test_a_prompt_may_lack_tools_or_a_system_message(api, prompt):
    async with served(greet, {"keep_bodies": True}, api=api) as (provider, model, _):
        assert (await model.start(prompt, Meter()).reply(HELLO)).text == "Hi"
    assert ("tools" in provider.bodies[0]) == bool(prompt.tools)


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("openai-chat", {"messages"}),
        ("openai-responses", {"input", "store"}),
        ("anthropic-messages", {"messages", "system", "max_tokens", "cache_control"}),
    ],
)
async def test_params_and_schemas_go_as_given_and_nothing_is_added(api, fields):
    sent = []
    params = {"metadata": {"user_id": "7"}}
    async with served(greet, {"keep_bodies": True}, api=api, params=params) as (provider, model, providers):
        providers.on_request = lambda url, body: sent.append((url, json.loads(body)))
        await ask(model)
    [(url, body)] = sent
    assert url.startswith(provider.url)
    assert provider.bodies == [body]
    assert body.keys() == {"model", "metadata", "tools", *fields}
    tool = body["tools"][0].get("function", body["tools"][0])
    assert tool.get("parameters", tool.get("input_schema")) == SCHEMA
