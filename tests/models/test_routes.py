"""Settings, presets and prices."""

import subprocess
import sys
import threading
from pathlib import Path

import genai_prices
import msgspec
import pytest

from engine.errors import InputError
from engine.models import resolved as routes
from engine.models.presets import PRESETS
from engine.models.resolved import resolve
from engine.models.settings import Endpoint, ModelSettings, Price
from engine.records.spend import Spend
from tests.models.calling import Canned, Meter, ask, ask_once, completion, http, route, served


def preset(name, model="m", **settings):
    return resolve(ModelSettings(endpoint=name, model=model, **settings), {}, Path(), "models[0]")


@pytest.mark.parametrize("name", [name for name, found in PRESETS.items() if found.base_url])
def test_a_preset_needs_no_table(name):
    assert preset(name).address.startswith(PRESETS[name].base_url)


def test_a_table_inherits_the_preset_that_it_names_or_is_named_after():
    for endpoint in (route(name="openai", stream=False).endpoint, route(preset="openai", stream=False).endpoint):
        assert (endpoint.api, endpoint.api_key_env, endpoint.stream) == ("openai-responses", "OPENAI_API_KEY", False)
    assert route().endpoint.api_key_env is None


def test_openrouter_does_not_fall_back_even_when_a_provider_is_chosen():
    chosen = preset("openrouter", params={"provider": {"order": ["groq"]}})
    assert chosen.pin()["params"] == {"provider": {"allow_fallbacks": False, "order": ["groq"]}}


@pytest.mark.parametrize("base", ["http://h", "http://h/", "http://h/v1", "http://h/v1/"])
def test_anthropic_s_base_url_may_end_in_v1_or_not(base):
    assert route(base, api="anthropic-messages").address == "http://h/v1/messages"


def test_the_pin_holds_what_shapes_behaviour_and_nothing_else():
    pin = route().pin()
    assert route("http://elsewhere", name="x", rpm=5, stream=True, headers={"a": "b"}).pin() == pin
    assert all(route(**other).pin() != pin for other in ({"model": "n"}, {"params": {"a": 1}}, {"preset": "openai"}))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": None}, "has no base_url"),
        ({"url": "localhost:8000"}, "not an http"),
        ({"url": "http://h:99999"}, "not an http"),
        ({"url": "http://a..b/"}, "not an http"),
        ({"url": "http://a b/"}, "not an http"),
        ({"url": "http://me:secret@h/"}, "holds credentials"),
        ({"preset": "opnai"}, 'Did you mean "openai"'),
        ({"proxy": "socks5://me:secret@h"}, "proxy is not an http"),
        ({"ca_file": "absent.pem"}, "can't read ca_file"),
        ({"ca_file": __file__}, "can't read ca_file"),
        ({"params": {"messages": []}}, '"messages"'),
        ({"params": {"n": 2}}, "repeats"),
        ({"headers": {"a": "secret\r\nb: c"}}, "line break"),
        ({"headers": {"a b": "c"}}, "not a header"),
        ({"headers": {"Content-Length": "1"}}, "not a header"),
        ({"api_key_env": "sk-secret"}, "NAME of a variable"),
        ({"api_key_env": "KEY", "api_key_command": ["secret"]}, "both"),
        ({"api_key_command": ["secret\0"]}, "NUL"),
        ({"url": None, "preset": "bedrock"}, "bedrock-mantle.REGION"),
        ({"preset": "vertex", "model": "../m?"}, "can't be a model at Vertex"),
    ],
)
def test_bad_settings_say_where_and_repeat_no_secret(settings, complaint):
    with pytest.raises(InputError, match=r"^models\[0\].*" + complaint) as caught:
        route(**settings)
    assert "secret" not in str(caught.value)


def test_an_unknown_endpoint_suggests_the_nearest():
    with pytest.raises(InputError, match='Did you mean "anthropic"'):
        preset("antropic")


