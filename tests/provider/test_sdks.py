"""The makers' own SDKs hold a conversation with the fake provider, and validate every reply against their types."""

import json

import anthropic
import openai
import pytest

from benchmarks.provider import Answer, Call, Provider

pytestmark = pytest.mark.anyio

POLICY = "Be careful. " * 500
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
LAST_WORDS = "Caf\u00e9\u2028closed. <DONE>"


def two_calls_then_words(request):
    if request.step:
        return Answer(LAST_WORDS)
    return Answer("Looking.", [Call("look", {"id": "é"}), Call("look", {})])


def options(url, key="key"):
    return {"base_url": url, "api_key": key, "max_retries": 0, "_strict_response_validation": True}


async def chat(provider, stream, key="key", model="m"):
    """Each of these returns the calls, the last words, and the last reply's input tokens: all, and cached."""
    history = [{"role": "system", "content": POLICY}, {"role": "user", "content": "Hi"}]
    asked = {"model": model, "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]}

    async def ask():
        if not stream:
            return await client.chat.completions.create(messages=history, **asked)
        usage = {"include_usage": True}
        async with client.chat.completions.stream(messages=history, stream_options=usage, **asked) as events:
            return await events.get_final_completion()

    async with openai.AsyncOpenAI(**options(provider.url, key)) as client:
        said = (await ask()).choices[0].message
        kept = {"id": True, "type": True, "function": {"name", "arguments"}}
        calls = [call.model_dump(include=kept) for call in said.tool_calls]
        history.append(said.model_dump(include={"role", "content", "reasoning_content"}) | {"tool_calls": calls})
        history += [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls]
        last = await ask()
    arguments = [json.loads(call["function"]["arguments"]) for call in calls]
    usage = last.usage
    return arguments, last.choices[0].message.content, usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens


async def responses(provider, stream, key="key", model="m"):
    history = [{"role": "user", "content": "Hi"}]
    tool = {"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}
    asked = {"model": model, "instructions": POLICY, "tools": [tool], "store": False}

    async def ask():
        if not stream:
            return await client.responses.create(input=history, **asked)
        async with client.responses.stream(input=history, **asked) as events:
            return await events.get_final_response()

    async with openai.AsyncOpenAI(**options(provider.url, key)) as client:
        output = (await ask()).output
        calls = [item for item in output if item.type == "function_call"]
        history += [item.model_dump(exclude_none=True) for item in output]
        history += [{"type": "function_call_output", "call_id": call.call_id, "output": "ok"} for call in calls]
        last = await ask()
    arguments = [json.loads(call.arguments) for call in calls]
    return arguments, last.output_text, last.usage.input_tokens, last.usage.input_tokens_details.cached_tokens


async def messages(provider, stream, key="key", model="m"):
    history = [{"role": "user", "content": "Hi"}]
    asked = {"model": model, "system": POLICY, "max_tokens": 99, "cache_control": {"type": "ephemeral"}}
    asked["tools"] = [{"name": "look", "input_schema": SCHEMA}]

    async def ask():
        if not stream:
            return await client.messages.create(messages=history, **asked)
        async with client.messages.stream(messages=history, **asked) as events:
            return await events.get_final_message()

    async with anthropic.AsyncAnthropic(**options(provider.url.removesuffix("/v1"), key)) as client:
        content = (await ask()).content
        calls = [block for block in content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
        history.append({"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in content]})
        history.append({"role": "user", "content": results})
        last = await ask()
    usage = last.usage
    total = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    return [call.input for call in calls], last.content[-1].text, total, usage.cache_read_input_tokens


every_dialect = pytest.mark.parametrize("converse", [chat, responses, messages])


@every_dialect
@pytest.mark.parametrize("stream", [False, True])
async def test_an_sdk_reads_calls_words_and_cached_usage(converse, stream):
    async with Provider(two_calls_then_words, key="key").serving() as provider:
        calls, words, total, cached = await converse(provider, stream)
    assert calls == [{"id": "é"}, {}]
    assert words == LAST_WORDS
    assert len(POLICY) // 4 < cached < total
    assert provider.stats.total.input_tokens == cached + total


@every_dialect
@pytest.mark.parametrize(
    ("settings", "asked", "raised"),
    [
        ({}, {"key": "wrong"}, "AuthenticationError"),
        ({}, {"model": "unheard-of"}, "NotFoundError"),
        ({"context_tokens": 100}, {}, "BadRequestError"),
        ({"rpm": 1}, {}, "RateLimitError"),
        ({"tpm": 600}, {}, "RateLimitError"),
        ({"upcoming": ["server"]}, {}, "InternalServerError"),
        ({"upcoming": ["reset"]}, {}, "APIConnectionError"),
        ({"upcoming": ["cut"]}, {}, "APIConnectionError"),
        ({"upcoming": ["stall"], "stall_seconds": 0.01}, {}, "APIConnectionError"),
    ],
)
async def test_an_sdk_recognises_an_error(converse, settings, asked, raised):
    async with Provider({"m": two_calls_then_words}, key="key", **settings).serving() as provider:
        with pytest.raises(getattr(anthropic if converse is messages else openai, raised)):
            await converse(provider, False, **asked)


@pytest.mark.parametrize("converse", [chat, messages])
async def test_an_sdk_finds_an_error_inside_a_stream(converse):
    async with Provider(two_calls_then_words, upcoming=["error_in_200"]).serving() as provider:
        with pytest.raises((openai.APIError, anthropic.APIError), match=r"had an error|Overloaded"):
            await converse(provider, True)
