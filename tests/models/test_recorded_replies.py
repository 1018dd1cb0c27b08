"""Hosted providers' real replies, from pydantic-ai's recordings, read by us and by the official SDKs.

The SDKs parse each reply and put each stream together. With -s, the test counts the differences by their reason.
It was written against pydantic-ai's commit 4fda389.

    PYDANTIC_AI=../pydantic-ai pytest tests/models/test_recorded_replies.py -s
"""

import json
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import anthropic
import httpx2
import openai
import pytest
import yaml
from openai.lib.streaming.chat import ChatCompletionStreamState

from engine.models.dialects import DIALECTS
from tests.models.calling import APIS

CHECKOUT = os.environ.get("PYDANTIC_AI")
PATHS = {"/chat/completions": "openai-chat", "/responses": "openai-responses", "/messages": "anthropic-messages"}

pytestmark = [
    pytest.mark.skipif(not CHECKOUT, reason="set PYDANTIC_AI to a checkout of pydantic/pydantic-ai"),
    pytest.mark.filterwarnings("ignore:Pydantic serializer warnings"),
]


class Recording(NamedTuple):
    name: str
    api: str
    streamed: bool
    body: bytes


class Reading(NamedTuple):
    text: str
    calls: list  # each is an id, a name and the arguments
    usage: tuple | None  # all input, the part read from the cache, all output, and the part that is reasoning


@pytest.fixture(scope="module")
def recordings():
    found = []
    for path in sorted(Path(CHECKOUT, "tests").glob("**/cassettes/**/*.yaml")):
        for number, exchange in enumerate(yaml.load(path.read_bytes(), yaml.CSafeLoader)["interactions"]):
            if "request" not in exchange:
                continue  # a WebSocket's or gRPC's frame
            request, response = exchange["request"], exchange["response"]
            api = next((api for end, api in PATHS.items() if urlsplit(request["uri"]).path.endswith(end)), None)
            if api and request["method"] == "POST" and response["status"]["code"] == 200:
                streamed = "parsed_body" not in response
                body = response["body"]["string"] if streamed else json.dumps(response["parsed_body"])
                found.append(Recording(f"{path.parent.name}/{path.stem}#{number}", api, streamed, body.encode()))
    return found


def ours(recording):
    dialect = DIALECTS[recording.api]
    answer = dialect.read(recording.body)
    if answer.reply is None:
        return answer.error
    calls = zip(answer.call_ids, answer.reply.calls, strict=True)
    try:
        spend = dialect.spend(answer.usage or {})
        all_input = spend.input + spend.cached_input + spend.cache_write
        usage = (all_input, spend.cached_input, spend.output + spend.reasoning, spend.reasoning)
    except ValueError:
        usage = None
    return Reading(answer.reply.text, [(i, call.name, json.loads(call.arguments)) for i, call in calls], usage)


def client(sdk, recording):
    """A client of an official SDK, whose every request gets the recorded reply without touching the network."""
    headers = {"content-type": "text/event-stream" if recording.streamed else "application/json"}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=recording.body))
    return sdk(api_key="none", max_retries=0, http_client=httpx2.Client(transport=transport, trust_env=False))


def by_chat_sdk(recording):
    completion = client(openai.OpenAI, recording).chat.completions.create(
        model="m", messages=[], stream=recording.streamed
    )
    if recording.streamed:
        state, usage = ChatCompletionStreamState(), None
        for chunk in completion:
            state.handle_chunk(chunk)
            usage = chunk.usage or usage  # the SDK's own copy is lost if any chunk follows it
        completion = state.current_completion_snapshot
        completion.usage = usage
    message, usage = completion.choices[0].message, completion.usage
    calls = [(c.id, c.function.name, json.loads(c.function.arguments or "{}")) for c in message.tool_calls or ()]
    counts = None
    if usage:
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
        reasoning = getattr(usage.completion_tokens_details, "reasoning_tokens", 0) or 0
        counts = (usage.prompt_tokens, cached, usage.completion_tokens, reasoning)
    text = message.content or message.refusal or ""
    if isinstance(text, list):  # which the SDK passes on unread
        text = "".join(part["text"] for part in text if part["type"] == "text")
    return Reading(text, calls, counts)


