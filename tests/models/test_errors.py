"""What is retried, what is waited out, what stops a model, and what is only one request's trouble."""

import asyncio
import json

import anyio
import pytest

from benchmarks.provider import Answer, Problem, Provider
from engine.errors import ModelStopped, ProviderError, Withdrawn
from engine.models.failures import from_body, from_status
from engine.models.providers import Providers
from tests.models.calling import (
    Canned,
    Meter,
    ask,
    ask_once,
    closed_port,
    completion,
    converse,
    every_api,
    every_wire,
    greet,
    http,
    look_up_twice,
    outcomes,
    route,
    served,
    until,
)

pytestmark = pytest.mark.anyio


def poisoned(kind):
    def script(request):
        if request.opening == "poison":
            raise Problem(kind)
        return Answer("Hi")

    return script


@every_wire
async def test_with_a_fifth_of_calls_faulted_every_conversation_is_the_clean_one(api, stream):
    async with served(look_up_twice, {"stall_seconds": 0.02}, api=api, stream=stream) as (provider, model, providers):
        clean = [(reply.text, reply.calls) for reply in await converse(model)]
        provider.settings.fault_rate = 0.2
        results = await outcomes(*(converse(model) for _ in range(60)))
        assert providers.loads()["e"].retries == provider.stats.total.faults
    assert [[(reply.text, reply.calls) for reply in replies] for replies in results] == [clean] * 60
    assert len(provider.stats.injected) == 6


@pytest.mark.parametrize("trouble", ["outage", "server", "reset"])
async def test_an_outage_is_waited_out_by_single_probes_without_using_up_retries(trouble):
    async with served(retries=3) as (provider, model, _):
        await ask(model)
        provider.settings.trouble["*"] = trouble
        calls = [asyncio.ensure_future(ask(model)) for _ in range(5)]
        await until(lambda: provider.stats.total.faults > 40)
        provider.settings.trouble["*"], provider.settings.stall_seconds = "stall", 0.02
        provider.stats.total.peak = 0
        await until(lambda: provider.stats.injected["stall"] > 3)
        assert provider.stats.total.peak == 1
        provider.settings.trouble.clear()
        assert [reply.text for reply in await outcomes(*calls)] == ["Hi"] * 5


async def test_an_outage_that_outlasts_patience_stops_that_model_alone():
    async with served(greet, {"trouble": {"m": "outage"}}, patience=0.2, retries=1) as (provider, model, providers):
        neighbour = providers.model(route(provider.url, model="other"))
        *stopped, reply = await outcomes(*(ask(model) for _ in range(20)), ask(neighbour))
        assert (await ask(neighbour)).text == reply.text == "Hi"
    assert all(isinstance(error, ModelStopped) and "has been failing" in str(error) for error in stopped)


async def test_an_address_that_has_answered_another_endpoint_is_in_an_outage():
    async with Providers() as providers:
        async with Provider(greet).serving() as provider:
            await ask(providers.model(route(provider.url)))
        newcomer = providers.model(route(provider.url, name="another", patience=0.2))
        with anyio.fail_after(30), pytest.raises(ModelStopped, match="has been failing"):
            await ask(newcomer)


async def test_an_address_that_never_answered_stops_without_waiting_out_patience():
    with closed_port() as port, anyio.fail_after(30), pytest.raises(ModelStopped, match=r"never answered.*base_url"):
        await ask_once(f"http://127.0.0.1:{port}/v1")
    for reply in (http(b"<html>Sign in</html>"), http(b"OK"), http({"hello": 1}), http(b"No upstream", 502)):
        async with Canned(reply) as server:
            with anyio.fail_after(30), pytest.raises(ModelStopped, match="never answered"):
                await ask_once(server.url)


