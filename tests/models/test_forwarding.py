"""Requests that an agent wrote, on their way to each platform."""

import pytest

from benchmarks.provider import Provider
from engine.models.forwarding import Forwarder, last_tool_results
from engine.models.presets import PRESETS
from engine.models.providers import Providers
from tests.models.calling import Meter, greet, route

REQUEST = {"model": "any", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("platform", "path"), [("bedrock", "/anthropic"), ("vertex", "/v1/projects/p/locations/global")]
)
async def test_an_anthropic_sdks_request_keeps_its_version_and_its_cap(monkeypatch, platform, path, stream):
    monkeypatch.setenv(PRESETS[platform].api_key_env, "the-key")
    server = Provider(greet, platform=platform, key="the-key", keep_bodies=True)
    async with server.serving() as provider, Providers() as providers:
        forwarder = Forwarder(route(provider.url.removesuffix("/v1") + path, preset=platform), providers)
        headers = {"anthropic-version": "2023-06-01", "x-api-key": "unused"}
        fields = REQUEST | {"stream": stream}
        if platform != "vertex":  # whose version is in the body
            fields["temperature"] = 0  # which the engine's own version would refuse
        request = forwarder.request("anthropic-messages", fields, headers, Meter(), first=True)
        response = await request.send()
    assert (response.status, response.rejection) == (200, "")
    assert response.media_type == ("text/event-stream" if stream else "application/json")
    assert provider.bodies[0]["max_tokens"] == 50


@pytest.mark.anyio
async def test_the_params_replace_the_agents_settings_and_keep_its_output_format():
    params = {"output_config": {"effort": "low"}, "thinking": {"type": "disabled"}}
    schema = {"type": "json_schema", "schema": {"type": "object"}}
    own = {"output_config": {"effort": "high", "format": schema}, "thinking": {"type": "enabled", "budget_tokens": 9}}
    async with Provider(greet, keep_bodies=True).serving() as provider, Providers() as providers:
        forwarder = Forwarder(route(provider.url, params=params), providers)
        await forwarder.request("anthropic-messages", REQUEST | own, {}, Meter(), first=True).send()
    assert provider.bodies[0]["output_config"] == {"effort": "low", "format": schema}
    assert provider.bodies[0]["thinking"] == {"type": "disabled"}


def test_only_the_results_that_end_a_messages_request_are_new():
    def results(*contents):
        return {"role": "user", "content": [{"type": "tool_result", "content": each} for each in contents]}

    messages = [
        results("old"),
        {"role": "assistant", "content": "…"},
        results("one", [{"type": "text", "text": "two"}]),
    ]
    assert last_tool_results({"messages": messages}) == ["one", "two"]
    assert last_tool_results({"input": "Hello"}) == []
