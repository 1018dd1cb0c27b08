"""A request that is accepted is refused once it is spoiled in a way that real providers refuse."""

import aiohttp
import pytest

from benchmarks.provider import Answer, Call, Provider

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object"}
HELLO = {"role": "user", "content": "Hi"}
MARK = {"type": "ephemeral"}


def always_look(request):
    return Answer("Looking.", [Call("look", {})])


async def post(provider, path, body, version="2026-10-21"):
    headers = {"anthropic-version": version}
    async with aiohttp.request("POST", f"{provider.url}/{path}", json=body, headers=headers) as reply:
        return reply.status, await reply.json()


async def second_request(provider, path):
    """The request that answers the first reply's call."""
    if path == "chat/completions":
        tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
        body = {"model": "m", "tools": tools, "messages": [HELLO]}
        said = (await post(provider, path, body))[1]["choices"][0]["message"]
        body["messages"] += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "ok"}]
    elif path == "responses":
        tools = [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}]
        body = {"model": "m", "tools": tools, "input": [HELLO]}
        said = (await post(provider, path, body))[1]["output"]
        body["input"] += [*said, {"type": "function_call_output", "call_id": said[-1]["call_id"], "output": "ok"}]
    else:
        tools = [{"name": "look", "input_schema": SCHEMA}]
        body = {"model": "m", "max_tokens": 2000, "tools": tools, "messages": [HELLO]}
        said = (await post(provider, path, body))[1]["content"]
        result = {"type": "tool_result", "tool_use_id": said[-1]["id"], "content": "ok"}
        body["messages"] += [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    return body


def text(words, **more):
    return {"type": "text", "text": words, **more}


def function(properties):
    return [{"type": "function", "function": {"name": "look", "parameters": SCHEMA | {"properties": properties}}}]


SPOILERS = {
    "chat/completions": [
        (lambda b: b.update(temprature=1), "unknown field"),
        (lambda b: b["messages"][2].update(is_error=True), "unknown field"),
        (lambda b: b["messages"].pop(), "followed by its result"),
        (lambda b: b["messages"][2].update(tool_call_id="other"), "answers no call"),
        (lambda b: b["messages"].append(b["messages"][2]), "answers no call"),
        (lambda b: b["messages"][1].pop("reasoning_content"), "passed back"),
        (lambda b: b["messages"][1].update(reasoning_content="Hm."), "modified"),
        (lambda b: b["messages"].append({"role": "assistant", "content": None}), "needs 'content'"),
        (lambda b: b["tools"][0]["function"].update(name="a.b"), "Invalid tool name"),
        (lambda b: b.update(model="anthropic/claude-opus-5", tools=function({"$top": {}})), "should match pattern"),
        (lambda b: b.update(model="gemini-3.5-flash", tools=function({"a.b": {}})), "should match pattern"),
        (lambda b: b.update(model="gemini-3.5-flash", tools=function({"a": {"examples": [1]}})), "examples"),
        (lambda b: b.update(model="gpt-5.4", cache_control=MARK), "cache_control"),
        (lambda b: b.update(tools=[]), "empty array"),
        (lambda b: b.update(stream_options={"include_usage": True}), "only allowed"),
        (lambda b: b.update(user="\ud800 is half of a pair"), "surrogate"),
    ],
    "responses": [
        (lambda b: b.update(seed=1), "unknown field"),
        (lambda b: b["input"].pop(), "followed by its result"),
        (lambda b: b["input"][-1].update(call_id=b["input"][-2]["id"]), "answers no call"),
        (lambda b: b["input"].pop(1), "passed back"),
        (lambda b: b["input"][1].update(encrypted_content="TGV0IG1l"), "could not be verified"),
        (lambda b: b["input"][2]["content"][0].update(type="input_text"), "does not fit"),
        (lambda b: b["input"][1].pop("encrypted_content"), "not found"),
        (lambda b: b["tools"][0].pop("strict"), "strict"),
    ],
    "messages": [
        (lambda b: b.update(seed=1), "unknown field"),
        (lambda b: b.pop("max_tokens"), "max_tokens"),
        (lambda b: b.update(model="claude-haiku-4-5", max_tokens=128_000), "the most for this model"),
        (lambda b: b["tools"][0].update(input_schema=SCHEMA | {"properties": {"$top": {}}}), "should match pattern"),
        (lambda b: b.update(system=[text("x", cache_control=MARK)], cache_control=MARK | {"ttl": "1h"}), "come after"),
        (lambda b: b.update(temperature=1.0), "not supported"),
        (lambda b: b.update(thinking={"type": "enabled", "budget_tokens": 2000}), "budget_tokens"),
        (lambda b: b["messages"].pop(), "end with a user"),
        (lambda b: b["messages"][2]["content"].insert(0, text("First")), "followed by its result"),
        (lambda b: b["messages"][2]["content"].append(text(" ")), "non-whitespace"),
        (lambda b: b["messages"][1]["content"].pop(0), "passed back"),
        (lambda b: b["messages"][1]["content"][0].update(signature="x"), "Invalid signature"),
        (lambda b: b.update(system="A prompt that was not there before."), "modified"),
        (lambda b: b.update(system=[text("x", cache_control=MARK)] * 5), "maximum of 4"),
    ],
}


@pytest.mark.parametrize(
    ("path", "spoil", "complaint"), [(path, *case) for path, cases in SPOILERS.items() for case in cases]
)
async def test_a_spoiled_request_is_refused(path, spoil, complaint):
    async with Provider(always_look).serving() as provider:
        body = await second_request(provider, path)
        assert (await post(provider, path, body))[0] == 200
        spoil(body)
        status, reply = await post(provider, path, body)
    assert status == 400
    assert complaint in reply["error"]["message"]
    assert provider.stats.rejections.total() == 1


async def test_the_old_anthropic_version_still_takes_a_temperature():
    body = {"model": "m", "max_tokens": 9, "messages": [HELLO], "temperature": 0.5}
    async with Provider(always_look).serving() as provider:
        assert (await post(provider, "messages", body, "2023-06-01"))[0] == 200
        assert (await post(provider, "messages", body, "2020-01-01"))[0] == 400


async def test_anthropic_caches_only_what_is_marked():
    body = {"model": "m", "max_tokens": 9, "messages": [HELLO]}
    async with Provider(always_look).serving() as provider:
        _, unmarked = await post(provider, "messages", body | {"system": "x" * 8000})
        _, marked = await post(provider, "messages", body | {"system": [text("x" * 8000, cache_control=MARK)]})
    assert unmarked["usage"]["cache_creation_input_tokens"] == 0
    assert marked["usage"]["cache_creation_input_tokens"] == 2000
    assert unmarked["usage"]["input_tokens"] - marked["usage"]["input_tokens"] == 2000