@pytest.mark.parametrize("kind", ["server", "outage"])
async def test_a_request_that_fails_while_others_succeed_is_an_error_after_bounded_retries(kind):
    async with served(poisoned(kind), retries=5) as (_, model, _):
        poison = asyncio.ensure_future(ask(model, text="poison"))
        with anyio.fail_after(30):
            while not poison.done():
                await ask(model)
        with pytest.raises(ProviderError, match="6 times"):
            await poison


async def test_a_lone_request_that_keeps_getting_500_is_not_taken_for_an_outage():
    async with served(poisoned("server"), retries=6) as (provider, model, _):
        with pytest.raises(ProviderError, match="HTTP 500"):
            await ask(model, text="poison")
    assert provider.stats.total.requests == 7


async def test_a_rejected_request_is_not_retried_and_stops_nothing():
    async with served(poisoned("invalid")) as (provider, model, _):
        with pytest.raises(ProviderError, match="HTTP 400"):
            await ask(model, text="poison")
        assert (await ask(model)).text == "Hi"
    assert provider.stats.total.requests == 2


async def test_a_setting_that_the_provider_rejects_stops_the_model():
    async with served(api="anthropic-messages", params={"temperature": 1}) as (_, model, _):
        with pytest.raises(ModelStopped, match=r"temperature.*params"):
            await ask(model)


async def test_a_model_whose_every_request_is_rejected_stops_before_it_burns_its_trials():
    async with served(poisoned("invalid"), connections=1) as (provider, model, _):
        errors = await outcomes(*(ask(model, text="poison") for _ in range(60)))
    assert sum(isinstance(error, ProviderError) for error in errors) == 24
    assert provider.stats.total.requests == 25


@every_api
@pytest.mark.parametrize(
    ("trouble", "advice"), [("bad_key", "key"), ("unknown_model", "model's name"), ("no_credit", "Add credit")]
)
async def test_what_only_the_owner_can_fix_stops_queued_and_later_calls_too(api, trouble, advice):
    async with served(greet, {"trouble": {"*": trouble}}, api=api, rpm=1) as (provider, model, _):
        errors = [*await outcomes(*(ask(model) for _ in range(5))), *await outcomes(ask(model))]
    assert all(isinstance(error, ModelStopped) and advice in str(error) for error in errors)
    assert provider.stats.total.requests == 1


async def test_a_message_is_one_line_and_never_holds_a_key(monkeypatch):
    monkeypatch.setenv("KEY", "hunter2-hunter2")
    said = "Bad key hunter2-hunter2\n\x1b[2J or sk-proj-abc***xyz, at http://me:pw@host/?k=query-secret-1" + "!" * 9999
    async with Canned(http({"error": {"message": said}}, 401)) as server:
        with pytest.raises(ModelStopped) as caught:
            await ask_once(server.url + "?k=query-secret-1", api_key_env="KEY")
    line = str(caught.value)
    assert "Bad key" in line
    assert len(line) < 600
    assert not [part for part in ("hunter2", "sk-proj", "me:pw", "query-secret", "\n", "\x1b") if part in line]


async def test_endless_refusals_and_a_wait_of_hours_stop_the_model():
    for headers in ("", "retry-after: 86400\r\n"):
        async with Canned(http({}, 429, headers)) as server:
            with pytest.raises(ModelStopped, match="HTTP 429"):
                await ask_once(server.url, patience=0.1)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (402, '{"error": {"metadata": {"limit_source": "openrouter_in_flight_budget"}}}', "throttled"),
        (402, '{"error": {"message": "Insufficient Balance"}}', "fatal"),
        (429, '{"error": {"type": "exceeded_current_quota_error"}}', "fatal"),
        (429, '{"error": {"code": "1113"}}', "fatal"),
        (429, '{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}', "fatal"),
        (429, '{"error": {"details": {"error_code": "ramp_limit_exceeded"}}}', "throttled"),
        (429, '{"error": {"message": "Request too large for gpt"}}', "rejected"),
        (400, '{"error": {"message": "You have reached your specified API usage limits"}}', "fatal"),
        (400, '[{"error": {"message": "API key not valid."}}]', "fatal"),
        (400, '{"error": {"message": "Your request exceeded model token limit"}}', "context_overflow"),
        (400, '{"object": "error", "message": "This model\'s maximum context length is 8"}', "context_overflow"),
        (400, '{"error": {"code": "cyber_policy"}}', "content_filter"),
        (403, '{"error": {"message": "This model requires moderation. Flagged."}}', "content_filter"),
        (400, '{"error": {"message": "Output blocked by content filtering policy"}}', "content_filter"),
        (403, "Forbidden", "fatal"),
        (308, "", "fatal"),
        (408, "", "transient"),
        (529, "null", "unavailable"),
    ],
)
def test_vendors_errors_are_told_apart(status, body, kind):
    assert from_status(status, body.encode(), None).kind == kind


