"""The odd replies that real servers give."""

import json
from pathlib import Path

import pytest

from engine.errors import ProviderError
from engine.models.dialects import DIALECTS
from engine.models.providers import Providers
from engine.models.settings import Price
from engine.records.spend import Spend
from tests.models.calling import Canned, Meter, ask_once, completion, converse, http, route, sse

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
        http(completion({"content": ""}, finish=None)),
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
    meter = Meter()
    replies = http({}, 500), http(completion(finish="aborted")), sse(chunk(content="Ha")), http(completion())
    async with Canned(*replies) as server:
        await ask_once(server.url, meter, price=PRICE)
    billed = Spend(30e-6, 30e-6, calls=1, input=10, output=2)
    assert meter.spends == [billed, Spend(None, None, calls=1, unmetered=1), billed]


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -1}])
async def test_missing_usage_is_an_unknown_cost_and_never_zero(usage):
    meter = Meter()
    async with Canned(http(completion(usage=usage))) as server:
        assert (await ask_once(server.url, meter, price=PRICE)).text == "Hi"
    assert meter.spends == [Spend(None, None, calls=1, unmetered=1)]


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
    meter = Meter()
    async with Canned(http(completion(provider="Groq"))) as server:
        await ask_once(server.url, meter)
    assert meter.served == ["m via Groq"]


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