def by_responses_sdk(recording):
    response = client(openai.OpenAI, recording).responses.create(model="m", input="", stream=recording.streamed)
    if recording.streamed:
        response = [event.response for event in response if hasattr(event, "response")][-1]
    calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in response.output if c.type == "function_call"]
    counts = None
    if usage := response.usage:
        cached, reasoning = usage.input_tokens_details.cached_tokens, usage.output_tokens_details.reasoning_tokens
        counts = (usage.input_tokens, cached, usage.output_tokens, reasoning)
    return Reading(response.output_text, calls, counts)


def by_messages_sdk(recording):
    messages = client(anthropic.Anthropic, recording).beta.messages
    if recording.streamed:
        with messages.stream(model="m", messages=[], max_tokens=1) as stream:
            message = stream.get_final_message()
    else:
        message = messages.create(model="m", messages=[], max_tokens=1)
    usage = message.usage
    cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    reasoning = getattr(usage.output_tokens_details, "thinking_tokens", 0)
    return Reading(
        "".join(block.text for block in message.content if block.type == "text"),
        [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"],
        (usage.input_tokens + cached + written, cached, usage.output_tokens, reasoning),
    )


SDKS = {"openai-chat": by_chat_sdk, "openai-responses": by_responses_sdk, "anthropic-messages": by_messages_sdk}

# The recordings that the SDK raises an error for, and the start of the text that we read. None is no reply.
BEYOND_THE_SDK = {
    "test_groq/test_tool_use_failed_error_streaming#0": "",
    "test_groq/test_tool_use_failed_error_streaming_with_text#0": "",
    "test_openai/test_invalid_response#0": None,
    "test_openai/test_text_response#0": None,
    "test_openrouter/test_openrouter_stream_error#0": "",
    "test_openrouter/test_openrouter_web_search_annotations_stream#0": "The URL for",
}


def usage_difference(recording, our, their):
    """Why we count otherwise than the SDK does, checked against the recording's own numbers."""
    if our is None:
        return "a prompt of zero tokens is unknown usage" if their[0] == 0 else None
    if recording.streamed:
        groq = [json.loads(line[5:]).get("x_groq", {}) for line in recording.body.split(b"\n") if b"x_groq" in line]
        usage = groq[-1].get("usage") if groq else None
        same = usage and our == (usage["prompt_tokens"], 0, usage["completion_tokens"], 0)
        return "usage under x_groq" if same and their is None else None
    usage = json.loads(recording.body)["usage"]
    prompt, cached, output, _ = their
    if our == (prompt, usage.get("num_cached_tokens"), *their[2:]):
        return "cached tokens under num_cached_tokens"
    all_output = usage["total_tokens"] - prompt
    return "reasoning in the total alone" if our == (prompt, cached, all_output, all_output - output) else None


def differences(recording):
    """The reason for each way in which the two readings differ. A difference without one fails the test."""
    our = ours(recording)
    if recording.name in BEYOND_THE_SDK:
        with pytest.raises((openai.APIError, AssertionError, RuntimeError, TypeError)):
            SDKS[recording.api](recording)
        start = BEYOND_THE_SDK[recording.name]
        assert not isinstance(our, Reading) if start is None else our.text.startswith(start), recording.name
        return ["the SDK raises an error"]
    their = SDKS[recording.api](recording)
    if not isinstance(our, Reading):
        assert "'queued'" in our, recording.name
        return ["a background response is no reply"]
    reasons = []
    assert our.text == their.text, recording.name
    if our.calls != their.calls:
        assert our.calls == [(i or f"call_{n}", *rest) for n, (i, *rest) in enumerate(their.calls)], recording.name
        reasons.append("a call without an id is given one")
    if our.usage != their.usage:
        reasons.append(usage_difference(recording, our.usage, their.usage))
        assert reasons[-1], (recording.name, our.usage, their.usage)
    return reasons


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("streamed", [False, True])
def test_text_calls_and_usage_are_those_that_the_official_sdk_reads(recordings, api, streamed):
    found = [differences(each) for each in recordings if (each.api, each.streamed) == (api, streamed)]
    reasons = Counter(reason for each in found for reason in each)
    print(f"\n{api}, streamed={streamed}: {found.count([])} of {len(found)} the same; {dict(reasons)}")
    assert len(found) > 10