@pytest.mark.parametrize("fields", [{"rpm": 0}, {"timeout": float("inf")}, {"connections": 0}, {"api_key": "k"}])
def test_limits_must_be_positive_and_finite(fields):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(fields, Endpoint)


@pytest.mark.parametrize("key", ["", " ", "secret\nmore", "secret…"])
def test_a_key_is_needed_only_when_asked_for_and_must_fit_in_a_header(monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    found = preset("openai")
    with pytest.raises(InputError, match="OPENAI_API_KEY") as caught:
        found.require_key()
    assert "secret" not in str(caught.value)


def test_a_price_discounts_the_cache_and_the_list_cost_does_not():
    spend = Spend(None, None, 1, input=1000, cached_input=2000, cache_write=4000, output=100, reasoning=200)
    priced = preset("openai", "gpt-4o", price=Price(input=3, cached_input=0.5, cache_write=4, output=10))
    priced.cost(spend)
    assert (spend.usd, spend.list_usd) == pytest.approx((0.023, 0.024))
    assert priced.price_pin() == {"source": "campaign", "input": 3, "cached_input": 0.5, "cache_write": 4, "output": 10}


@pytest.mark.parametrize("uncached", [10, 197_000, 197_001, 500_000])
@pytest.mark.parametrize(
    ("name", "model"),
    [("anthropic", "claude-sonnet-4-5"), ("gemini", "gemini-3.1-pro-preview"), ("openai", "gpt-6.2-sol")],
)
def test_list_prices_equal_the_library_s_own_at_every_prompt_size(name, model, uncached):
    spend = Spend(None, None, 1, input=uncached, cached_input=2000, cache_write=1000, output=100, reasoning=200)
    preset(name, model).cost(spend)
    usage = genai_prices.Usage(
        input_tokens=uncached + 3000, cache_read_tokens=2000, cache_write_tokens=1000, output_tokens=300
    )
    expected = genai_prices.calc_price(usage, model, provider_id=PRESETS[name].seller).total_price
    assert spend.usd == pytest.approx(float(expected))


def test_the_price_pin_names_its_source_and_tiers():
    pin = preset("anthropic", "claude-sonnet-4-5").price_pin()
    assert pin["source"].startswith("genai-prices ")
    assert pin["tiers"][0]["input"] > pin["input"] > 0
    assert route("https://api.openai.com/v1", model="gpt-4o").price_pin()["source"].endswith("openai/gpt-4o")


def test_an_unknown_price_is_unknown_even_under_a_famous_name():
    for unpriced in (preset("openai", "no-such"), preset("vllm", "gpt-4o"), route("https://h.test", model="gpt-4o")):
        spend = Spend(0.0, 0.0, 1, input=5)
        unpriced.cost(spend)
        assert (unpriced.price_pin(), spend.usd, spend.list_usd) == (None, None, None)


@pytest.mark.parametrize(
    ("name", "model", "tier", "usage", "context"),
    [
        ("openai", "gpt-5.4", "flex", {}, {"service_tier": "flex"}),
        ("openai", "gpt-5.4", "priority", {}, {"service_tier": "priority"}),
        ("anthropic", "claude-opus-5", "standard", {"speed": "fast"}, {"speed": "fast"}),
    ],
)
def test_a_call_costs_what_its_tier_does_and_its_list_cost_stays_standard(name, model, tier, usage, context):
    standard, spend = (Spend(None, None, 1, input=1000, cached_input=2000, output=100) for _ in range(2))
    preset(name, model).cost(standard)
    preset(name, model).cost(spend, tier, usage)
    counts = genai_prices.Usage(input_tokens=3000, cache_read_tokens=2000, output_tokens=100)
    expected = genai_prices.calc_price(counts, model, provider_id=name, price_context=context).total_price
    assert spend.usd == pytest.approx(float(expected))
    assert spend.usd != standard.usd
    assert spend.list_usd == standard.list_usd


@pytest.mark.anyio
async def test_the_tier_that_a_reply_names_sets_its_cost():
    meter, settings = Meter(), {"preset": "openai", "api": "openai-chat", "api_key_env": "", "model": "gpt-5.4"}
    async with Canned(http(completion(service_tier="default")), http(completion(service_tier="flex"))) as server:
        for _ in range(2):
            await ask_once(server.url, meter, params={"service_tier": "flex"}, **settings)
    default, flex = meter.spends
    assert flex.usd == pytest.approx(default.usd / 2)


def test_what_is_cached_for_an_hour_is_written_at_that_rate():
    spend = Spend(None, None, 1, cache_write=4000)
    preset("anthropic", "claude-opus-5").cost(spend, "", {"cache_creation": {"ephemeral_1h_input_tokens": 1000}})
    assert spend.usd == pytest.approx((3000 * 6.25 + 1000 * 10) / 1e6)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("said", "settings", "usd"),
    [
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.4}}, {}, 0.5),
        ({"cost": 0.02, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}, {}, 0.42),
        ({"cost": 0}, {}, 0),
        ({"cost": 0, "is_byok": True}, {}, None),
        ({"cost": -1}, {}, None),
        ({"cost": "a lot"}, {}, None),
        ({"cost": 0.5}, {"preset": "vllm"}, None),
        ({"cost": 0.5}, {"price": Price(input=1, output=1)}, 12e-6),
    ],
)
async def test_what_openrouter_says_that_it_charged_is_booked(said, settings, usd):
    meter, usage = Meter(), {"prompt_tokens": 10, "completion_tokens": 2, **said}
    async with Canned(http(completion(usage=usage))) as server:
        await ask_once(server.url, meter, **{"preset": "openrouter", "api_key_env": "", **settings})
    assert meter.spends[0].usd == pytest.approx(usd)


