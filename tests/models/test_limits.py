"""The limiter. How full it keeps a quota is checked on a simulated clock, so that no test depends on speed."""

import asyncio
import heapq
import math
import random
import time
from collections import deque
from email.utils import formatdate

import anyio
import httpx
import pytest

from benchmarks.provider import Answer
from engine.errors import Withdrawn
from engine.models import hints, limiter
from engine.models.counting import Amounts, TokenCounter, Unit
from engine.models.limiter import Limiter
from engine.models.providers import Load
from engine.models.settings import Endpoint
from engine.records.spend import Spend
from tests.models.calling import Meter, ask, greet, outcomes, route, served, until

pytestmark = pytest.mark.anyio


class Simulation:
    """Endless demand against a provider whose bucket holds `burst` seconds. Time moves in steps of 5 ms."""

    def __init__(self, monkeypatch, share=1.0, burst=2.0, debt_seconds=0.0, **limits):
        """With `debt_seconds`, refused calls count too, until the provider is owed that much of its quota."""
        self.burst, self.debt_seconds = burst, debt_seconds
        self.now = 1000.0
        monkeypatch.setattr(limiter, "time", self)
        self.limiter = Limiter(Endpoint(**limits), share)
        self.ending = []
        self.random = random.Random(1)

    def monotonic(self):
        return self.now

    def run(self, seconds, per_second, *, unit="requests", headers=False, whole_seconds=False, noise=0.0):
        """Give the share of the quota that was used, and the share of calls that were refused."""
        size, level, used, sent, refused = per_second * self.burst, per_second * 0.5, 0, 0, 0
        for _ in range(int(seconds / 0.005)):
            self.now += 0.005
            level = min(size, level + per_second * 0.005)
            self._end_calls(unit)
            while self.limiter.in_flight < 100 and (permit := self.limiter.try_enter(Amounts(1, 1000, 0))):
                sent += 1
                tokens = self.random.randint(200, 1000)
                cost = tokens if unit == "tokens" else 1
                if level >= cost and self.random.random() >= noise:
                    level, used, wait = level - cost, used + cost, None
                else:
                    refused, wait = refused + 1, max(0.01, (cost - level) / per_second)
                    wait = math.ceil(wait) if whole_seconds else wait
                    if self.debt_seconds:
                        level = max(level - cost, -per_second * self.debt_seconds)
                said = {f"x-ratelimit-limit-{unit}": f"{per_second * 60}", f"x-ratelimit-remaining-{unit}": f"{level}"}
                ends = self.now + (0.05 if wait else 0.3)
                heapq.heappush(self.ending, (ends, self.random.random(), permit, tokens, wait, said if headers else {}))
        return used / (per_second * (seconds + 0.5)), refused / sent

    def _end_calls(self, unit):
        while self.ending and self.ending[0][0] <= self.now:
            _, _, permit, tokens, wait, headers = heapq.heappop(self.ending)
            self.limiter.observe(httpx.Headers(headers), self.now)
            self.limiter.leave(permit, permit.reserved if wait else Amounts(1, tokens, 0))
            if wait:
                self.limiter.pause(wait)
                self.limiter.refused(permit, Unit[unit.upper()])


def test_a_configured_request_limit_is_kept_full_with_hardly_a_refusal(monkeypatch):
    used, refused = Simulation(monkeypatch, rpm=2400).run(60, 40)
    assert used >= 0.95
    assert refused < 0.01


def test_tokens_are_settled_so_that_a_high_estimate_wastes_no_quota(monkeypatch):
    used, refused = Simulation(monkeypatch, tpm=1_500_000).run(60, 25_000, unit="tokens")
    assert used >= 0.95
    assert refused < 0.01


@pytest.mark.parametrize("headers", [False, True])
@pytest.mark.parametrize("whole_seconds", [False, True])
@pytest.mark.parametrize(("unit", "per_second"), [("requests", 2), ("requests", 40), ("tokens", 25_000)])
def test_a_limit_that_was_not_configured_is_found(monkeypatch, unit, per_second, headers, whole_seconds):
    simulation = Simulation(monkeypatch)
    first, _ = simulation.run(40, per_second, unit=unit, headers=headers, whole_seconds=whole_seconds)
    used, refused = simulation.run(60, per_second, unit=unit, headers=headers, whole_seconds=whole_seconds)
    assert min(first, used) >= 0.85
    assert refused < 0.2


@pytest.mark.parametrize("debt_seconds", [0, 1])
@pytest.mark.parametrize("whole_seconds", [False, True])
@pytest.mark.parametrize("burst", [0.5, 2])
def test_finding_a_limit_from_refusals_alone_takes_few_of_them(monkeypatch, burst, whole_seconds, debt_seconds):
    simulation = Simulation(monkeypatch, burst=burst, debt_seconds=debt_seconds)
    used, refused = simulation.run(90, 100, whole_seconds=whole_seconds)
    assert used >= 0.85
    assert refused < 0.05


