"""The streamed workload: what the provider sends, and that the floor and the engine both do the work."""

import json

import httpx
import pytest

from benchmarks.figures import Bench
from benchmarks.parts import streams
from benchmarks.provider import Answer, Provider
from tests.models.calling import converse, every_api, look_up_twice, served


@pytest.mark.anyio
@every_api
@pytest.mark.parametrize("token_seconds", [0, 0.001])
async def test_a_reply_sent_token_by_token_reads_as_the_unstreamed_one(api, token_seconds):
    async def replies(stream):
        settings = {"reply_tokens": (110, 130), "token_seconds": token_seconds}
        async with served(look_up_twice, settings, api=api, stream=stream) as (_, model, _):
            return [(reply.text, reply.calls) for reply in await converse(model)]

    streamed = await replies(stream=True)
    assert streamed == await replies(stream=False)
    assert len(streamed[0][0]) > 300


def test_a_padded_reply_has_an_event_for_each_token_and_a_user_s_is_not_padded():
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
    tools = [{"type": "function", "function": {"name": "f"}}]
    with Provider(lambda _: Answer("Hi"), reasoning=False, reply_tokens=(1000, 1000)).in_thread() as provider:
        agent, user = (
            httpx.post(f"{provider.url}/chat/completions", json=sent, trust_env=False).content
            for sent in (body | {"tools": tools}, body)
        )
    events = [json.loads(line[6:]) for line in agent.splitlines() if line.startswith(b"data: {")]
    assert 1000 <= len(events) <= 1010
    assert len({event["created"] for event in events}) > 1
    assert len({event.get("obfuscation") for event in events}) > 50
    assert user.count(b"data: {") < 10


@every_api
def test_the_streamed_floor_passes_its_trials_and_is_timed(api, tmp_path):
    with streams.comparing(Bench(tmp_path), trials=3) as comparison:
        floor = comparison.floor(api)
        comparison.run([floor])
    waits = comparison.waits(floor)
    assert len(waits) == 27
    assert all(reply > 0 for reply, _ in waits)