@pytest.mark.parametrize(
    ("params", "effort"),
    [
        ({}, None),
        ({"reasoning": {"summary": "auto"}, "thinking": 3}, None),
        ({"reasoning_effort": "low"}, "low"),
        ({"reasoning": {"effort": "high"}}, "high"),
        ({"reasoning": {"max_tokens": 2000}}, "2000 tokens"),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}, "max"),
        ({"thinking": {"type": "adaptive"}}, "on"),
        ({"thinking": {"type": "enabled", "budget_tokens": 4096}}, "4096 tokens"),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}}, "none"),
        ({"chat_template_kwargs": {"enable_thinking": False}}, "none"),
        ({"extra_body": {"google": {"thinking_config": {"thinking_level": "low"}}}}, "low"),
    ],
)
def test_the_reasoning_effort_is_read_in_every_spelling(params, effort):
    assert route(params=params).reasoning == effort


@pytest.mark.parametrize(
    ("provider", "warned"),
    [
        ({}, True),
        ({"sort": "price"}, True),
        ({"only": ["groq", "together"]}, True),
        ({"order": ["groq"], "allow_fallbacks": True}, True),
        ({"order": ["groq"]}, False),
        ({"only": ["groq"]}, False),
    ],
)
def test_a_model_that_openrouter_may_send_to_several_hosts_is_warned_of(provider, warned):
    assert bool(preset("openrouter", params={"provider": provider}).warnings) == warned
    assert preset("openai", params={"provider": provider}).warnings == []


def test_resolving_does_not_load_the_price_library():
    code = (
        "import sys, pathlib; from engine.models.resolved import *; import engine.models.providers;"
        "resolve(ModelSettings(endpoint='openai', model='m'), {}, pathlib.Path(), '');"
        "sys.exit('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.anyio
async def test_list_prices_load_off_the_event_loop(monkeypatch):
    threads, look_up = [], routes.look_up
    monkeypatch.setattr(routes, "look_up", lambda *args: threads.append(threading.current_thread()) or look_up(*args))
    meter = Meter()
    async with served(model="gpt-4o", preset="openai", api_key_env="") as (_, model, _):
        await ask(model, meter)
        await ask(model, meter)
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()
    assert meter.spends[0].usd > 0
