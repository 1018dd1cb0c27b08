"""Habits of particular hosted providers, which the strict provider lacks."""

import json

import pytest

from engine.errors import ModelStopped, ProviderError
from engine.models.providers import Providers
from tests.models.calling import HELLO, PROMPT, Canned, Meter, ask_once, completion, converse, http, route, sse
from tests.models.test_replies import call, chunk, echoed

pytestmark = pytest.mark.anyio

USAGE = {"input_tokens": 10, "output_tokens": 2}


def message(stop, *content):
    return http({"content": content, "stop_reason": stop, "usage": USAGE})


def text(words):
    return {"type": "text", "text": words}


async def test_the_blank_lines_that_keep_a_plain_call_alive_are_skipped():
    async with Canned(http(b"\n         \n" * 500 + json.dumps(completion()).encode())) as server:
        assert (await ask_once(server.url, retries=0)).text == "Hi"


async def test_whole_calls_streamed_without_ids_stay_apart():
    stream = sse(*[chunk(tool_calls=[call("", f'{{"id":{n}}}', index=0)]) for n in (1, 2)], chunk("stop"))
    (first, _), _ = await echoed(stream)
    assert [each.arguments for each in first.calls] == ['{"id":1}', '{"id":2}']


async def test_a_name_that_is_repeated_in_each_fragment_starts_no_new_call():
    stream = sse(*[chunk(tool_calls=[call("", part, index=0)]) for part in ('{"a":', "{}", "}", "")], chunk("stop"))
    (first, _), _ = await echoed(stream)
    assert [each.arguments for each in first.calls] == ['{"a":{}}']


async def test_encrypted_reasoning_is_never_joined():
    details = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in ("abc", "def")]
    _, sent = await echoed(sse(*[chunk(reasoning_details=[d]) for d in details], chunk("stop", tool_calls=[call("a")])))
    assert sent[0]["reasoning_details"] == details


@pytest.mark.parametrize(
    ("finish", "stop"),
    [
        ("content_filter: PROHIBITED_CONTENT", "content_filter"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "complete"),
    ],
)
async def test_gemini_s_filtered_and_malformed_replies_are_the_model_s_own_and_not_rolled_again(finish, stop):
    async with Canned(http(completion(choices=[{"finish_reason": finish}]))) as server:
        reply = await ask_once(server.url, retries=0)
    assert (reply.text, reply.calls, reply.stop) == ("", (), stop)


@pytest.mark.parametrize("reason", ["max_messages", "reasoning_deadline_exceeded"])
async def test_a_response_that_met_a_limit_is_not_paid_for_again(reason):
    response = {"status": "incomplete", "incomplete_details": {"reason": reason}, "output": [], "usage": USAGE}
    async with Canned(http(response)) as server:
        assert (await ask_once(server.url, api="openai-responses", retries=0)).stop == "length"


async def test_a_response_that_used_its_whole_cap_is_cut_off_whatever_its_status_says():
    half = {"type": "function_call", "call_id": "a", "name": "look_up", "arguments": '{"id'}
    response = {"status": "completed", "output": [half], "usage": {"input_tokens": 9, "output_tokens": 64}}
    async with Canned(http(response)) as server:
        capped = await ask_once(server.url, api="openai-responses", params={"max_output_tokens": 64})
        within = await ask_once(server.url, api="openai-responses", params={"max_output_tokens": 65})
    assert (capped.stop, capped.calls) == ("length", ())
    assert (within.stop, len(within.calls)) == ("complete", 1)


FAILED_CALL = {"error": {"code": "tool_use_failed", "failed_generation": 'look_up{"id": invalid model'}}


@pytest.mark.parametrize(
    "bad",
    [
        http(FAILED_CALL, 400),
        sse(chunk(reasoning="Hm."), FAILED_CALL),
        http({"error": {"message": "error parsing tool call: raw='{id'"}}, 500),
    ],
    ids=["400", "in a stream", "500"],
)
async def test_a_malformed_call_that_comes_back_as_an_error_is_an_empty_reply_with_no_second_try(bad):
    async with Canned(bad, http(completion())) as server:
        reply = await ask_once(server.url)
    assert (reply.text, reply.calls, reply.stop) == ("", (), "complete")
    assert len(server.bodies) == 1


async def test_an_error_that_follows_the_output_cap_leaves_the_reply_cut_off_and_graded():
    async with Canned(sse(chunk("length"), {"error": {"code": 400, "message": "Token limit reached"}})) as server:
        assert (await ask_once(server.url)).stop == "length"


async def test_a_blank_block_still_parts_the_words_around_it():
    async with Canned(message("end_turn", text("Order"), text(" "), text("7"))) as server:
        assert (await ask_once(server.url, api="anthropic-messages")).text == "Order 7"


async def test_a_paused_turn_is_sent_back_and_continued():
    search = {"type": "server_tool_use", "id": "s", "name": "search", "input": {}}
    paused = sse(
        {"type": "message_start", "message": {"usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": text("One. ")},
        {"type": "content_block_start", "index": 1, "content_block": search},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": '{"q":1}'}},
        {"type": "message_delta", "delta": {"stop_reason": "pause_turn"}},
    )
    meter = Meter()
    async with Canned(paused, message("end_turn", text("Two."))) as server:
        reply = await ask_once(server.url, meter, api="anthropic-messages")
    assert (reply.text, reply.stop, meter.abandoned) == ("One. Two.", "complete", [False, False])
    sent_back = {"role": "assistant", "content": [text("One. "), search | {"input": {"q": 1}}]}
    assert server.bodies[1]["messages"][1:] == [sent_back]


async def test_a_turn_that_pauses_for_ever_ends_as_too_long():
    async with Canned(message("pause_turn", text("."))) as server, Providers() as providers:
        chat = providers.model(route(server.url, api="anthropic-messages")).start(PROMPT, Meter())
        reply = await chat.reply(HELLO)
    assert (reply.stop, reply.text) == ("length", "." * len(server.bodies))


async def test_the_error_that_openrouter_wraps_is_shown():
    error = {"message": "Provider returned error", "metadata": {"raw": "tools[3] is not valid"}}
    async with Canned(http({"error": error}, 400)) as server:
        with pytest.raises(ProviderError, match=r"tools\[3\] is not valid"):
            await ask_once(server.url)


async def test_a_key_in_the_query_is_removed_as_it_was_sent():
    async with Canned(http(b"Cannot POST /v1/chat/completions?key=hunter2%2Bhunter2%3D", 404)) as server:
        with pytest.raises(ModelStopped, match="Cannot POST") as caught:
            await ask_once(server.url + "?key=hunter2%2Bhunter2%3D")
    assert "hunter2" not in str(caught.value)


async def test_a_call_id_that_comes_again_in_a_later_turn_gets_that_turn_s_result():
    turns = [http(completion({"tool_calls": [call("call_0", f'{{"id":{n}}}')]})) for n in (1, 2)]
    async with Canned(*turns, http(completion())) as server, Providers() as providers:
        await converse(providers.model(route(server.url)))
    results = [(sent["tool_call_id"], sent["content"]) for sent in server.bodies[-1]["messages"][3::2]]
    assert results == [("call_0", '{"id":1}'), ("call_0", '{"id":2}')]
