"""Telling a model that is down from one that never worked, and from requests that always fail."""

import asyncio

import anyio
import pytest

from engine.errors import ModelStopped, ProviderError
from engine.models import breaker, remote, retries
from engine.models.providers import Providers
from engine.models.settings import Price
from engine.records.spend import Spend
from tests.models.calling import (
    Canned,
    Meter,
    ask,
    ask_once,
    completion,
    every_api,
    greet,
    http,
    outcomes,
    route,
    served,
    until,
)
from tests.models.test_errors import poisoned

pytestmark = pytest.mark.anyio

OK = http(completion())
PRICE = Price(input=1, output=1)


@pytest.mark.parametrize("kind", ["server", "outage"])
async def test_a_few_requests_that_always_fail_are_errors_and_no_outage(monkeypatch, kind):
    monkeypatch.setattr(breaker, "CONTROL_SECONDS", 0.05)
    meter = Meter()
    async with served(poisoned(kind), price=PRICE, patience=5) as (_, model, _):
        await ask(model)
        errors = await outcomes(*(ask(model, meter, "poison") for _ in range(5)))
        assert [type(error) for error in errors] == [ProviderError] * 5
        assert (await ask(model)).text == "Hi"
    assert set(meter.abandoned) == {True}
    assert all(spend.usd for spend in meter.spends)


async def test_a_few_conversations_still_wait_out_a_real_outage(monkeypatch):
    monkeypatch.setattr(breaker, "CONTROL_SECONDS", 0.01)
    async with served(retries=3) as (provider, model, _):
        await ask(model)
        provider.settings.trouble["*"] = "server"
        calls = [asyncio.ensure_future(ask(model)) for _ in range(3)]
        await until(lambda: provider.stats.total.faults > 40)
        provider.settings.trouble.clear()
        assert [reply.text for reply in await outcomes(*calls)] == ["Hi"] * 3


@pytest.mark.parametrize("callers", [1, 20])
async def test_a_model_that_has_only_ever_given_500_stops_without_waiting_out_patience(monkeypatch, callers):
    monkeypatch.setattr(retries, "FIRST_SUCCESS_SECONDS", 0.05)
    async with served(greet, {"trouble": {"m": "server"}}, retries=100, patience=5) as (_, model, _):
        errors = await outcomes(*(ask(model) for _ in range(callers)))
    assert all(isinstance(error, ModelStopped) and "has failed every call" in str(error) for error in errors)


async def test_a_slow_first_answer_is_waited_for_while_another_request_fails(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_SUCCESS_SECONDS", 0.01)
    async with Canned(b"", http({}, 500)) as server, Providers() as providers:
        model = providers.model(route(server.url))
        slow = asyncio.ensure_future(ask(model))
        await until(lambda: server.heads)
        with pytest.raises(ProviderError):
            await ask(model)
        server.writers[0].write(OK)
        assert (await slow).text == "Hi"


@pytest.mark.parametrize("status", [403, 404])
async def test_a_stray_403_or_404_does_not_stop_a_model_that_has_been_answering(status):
    async with Canned(OK, http(b"<html>Blocked</html>", status), OK) as server, Providers() as providers:
        model = providers.model(route(server.url))
        assert [(await ask(model)).text, (await ask(model)).text] == ["Hi", "Hi"]


@pytest.mark.parametrize(
    ("status", "said"), [(401, "No"), (403, "Key limit exceeded"), (404, "model_not_found"), (402, "Pay")]
)
async def test_a_key_or_model_that_is_withdrawn_midway_stops_at_once(status, said):
    async with Canned(OK, http({"error": {"message": said}}, status), OK) as server, Providers() as providers:
        model = providers.model(route(server.url))
        await ask(model)
        with pytest.raises(ModelStopped):
            await ask(model)


async def test_a_call_that_timed_out_is_booked_as_abandoned_at_an_unknown_cost():
    meter = Meter()
    async with Canned(b"", OK) as server:
        await ask_once(server.url, meter, timeout=0.3, price=PRICE)
    assert (meter.spends[0], meter.abandoned[0]) == (Spend(None, None, calls=1, unmetered=1), True)
    assert (meter.spends[-1].usd, meter.abandoned[-1]) == (12e-6, False)


@pytest.mark.parametrize(("billed_after", "abandoned"), [(0, [True, False]), (60, [False])])
async def test_a_connection_that_is_cut_in_silence_is_booked_unless_it_was_at_once(
    monkeypatch, billed_after, abandoned
):
    monkeypatch.setattr(remote, "BILLED_AFTER_SECONDS", billed_after)

    async def cut(writer):
        await anyio.lowlevel.checkpoint()
        writer.close()

    meter = Meter()
    async with Canned(cut, OK) as server:
        await ask_once(server.url, meter)
    assert meter.abandoned == abandoned


async def test_what_a_cut_stream_had_reported_is_priced_as_a_lower_bound():
    meter = Meter()
    wire = {"api": "anthropic-messages", "stream": True, "price": PRICE}
    async with served(greet, {"upcoming": ["cut"]}, **wire) as (_, model, _):
        await ask(model, meter)
    cut, whole = meter.spends
    assert meter.abandoned == [True, False]
    assert cut.unmetered == 1
    assert 0.9 * whole.usd < cut.usd < whole.usd


@every_api
async def test_an_output_cap_that_leaves_no_room_is_an_error_and_soon_stops_the_model(api):
    small = {"context_tokens": 8192, "context_counts_cap": True}
    params = {"max_output_tokens" if api == "openai-responses" else "max_tokens": 8000}
    async with served(greet, small, api=api, params=params, connections=1) as (provider, model, _):
        errors = await outcomes(*(ask(model, text=f"Task {number}") for number in range(60)))
    assert [type(error) for error in errors] == [ProviderError] * 24 + [ModelStopped] * 36
    assert all("Lower the output cap" in str(error) for error in errors)
    assert provider.stats.total.requests == 25


async def test_one_huge_task_is_an_error_and_stops_nothing_even_if_it_comes_first():
    small = {"context_tokens": 8192, "context_counts_cap": True}
    async with served(greet, small, params={"max_tokens": 4000}) as (_, model, _):
        errors = await outcomes(*(ask(model, text="word " * 3000) for _ in range(40)))
        assert {type(error) for error in errors} == {ProviderError}
        assert (await ask(model)).text == "Hi"


async def test_a_first_call_that_ends_with_the_context_full_is_booked_and_is_an_error():
    meter = Meter()
    async with Canned(http(completion(finish="model_context_window_exceeded"))) as server:
        with pytest.raises(ProviderError, match="no room for the first call"):
            await ask_once(server.url, meter, price=PRICE)
    assert meter.spends[0].usd == 12e-6
