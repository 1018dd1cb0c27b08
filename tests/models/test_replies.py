"""The odd replies that real servers give."""

import json
from pathlib import Path

import pytest

from engine.models.dialects import DIALECTS
from engine.models.providers import Providers
from engine.models.settings import Price
from engine.records.spend import Spend
from tests.models.calling import Caller, Canned, ask_once, completion, converse, http, route, sse

pytestmark = pytest.mark.anyio

RECORDED = Path(__file__).parents[3] / "shared" / "local-model" / "replies"
PRICE = Price(input=1, output=10)


def call(call_id, arguments="{}", **fields):
    return {"id": call_id, "type": "function", "function": {"name": "look_up", "arguments": arguments}, **fields}


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


async def echoed(reply, **settings):
    """The replies of a conversation that opens with this one, and the messages that were sent back after it."""
    async with Canned(reply, http(completion())) as server, Providers() as providers:
        replies = await converse(providers.model(route(server.url, **settings)))
    return replies, server.bodies[-1]["messages"][2:]


@pytest.mark.parametrize(
    "bad",
    [
        http({"error": {"message": "Upstream failed", "code": 502}}),
        http([{"error": {"message": "Internal"}}]),
        http({"choices": []}),
        http({"choices": [{"finish_reason": "stop"}]}),
        http(b'{"choices": [{"mess'),
        http(b""),
        http(b"[" * 100_000),
        http(completion(finish="insufficient_system_resource")),
        http(completion(finish=None)),
        http(completion({"content": 7})),
        http(completion({"tool_calls": [{"id": "a"}]})),
        http(completion({"tool_calls": [{"function": {"name": 7}}]})),
        sse(chunk(content="Half")),
        sse(chunk(content="Half"), {"error": {"message": "Lost"}}),
        http(b"<html>Bad gateway</html>", 502),
        b"not HTTP at all\r\n\r\n",
    ],
    ids=lambda reply: repr(reply[-40:]),
)
async def test_a_reply_that_cannot_be_used_is_asked_for_again(bad):
    async with Canned(bad, http(completion())) as server:
        assert (await ask_once(server.url)).text == "Hi"
    assert len(server.bodies) == 2


async def test_every_billed_attempt_is_charged_whether_or_not_it_was_usable():
    caller = Caller()
    replies = http({}, 500), http(completion(finish="aborted")), sse(chunk(content="Ha")), http(completion())
    async with Canned(*replies) as server:
        await ask_once(server.url, caller, price=PRICE)
    billed = Spend(30e-6, 30e-6, calls=1, input=10, output=2)
    assert caller.spends == [billed, Spend(None, None, calls=1, unmetered=1), billed]


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -1}])
async def test_missing_usage_is_an_unknown_cost_and_never_zero(usage):
    caller = Caller()
    async with Canned(http(completion(usage=usage))) as server:
        assert (await ask_once(server.url, caller, price=PRICE)).text == "Hi"
    assert caller.spends == [Spend(None, None, calls=1, unmetered=1)]


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 50, "total_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 30}},
        {"completion_tokens": 20, "total_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 30}},
        {"completion_tokens": 20, "total_tokens": 150, "completion_tokens_details": None},
    ],
)
def test_reasoning_is_reconciled_with_the_total_wherever_it_is_counted(usage):
    spend = DIALECTS["openai-chat"].spend({"prompt_tokens": 100, "prompt_cache_hit_tokens": 60, **usage})
    assert spend == Spend(None, None, calls=1, input=40, cached_input=60, output=20, reasoning=30)


async def test_the_serving_provider_is_named():
    caller = Caller()
    async with Canned(http(completion(provider="Groq"))) as server:
        await ask_once(server.url, caller)
    assert caller.served == ["m via Groq"]


async def test_vendor_reasoning_and_signatures_go_back_untouched():
    message = {
        "content": None,
        "reasoning_content": "",
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "abc"}],
        "tool_calls": [call("a", extra_content={"google": {"thought_signature": "sig"}})],
    }
    _, sent = await echoed(http(completion({**message, "annotations": [], "refusal": None})))
    assert sent[0] == {"role": "assistant", **message}


async def test_repeated_and_missing_call_ids_pair_with_results_by_order():
    calls = [call("a", '{"id":1}'), call("a", '{"id":2}'), call(None, {"id": 3})]
    _, (assistant, *results) = await echoed(http(completion({"tool_calls": calls})))
    assert [(result["tool_call_id"], result["content"]) for result in results] == [
        (each["id"], f'{{"id":{n}}}') for n, each in enumerate(assistant["tool_calls"], 1)
    ]
    assert all(result["tool_call_id"] for result in results)


async def test_streamed_fragments_join_by_index_unless_the_id_changes():
    def thought(**fields):
        return [{"type": "reasoning.text", "index": 0, "format": "v1", **fields}]

    stream = sse(
        {"choices": []},
        chunk(role="assistant", reasoning_details=thought(text="Hm")),
        chunk(role="assistant", reasoning_details=thought(text="m.", signature="s")),
        chunk(tool_calls=[call("a", '{"id"', index=0), call("b", "", index=1)]),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": ":1}"}}]),
        chunk("stop", tool_calls=[call("c", '{"id":3}', index=0)]),
    )
    (first, _), sent = await echoed(stream, stream=True)
    assert [each.arguments for each in first.calls] == ['{"id":1}', "{}", '{"id":3}']
    assert sent[0]["reasoning_details"] == thought(text="Hmm.", signature="s")


async def test_a_very_long_stream_is_read_whole():
    async with Canned(sse(*[chunk(content="word ")] * 20_000, chunk("stop"))) as server:
        assert (await ask_once(server.url, stream=True)).text == " ".join(["word"] * 20_000)


async def test_a_stream_may_hold_comments_and_carriage_returns():
    body = f": waiting\r\n\r\ndata: {json.dumps(chunk('stop', content='Hi'))}\r\n\r\ndata: [DONE]"
    async with Canned(http(body.encode())) as server:
        assert (await ask_once(server.url, stream=True)).text == "Hi"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b'"a\\ud83d b"', "a\ufffd b"),
        (b'"a\xf0\x9f b"', "a\ufffd b"),
        (b'"Hi", "score": NaN', "Hi"),
        (b'"<think>Say <DONE>?</think>\\nHi"', "Hi"),
        (b'"Musing.</think>Hi"', "Hi"),
        (b'"<think>Never closed"', ""),
        (b'"Write <think>x</think>."', "Write <think>x</think>."),
        (b'[{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]', "Hi"),
    ],
)
async def test_reply_text_holds_no_reasoning_and_no_lone_surrogate(content, text):
    async with Canned(http(json.dumps(completion()).encode().replace(b'"Hi"', content))) as server:
        assert (await ask_once(server.url)).text == text
    assert len(server.bodies) == 1


@pytest.mark.skipif(not RECORDED.is_dir(), reason="the recorded llama.cpp replies are absent")
@pytest.mark.parametrize(
    ("number", "api", "stop", "calls"),
    [
        (1, "openai-chat", "complete", 1),
        (2, "openai-responses", "complete", 1),
        (3, "anthropic-messages", "complete", 1),
        (4, "openai-chat", "context_overflow", 0),
        (5, "openai-chat", "length", 0),
    ],
)
async def test_recorded_llama_cpp_replies_are_read(number, api, stop, calls):
    exchange = json.loads(next(RECORDED.glob(f"{number}_*")).read_text())
    async with Canned(http(exchange["response"], exchange["status"])) as server:
        reply = await ask_once(server.url, api=api)
    assert (reply.stop, len(reply.calls)) == (stop, calls)
