"""The readable reasoning of a reply, and what the reply took."""

import pytest

from benchmarks.provider import Answer
from engine.models.dialects.reasoning_text import reasoning_in
from tests.models.calling import Canned, Meter, ask, ask_once, completion, every_wire, http, served, sse

pytestmark = pytest.mark.anyio


@every_wire
async def test_every_wire_gives_the_reasoning_and_the_tokens(api, stream):
    meter = Meter()
    async with served(lambda _: Answer("Hi"), api=api, stream=stream) as (provider, model, _):
        reply = await ask(model, meter)
    assert (reply.text, reply.reasoning[:-11]) == ("Hi", "Let me think about all that came before ")
    total = provider.stats.total
    assert (reply.usage.input, reply.usage.output) == (total.input_tokens, total.output_tokens)
    assert reply.usage.ms == int(reply.seconds * 1000)


@pytest.mark.parametrize(
    ("message", "reasoning"),
    [
        ({"reasoning": "Why", "reasoning_content": "Why"}, "Why"),
        ({"reasoning": "Why", "reasoning_content": None}, "Why"),
        ({"reasoning_details": [{"type": "reasoning.text", "text": "Why", "signature": "c2ln"}]}, "Why"),
        ({"reasoning_details": [{"type": "reasoning.summary", "summary": "Why"}]}, "Why"),
        ({"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]}, ""),
        ({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Why"}]}, {"text": "Hi"}]}, "Why"),
        ({"content": "<think>\nWhy\n</think>Hi<think>And</think>"}, "Why\n\nAnd"),
        ({"content": "Why</think>Hi"}, "Why"),
        ({"content": "<think>Why</think>Hi", "reasoning": "Why"}, "Why"),
        ({"reasoning": 7, "reasoning_details": [None, [3]]}, ""),
        ({"reasoning": "Why \ud83d"}, "Why \ufffd"),
    ],
)
async def test_each_vendors_place_for_reasoning_is_read_once(message, reasoning):
    async with Canned(http(completion({"content": "Hi"} | message))) as server:
        reply = await ask_once(server.url)
    assert (reply.text, reply.reasoning) == ("Hi", reasoning)


async def test_reasoning_that_uses_up_the_cap_is_kept():
    async with Canned(http(completion({"content": "<think>First I"}, "length"))) as server:
        reply = await ask_once(server.url)
    assert (reply.text, reply.reasoning, reply.stop) == ("", "First I", "length")


async def test_a_long_stream_gives_all_its_reasoning_and_uncounted_tokens_stay_unknown():
    words = [f"word{n} " for n in range(500)]
    deltas = [{"choices": [{"delta": {"reasoning_content": word}}]} for word in words]
    async with Canned(sse(*deltas, {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]})) as server:
        reply = await ask_once(server.url, stream=True)
    assert reply.reasoning == "".join(words).strip()
    assert (reply.usage.input, reply.usage.output) == (None, None)


def test_signatures_and_what_is_encrypted_or_redacted_are_left_out():
    parts = [
        {"type": "thinking", "thinking": "One", "signature": "c2ln"},
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2ln"},
        {"type": "reasoning", "summary": [], "encrypted_content": "c2ln"},
        {"type": "reasoning", "summary": [{"text": "Two"}, {"text": "Three"}], "encrypted_content": "c2ln"},
        {"type": "text", "text": "Said"},
    ]
    assert reasoning_in(parts) == "One\n\nTwo\n\nThree"
