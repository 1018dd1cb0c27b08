"""Bedrock, Foundry and Vertex, against a fake provider that demands each one's paths, keys and bodies."""

import pytest

from benchmarks.provider import Provider
from engine.errors import ModelStopped
from engine.models.presets import PRESETS
from engine.models.providers import Providers
from engine.records.transcript import Prompt
from tests.models.calling import HELLO, Meter, ask_once, converse, greet, look_up_twice, route

pytestmark = pytest.mark.anyio

VERTEX = "/v1/projects/evals/locations/global"


def at(provider, path):
    return provider.url.removesuffix("/v1") + path


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("platform", "path", "model", "api"),
    [
        ("bedrock", "/anthropic", "anthropic.claude-opus-5-5", None),
        ("bedrock", "/openai/v1", "openai.gpt-5.4", "openai-responses"),
        ("foundry", "/anthropic", "claude-opus-5-5", None),
        ("vertex", VERTEX, "claude-sonnet-4-5@20250929", None),
    ],
)
async def test_a_conversation_is_whole_cached_and_priced(monkeypatch, platform, path, model, api, stream):
    monkeypatch.setenv(PRESETS[platform].api_key_env, "the-key")
    meter, server = Meter(), Provider({model: look_up_twice}, platform=platform, key="the-key")
    async with server.serving() as provider, Providers() as providers:
        found = route(at(provider, path), preset=platform, model=model, api=api, stream=stream)
        replies = await converse(providers.model(found), meter)
    assert replies[-1].text == 'Results: {"id":0},{"id":9},{"id":1},{"id":9}'
    assert not provider.stats.rejections
    first, second, third = (spend.cached_input for spend in meter.spends)
    assert first == 0 < second < third
    assert all(spend.usd > 0 for spend in meter.spends)


async def test_a_one_off_call_to_vertex_pays_for_no_cache_that_nothing_would_read():
    async with Provider(greet, platform="vertex", keep_bodies=True).serving() as provider, Providers() as providers:
        model = providers.model(route(at(provider, VERTEX), preset="vertex", api_key_env=""))
        await model.start(Prompt(("Judge this.",), ()), Meter()).reply(HELLO)
    assert provider.bodies[0]["messages"] == [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]


@pytest.mark.parametrize(
    ("platform", "path", "complaint"),
    [("bedrock", "/v1", "404"), ("foundry", "/anthropic", "401"), ("vertex", VERTEX, "404")],
)
async def test_anthropic_s_own_preset_would_not_do(monkeypatch, platform, path, complaint):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    async with Provider(greet, platform=platform, key="the-key").serving() as provider:
        with pytest.raises(ModelStopped, match=complaint):
            await ask_once(at(provider, path), preset="anthropic")