@pytest.mark.parametrize("headers", [False, True])
def test_a_small_quota_that_counts_refusals_is_not_buried_under_them(monkeypatch, headers):
    simulation = Simulation(monkeypatch, debt_seconds=math.inf)
    used, _ = simulation.run(300, 1, headers=headers, whole_seconds=True)
    assert used >= (0.85 if headers else 0.65)


def test_calls_in_flight_start_few_and_double_until_nothing_is_held_back(monkeypatch):
    simulation, in_flight = Simulation(monkeypatch), []
    for _ in range(4):
        while simulation.limiter.try_enter(Amounts(1, 1000, 0)):
            pass
        in_flight.append(simulation.limiter.in_flight)
        simulation.now += limiter.DOUBLING_SECONDS
    assert in_flight == [16, 32, 64, 128]


def test_a_found_limit_recovers_upward_and_follows_a_drop(monkeypatch):
    simulation = Simulation(monkeypatch)
    simulation.run(30, 20)
    for per_second in (100, 30):
        simulation.run(30, per_second)
        used, refused = simulation.run(30, per_second)
        assert used >= 0.85
        assert refused < 0.1


def test_refusals_that_come_at_any_rate_do_not_choke_the_endpoint(monkeypatch):
    simulation = Simulation(monkeypatch)
    simulation.run(10, 40)
    simulation.run(60, 40, noise=0.1)
    assert simulation.run(30, 40, noise=0.1)[0] >= 0.7


def test_a_process_keeps_to_its_share(monkeypatch):
    simulation = Simulation(monkeypatch, share=0.25, rpm=2400)
    assert simulation.run(30, 40)[0] == pytest.approx(0.25, abs=0.02)
    simulation.limiter.set_share(0.75)
    assert simulation.run(30, 40)[0] == pytest.approx(0.75, abs=0.02)


async def test_models_at_one_endpoint_share_its_rate_and_retries_pass_through_it():
    async with served(greet, {"rpm": 6000, "upcoming": ["server"] * 3}, rpm=6000) as (provider, model, providers):
        other = providers.model(route(provider.url, model="other", rpm=6000))
        began = time.monotonic()
        await outcomes(*(ask(each) for each in [model, other] * 25))
        assert time.monotonic() - began > (53 - 27) / 100
        assert providers.loads() == {"e": Load(demand=0, queued=0, retries=3, paused_for=0)}
    assert (provider.stats.total.answered, provider.stats.total.refused) == (50, 0)


async def test_connections_are_limited_by_share_and_trials_under_way_go_first():
    order = []

    def script(request):
        order.append(request.opening)
        return Answer("Hi")

    async with served(script, {"delay": 0.005}, connections=2) as (provider, model, providers):
        providers.adjust("e", 0.5, 0)
        await outcomes(*(ask(model, Meter(name.startswith("old")), name) for name in ["a", "b", "old1", "c", "old2"]))
    assert order == ["a", "old1", "old2", "b", "c"]
    assert provider.stats.total.peak == 1


async def test_retry_after_holds_the_whole_endpoint_and_is_not_counted_as_the_models_time():
    async with served(greet, {"upcoming": ["rate_limit"], "retry_after": 0.5}) as (provider, model, providers):
        began = time.monotonic()
        first = asyncio.ensure_future(ask(model))
        await until(lambda: providers.loads()["e"].retries)
        await ask(providers.model(route(provider.url, model="other")))
        assert time.monotonic() - began >= 0.5
        reply = await first
        assert reply.seconds <= time.monotonic() - began - 0.5


async def test_another_process_s_pause_is_joined_but_not_passed_on():
    async with served() as (_, model, providers):
        began = time.monotonic()
        providers.adjust("e", 1.0, 0.1)
        assert providers.loads()["e"].paused_for == 0
        await ask(model)
        assert time.monotonic() - began >= 0.1


async def test_winding_down_withdraws_queued_and_later_first_calls():
    async with served(connections=1) as (provider, model, providers):
        providers.adjust("e", 0, 0)
        calls = asyncio.ensure_future(outcomes(ask(model), ask(model, Meter(under_way=True))))
        await until(lambda: providers.loads()["e"].queued == 2)
        providers.wind_down()
        providers.adjust("e", 1, 0)
        withdrawn, reply = await calls
        assert (type(withdrawn), reply.text) == (Withdrawn, "Hi")
        with pytest.raises(Withdrawn):
            await ask(model)
    assert provider.stats.total.requests == 1