def fragment(index=0, call_id=None, name=None, arguments=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


ONE, TWO = ("look_up", '{"id":1}'), ("look_up", '{"id":2}')
FRAGMENTS = {
    "the id changes": ([(0, "a", "look_up", ""), (0, "b", None, '{"id"'), (0, "b", None, ":1}")], [ONE]),
    "the id changes and the name repeats": ([(0, "a", "look_up", '{"id"'), (0, "b", "look_up", ":1}")], [ONE]),
    "the name comes in pieces": ([(0, "a", "look_"), (0, None, "up"), (0, None, None, ONE[1])], [ONE]),
    "the name grows": ([(0, "a", "look_"), (0, "a", *ONE)], [ONE]),
    "the name comes last": ([(0, "a", None, ONE[1]), (0, None, "look_up")], [ONE]),
    "the index changes": ([(0, "a", "look_up", '{"id"'), (1, None, None, ":1}")], [ONE]),
    "the index is dropped": ([(0, "a", "look_up", '{"id"'), (None, None, None, ":1}")], [ONE]),
    "a placeholder comes first": ([(0, "a", "look_up", "{}"), (0, None, None, '{"id"'), (0, None, None, ":1}")], [ONE]),
    "the whole call comes again": ([(0, "a", "look_up", '{"id"'), (0, None, None, ":1}"), (0, "a", *ONE)], [ONE]),
    "the arguments are an object": ([(0, "a", "look_up", {"id": 1})], [ONE]),
    "calls share an id": ([(0, "a", *ONE), (0, "a", *TWO)], [ONE, TWO]),
    "calls have no index": ([(None, "a", *ONE), (None, "b", "look_up"), (None, None, None, TWO[1])], [ONE, TWO]),
    "calls alternate at one index": (
        [(0, "a", "look_up"), (0, "b", "look_up"), (0, "a", None, ONE[1]), (0, "b", None, TWO[1])],
        [ONE, TWO],
    ),
    "the same call is made twice": ([(0, "a", *ONE), (0, "b", *ONE)], [ONE, ONE]),
    "a call follows a malformed one": ([(0, "a", "look_up", "{id"), (0, "b", *TWO)], [("look_up", "{id"), TWO]),
}


@pytest.mark.parametrize("habit", FRAGMENTS)
async def test_calls_are_put_together_however_a_server_splits_them(habit):
    fragments, calls = FRAGMENTS[habit]
    stream = sse(*[chunk(tool_calls=[fragment(*each)]) for each in fragments], chunk("tool_calls"))
    (first, _), (assistant, *results) = await echoed(stream, stream=True)
    assert [(each.name, each.arguments) for each in first.calls] == calls
    assert [each["id"] for each in assistant["tool_calls"]] == [result["tool_call_id"] for result in results]


def thinking(words):
    return [{"type": "thinking", "thinking": [{"type": "text", "text": words}]}]


@pytest.mark.parametrize(
    "contents",
    [
        ["", thinking("All "), thinking("good."), "Can", "celled.", ""],
        [thinking("All good."), [{"type": "text", "text": "Can"}], [{"type": "text", "text": "celled."}]],
        [thinking("All good."), "Can", [{"type": "text", "text": "celled."}]],
    ],
)
async def test_streamed_content_may_mix_lists_and_strings(contents):
    stream = sse(*[chunk(content=content) for content in contents], chunk("stop", tool_calls=[call("a")]))
    (first, _), sent = await echoed(stream, stream=True)
    assert first.text == "Cancelled."
    assert sent[0]["content"] == [*thinking("All good."), {"type": "text", "text": "Cancelled."}]


@pytest.mark.parametrize(
    ("finish", "stop"),
    [
        *[(finish, "complete") for finish in ("eos", "eos_token", "STOP", "end_turn", "", None)],
        ("MAX_TOKENS", "length"),
        ("SAFETY", "content_filter"),
    ],
)
async def test_finish_reasons_are_read_in_every_spelling(finish, stop):
    async with Canned(http(completion(finish=finish))) as server:
        reply = await ask_once(server.url, retries=0)
    assert (reply.text, reply.stop) == ("Hi", stop)


def stream_body(*events, end=""):
    return ("".join(f"data: {json.dumps(event)}\n\n" for event in events) + end).encode()


def test_a_stream_without_a_finish_reason_is_whole_only_with_both_its_usage_and_its_end():
    read, done = DIALECTS["openai-chat"].read, "data: [DONE]\n\n"
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    assert read(stream_body(chunk(content="Hi"), usage, end=done)).reply.text == "Hi"
    for body in (stream_body(chunk(content="Hi"), usage), stream_body(chunk(content="Hi"), end=done)):
        assert read(body).reply is None
        assert read(body).cut


COUNTS = {"prompt_tokens": 1000, "completion_tokens": 50}
CACHED = COUNTS | {"prompt_tokens_details": {"cached_tokens": 900}}


@pytest.mark.parametrize(
    "reply",
    [
        http(completion(usage=CACHED)),
        http(completion(usage=COUNTS | {"cached_tokens": 900})),
        http(completion(usage=COUNTS | {"num_cached_tokens": 900, "prompt_tokens_details": None})),
        http(completion(usage=COUNTS | {"cache_read_input_tokens": "900"})),
        sse({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop", "usage": CACHED}]}),
        sse(chunk("stop", content="Hi") | {"x_groq": {"usage": CACHED}}),
        sse(chunk("stop", content="Hi") | {"usage": CACHED}, {"usage": {"cost": 1, "prompt_tokens": None}}),
    ],
    ids=range(7),
)
async def test_usage_is_found_wherever_a_vendor_puts_it(reply):
    meter = Meter()
    async with Canned(reply) as server:
        await ask_once(server.url, meter, retries=0)
    [spend] = meter.spends
    assert (spend.input, spend.cached_input, spend.output) == (100, 900, 50)


STARTED = {"input_tokens": 10, "output_tokens": 1, "service_tier": "flex", "cost": 0.5}


@pytest.mark.parametrize("end", ["", 'data: {"half', "data: {broken\n\n", 'data: {"error": {"message": "Lost"}}\n\n'])
@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("openai-chat", chunk(content="Ha") | {"usage": STARTED, "service_tier": "flex"}),
        ("openai-responses", {"type": "response.created", "response": {"usage": STARTED, "service_tier": "flex"}}),
        ("anthropic-messages", {"type": "message_start", "message": {"usage": STARTED}}),
    ],
)
def test_a_cut_stream_keeps_the_usage_and_the_tier_that_it_reported(api, event, end):
    answer = DIALECTS[api].read(stream_body(event, end=end))
    assert (answer.reply, answer.cut, answer.usage, answer.tier) == (None, True, STARTED, "flex")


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
        (b'"One. <think>x</think> Two."', "One. Two."),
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
        if stop == "context_overflow":
            with pytest.raises(ProviderError, match="no room for the first call"):
                await ask_once(server.url, api=api)
            return
        reply = await ask_once(server.url, api=api)
    assert (reply.stop, len(reply.calls)) == (stop, calls)
