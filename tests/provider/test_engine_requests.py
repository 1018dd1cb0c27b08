"""What the engine sends fits the official SDKs' own types for requests, with no key that they don't know."""

from functools import cache

import pytest
from anthropic.types import message_create_params
from jsonschema import Draft202012Validator
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter

from benchmarks.provider import Provider
from engine.models.providers import Providers
from engine.records.transcript import Message, Prompt
from tests.models.calling import HELLO, PROMPT, Meter, every_api, every_wire, greet, look_up_twice, route

pytestmark = pytest.mark.anyio

PARAMS = {
    "openai-chat": (completion_create_params, "CompletionCreateParams"),
    "openai-responses": (response_create_params, "ResponseCreateParams"),
    "anthropic-messages": (message_create_params, "MessageCreateParams"),
}


@cache
def validator(api, stream):
    """By way of JSON Schema, since pydantic checks an Iterable lazily, and so takes the wrong branch of a union."""
    module, name = PARAMS[api]
    schema = TypeAdapter(getattr(module, name + ("Streaming" if stream else "NonStreaming"))).json_schema()
    for typed_dict in (schema, *schema["$defs"].values()):
        if "properties" in typed_dict:
            typed_dict["additionalProperties"] = False
    return Draft202012Validator(schema)


async def bodies(api, stream):
    """Calls, results, an error, words from the user and from a guard; then a request with no tools, as a judge's is."""
    # Chat completions show reasoning only on compatible servers, so OpenAI's types have no place for it.
    provider = Provider({"m": look_up_twice, "judge": greet}, keep_bodies=True, reasoning=api != "openai-chat")
    async with provider.serving(), Providers() as providers:
        chat = providers.model(route(provider.url, api=api, stream=stream)).start(PROMPT, Meter())
        reply = await chat.reply(HELLO)
        while reply.calls:
            reply = await chat.reply([Message("tool", "[]"), Message("tool", "No such order.", error=True)])
        await chat.reply([Message("user", "Thanks.")])
        await chat.reply([Message("guard", "Check your work.")])
        judge = providers.model(route(provider.url, model="judge", api=api, stream=stream))
        await judge.start(Prompt(("Judge.",)), Meter()).reply(HELLO)
    return provider.bodies


@every_wire
async def test_every_request_of_a_conversation_fits(api, stream):
    sent = await bodies(api, stream)
    assert len(sent) == 6
    for body in sent:
        validator(api, stream).validate(body)


@every_api
async def test_a_stray_key_deep_in_a_request_would_be_caught(api):
    body = (await bodies(api, False))[1]
    last = (body.get("messages") or body["input"])[-1]
    (last["content"][-1] if isinstance(last.get("content"), list) else last)["stray"] = 1
    assert not validator(api, False).is_valid(body)