@pytest.mark.parametrize(
    "message",
    [
        "The input (9100 tokens) is longer than the model's context length (8192 tokens).",
        "Requested token count exceeds the model's maximum context length of 8192 tokens.",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "Input is too long for requested model.",
        "Too many input tokens. Max input tokens: 8192",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
        "Current length is 9000 while limit is 8192",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Range of input length should be [1, 30720]",
        "Invalid 'input[3].output': string too long. Expected a string with maximum length 10485760",
    ],
)
def test_an_overflow_is_known_in_every_wording(message):
    assert from_status(400, json.dumps({"message": message}).encode(), None).kind == "context_overflow"
    assert from_body({"message": message}).kind == "context_overflow"


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (400, "Invalid 'tools[0].description': string too long.", "rejected"),
        (400, "pricePerDay is not a valid type", "rejected"),
        (429, "Too many tokens, please wait before trying again.", "throttled"),
        (429, "Your prepayment credits are depleted.", "fatal"),
    ],
)
def test_errors_with_like_wordings_are_not_confused(status, message, kind):
    assert from_status(status, json.dumps({"message": message}).encode(), None).kind == kind


def test_a_delay_in_the_body_is_kept():
    details = [{"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}, {"retryDelay": "23.5s"}]
    failure = from_status(429, json.dumps([{"error": {"code": 429, "details": details}}]).encode(), None)
    assert (failure.kind, failure.retry_after) == ("throttled", 23.5)
    failure = from_body({"type": "too_many_requests", "message": "Please retry after 20 seconds."})
    assert (failure.kind, failure.retry_after) == ("throttled", 20)


async def test_a_provider_may_overrule_its_status():
    async with Canned(http({}, 400, "x-should-retry: true\r\n"), http(completion())) as server:
        assert (await ask_once(server.url)).text == "Hi"
    async with Canned(http({}, 500, "x-should-retry: false\r\n"), http(completion())) as server:
        with pytest.raises(ProviderError):
            await ask_once(server.url)


async def test_winding_down_during_an_outage_withdraws_only_trials_that_have_not_begun():
    async with served(greet, {"trouble": {"*": "outage"}}) as (provider, model, providers):
        new = [asyncio.ensure_future(ask(model)) for _ in range(5)]
        begun = asyncio.ensure_future(ask(model, Meter(under_way=True)))
        await until(lambda: provider.stats.total.faults > 10)
        providers.wind_down()
        assert all(isinstance(error, Withdrawn) for error in await outcomes(*new))
        provider.settings.trouble.clear()
        assert (await begun).text == "Hi"


async def test_cancelling_a_probe_passes_the_turn_on():
    async with Canned(http({}, 503)) as server, Providers() as providers:
        model = providers.model(route(server.url))
        calls = [asyncio.ensure_future(ask(model)) for _ in range(6)]
        await until(lambda: len(server.heads) > 10)
        for call in calls[1:]:
            call.cancel()
        server.replies = [http(completion())]
        assert (await outcomes(*calls))[0].text == "Hi"
        assert providers.loads()["e"].demand == 0