async def test_cancelled_calls_give_their_places_back():
    async with served(greet, {"upcoming": ["stall"]}, connections=1) as (provider, model, providers):
        async with anyio.create_task_group() as group:
            for _ in range(3):
                group.start_soon(ask, model)
            await until(lambda: provider.stats.total.in_flight)
            load = providers.loads()["e"]
            assert load == Load(demand=3, queued=2, retries=0, paused_for=0, even=True, obstacle="connections")
            group.cancel_scope.cancel()
        await until(lambda: not provider.stats.total.in_flight)
        assert [reply.text for reply in await outcomes(ask(model))] == ["Hi"]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "0.25"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan", "retry-after-ms": "-1"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_all_its_forms(headers, seconds):
    assert hints.retry_after(httpx.Headers(headers)) == seconds


@pytest.mark.parametrize(("limit", "left"), [("-1", "-1"), ("0", "0"), ("600", "599"), ("600", "-1")])
def test_a_limit_that_is_unknown_or_far_off_holds_nothing_back(limit, left):
    headers = {"x-ratelimit-limit-requests": limit, "x-ratelimit-remaining-requests": left}
    assert hints.pressing_limit(headers, hints.REQUESTS) is None


def steady_use(monkeypatch, spend, provider_takes, seconds=200, **settings):
    """Endless calls of 0.5 s, each for `spend`, at a provider that takes 10,000 tokens a second.

    `provider_takes` is what it counts for a call as that arrives, and once it ends. Gives calls a second and refusals.
    """
    resolved = route(**settings)
    clock = Simulation(monkeypatch)
    quota, counter = Limiter(resolved.endpoint, 1.0), TokenCounter(resolved)
    taken, kept = provider_takes
    level, answered, refused, ending = 20_000, 0, 0, deque()
    for _ in range(seconds * 100):
        clock.now += 0.01
        level = min(20_000, level + 100)
        while ending and ending[0][0] <= clock.now:
            quota.leave(ending.popleft()[1], counter.count(spend, 4000, False, quota.cap_refunded))
            level, answered = level + taken - kept, answered + 1
        while quota.in_flight < 100 and (permit := quota.try_enter(counter.estimate(4000, False))):
            if level >= taken:
                level -= taken
                ending.append((clock.now + 0.5, permit))
            else:
                refused += 1
                quota.leave(permit, permit.reserved)
                quota.refused(permit, Unit.TOKENS)
    return answered / seconds, refused


@pytest.mark.parametrize("kept", [1000, 3000])
def test_a_token_quota_is_kept_full_whether_or_not_an_unused_output_cap_is_refunded(monkeypatch, kept):
    spend = Spend(None, None, 1, input=950, output=50)
    rate, refused = steady_use(monkeypatch, spend, (3000, kept), tpm=600_000, params={"max_tokens": 3000})
    assert rate * kept >= 0.95 * 10_000
    assert refused < 0.01 * rate * 200


@pytest.mark.parametrize(("output_tpm", "calls_a_second"), [(None, 10), (6_000_000, 10), (240_000, 2)])
def test_anthropic_s_input_and_output_are_paced_apart(monkeypatch, output_tpm, calls_a_second):
    spend = Spend(None, None, 1, input=400, cache_write=600, cached_input=9000, output=1500, reasoning=500)
    rate, refused = steady_use(
        monkeypatch, spend, (1000, 1000), api="anthropic-messages", tpm=600_000, output_tpm=output_tpm
    )
    assert rate == pytest.approx(calls_a_second, rel=0.03)
    assert refused == 0


async def test_a_refusal_for_output_tokens_is_not_taken_for_one_on_input(monkeypatch):
    units = []
    monkeypatch.setattr(Limiter, "refused", lambda self, permit, unit: units.append(unit))
    quota = {"output_tpm": 60_000, "burst": 0.1, "limit_headers": False}
    async with served(lambda _: Answer("word " * 400), quota, api="anthropic-messages") as (_, model, _):
        while not units:
            await ask(model)
    assert set(units) == {Unit.OUTPUT_TOKENS}


def test_anthropic_s_output_limit_is_read_from_its_headers(monkeypatch):
    simulation = Simulation(monkeypatch)
    named = "anthropic-ratelimit-output-tokens"
    simulation.limiter.observe(httpx.Headers({f"{named}-limit": "6000", f"{named}-remaining": "0"}), simulation.now)
    assert simulation.limiter.try_enter(Amounts(1, 1_000_000, 0))
    assert simulation.limiter.try_enter(Amounts(1, 0, 500))
    assert not simulation.limiter.try_enter(Amounts(1, 0, 500))
