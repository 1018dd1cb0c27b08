"""The forecast's arithmetic, on trials whose tokens and latencies are given. Nothing is called or timed."""

from itertools import product
from random import Random
from statistics import median

import numpy as np
import pytest

from benchmarks import varied
from benchmarks.campaigns import Campaign
from engine.config.campaign import load_campaign
from engine.models.bucket import HEADROOM
from engine.planning.forecast import ROUGHNESS, Forecast
from engine.planning.samples import ROLES, Column, Sample, read_samples
from engine.records.spend import Spend
from engine.running.part import select_part
from tests.metrics.runs import trial

TASKS, LEFT = 60, 60 * 18
ENDPOINT = {"api": "openai-chat", "base_url": "http://provider.invalid/v1"}


def campaign(folder, *, models=("m",), agents=None, others=None, first=None, max_open=None, tasks=TASKS, **top):
    keys = {
        "concurrency": 100,
        "endpoints": {"agents": ENDPOINT | (agents or {}), "others": ENDPOINT | (others or {})},
        "models": [{"name": name, "endpoint": "agents", "model": name} for name in models],
        "user": {"endpoint": "others", "model": "user"},
        "judge": {"endpoint": "others", "model": "judge"},
    }
    keys["models"][0] |= first or {}
    Campaign(folder, varied.write_suite(folder, tasks, 0, max_open), **keys | top)
    return load_campaign(folder / "campaign.toml").select()


def alike(selection, statuses=("pass", "pass"), tasks=None):
    """Two repeats of each task. Every trial costs $1.11, and takes 20 s over all roles."""
    return [
        trial(
            model,
            task,
            repeat,
            status,
            seconds=15.0,
            agent=Spend(1.0, 2.0, calls=5, input=2_000, cached_input=8_000, output=400, reasoning=100),
            user=Spend(0.1, 0.1, calls=2, input=600, output=20, ms=4_000),
            judge=Spend(0.01, 0.01, calls=1, input=400, output=1, ms=1_000),
        )
        for model in selection.agents
        for task in tasks or selection.cases
        for repeat, status in enumerate(statuses)
    ]


def forecast(selection, trials):
    return Forecast(selection, read_samples(selection, trials))


def minutes(amount, quota):
    return 60 * amount / (quota * HEADROOM)


@pytest.mark.parametrize(
    ("settings", "seconds", "limit"),
    [
        ({}, LEFT * 20 / 100, "concurrency = 100"),
        ({"concurrency": 5_000}, 20, "the length of a trial"),
        ({"first": {"concurrency": 10}}, LEFT * 20 / 10, 'the concurrency of model "m"'),
        ({"agents": {"connections": 10}}, LEFT * 15 / 10, 'the connections of endpoint "agents"'),
        ({"others": {"connections": 10}}, LEFT * 5 / 10, 'the connections of endpoint "others"'),
        ({"agents": {"rpm": 100}}, minutes(LEFT * 5, 100), 'the rpm of endpoint "agents"'),
        ({"others": {"rpm": 100}}, minutes(LEFT * 3, 100), 'the rpm of endpoint "others"'),
        ({"agents": {"tpm": 1e5}}, minutes(LEFT * 10_000, 1e5), 'the tpm of endpoint "agents"'),
        ({"agents": {"output_tpm": 1e3}}, minutes(LEFT * 500, 1e3), 'the output_tpm of endpoint "agents"'),
        (  # which does not count what is read from the cache
            {"agents": {"tpm": 1e5, "api": "anthropic-messages"}},
            minutes(LEFT * 2_000, 1e5),
            'the tpm of endpoint "agents"',
        ),
        ({"models": "ab", "agents": {"rpm": 100}}, minutes(2 * LEFT * 5, 100), 'the rpm of endpoint "agents"'),
        ({"models": "ab"}, 2 * LEFT * 20 / 100, "concurrency = 100"),
    ],
)
def test_each_limit_sets_the_time_when_it_is_the_tightest(tmp_path, settings, seconds, limit):
    selection = campaign(tmp_path, **settings)
    planned = forecast(selection, alike(selection))
    assert planned.likely.time == (pytest.approx(seconds), limit)
    assert planned.usd == pytest.approx([len(selection.agents) * LEFT * 1.11] * 3)


def test_max_open_holds_back_only_its_own_backends_share_of_the_work(tmp_path):
    selection = campaign(tmp_path, max_open=2)
    seconds, limit = forecast(selection, alike(selection)).likely.time
    assert limit == 'the max_open of backend "large"'
    assert seconds == pytest.approx(LEFT / 3 * 20 / 2, rel=0.1)  # a third of the tasks, of about the usual length


def test_a_price_that_is_added_after_the_pilot_is_applied_to_its_tokens(tmp_path):
    selection = campaign(tmp_path, first={"price": {"input": 10, "cached_input": 1, "output": 100}})
    assert forecast(selection, alike(selection)).usd.likely == pytest.approx(LEFT * (0.02 + 0.008 + 0.05 + 0.11))


def test_an_errored_trial_is_still_to_run_and_is_no_measure_of_the_rest(tmp_path):
    selection = campaign(tmp_path)
    errors = [trial("m", task, 2, "error") for task in selection.cases]
    assert forecast(selection, alike(selection) + errors).usd.likely == pytest.approx(LEFT * 1.11)


def test_under_adaptive_repeats_a_task_that_has_failed_has_only_its_first_four(tmp_path):
    selection = campaign(tmp_path, adaptive=True)
    assert forecast(selection, alike(selection, ("pass", "fail"))).likely.trials == {"m": TASKS * 2}
    passing = forecast(selection, alike(selection)).likely
    assert passing.trials["m"] == pytest.approx(LEFT, rel=0.03)


@pytest.mark.parametrize(("adaptive", "usd"), [(True, 1.11), (False, (1.11 + 3.11) / 2)])
def test_the_repeats_that_are_left_cost_what_their_own_tasks_have(tmp_path, adaptive, usd):
    selection = campaign(tmp_path, adaptive=adaptive)
    tasks = list(selection.cases)
    failures = alike(selection, ["fail"] * 4, tasks[::2])
    for failure in failures:
        failure.agent.usd = 3.0
    planned = forecast(selection, alike(selection, ["pass"] * 4, tasks[1::2]) + failures).likely
    assert planned.usd / planned.trials["m"] == pytest.approx(usd)


def test_the_repeats_that_adaptive_skipped_cost_what_the_failing_tasks_have(tmp_path):
    selection = campaign(tmp_path)
    tasks = list(selection.cases)
    failures = alike(selection, ["fail"] * 4, tasks[::2])
    for failure in failures:
        failure.agent.usd = 3.0
    planned = forecast(selection, alike(selection, ["pass"] * 20, tasks[1::2]) + failures)
    assert planned.usd.likely == pytest.approx(TASKS / 2 * 16 * 3.11)


def test_a_judge_that_no_measured_task_needed_is_still_forecast(tmp_path):
    selection = campaign(tmp_path)
    unjudged = alike(selection, tasks=[task for task, case in selection.cases.items() if not case.rubrics])
    for each in unjudged:
        each.judge = None
    assert forecast(selection, unjudged).likely.total[ROLES.index("judge"), Column.CALLS] == pytest.approx(30 * 20)


def test_adaptive_repeats_take_as_long_as_one_tasks_whatever_the_concurrency(tmp_path):
    selection = campaign(tmp_path, adaptive=True, concurrency=5_000)
    time = forecast(selection, alike(selection)).likely.time
    assert time == (pytest.approx(17 * 20), "the repeats that run one after another")


def test_adaptive_repeats_end_with_the_slowest_task_though_the_pilot_has_not_met_it(tmp_path):
    selection, ratios = campaign(tmp_path, tasks=210, adaptive=True, concurrency=5_000), []
    estimated = read_samples(selection, [])["m"].estimated
    for seed in range(8):
        random, sample = np.random.default_rng(seed), Sample.unmeasured(estimated)
        seconds = random.lognormal(3, 0.5, (210, 1)) * random.lognormal(0, 0.4, (210, 20))
        for task, repeat in product(range(42), range(2)):
            usage = estimated[task].copy()
            usage[:, Column.SECONDS] = seconds[task, repeat], 0, 0, 0
            sample.add(task, repeat, True, usage)
        actual = (seconds[:, :4].max(axis=1) + seconds[:, 4:].sum(axis=1)).max()
        ratios.append(Forecast(selection, {"m": sample}).likely.seconds / actual)
    assert median(ratios) == pytest.approx(1, abs=0.2)


def test_a_model_is_rough_until_every_domain_and_enough_tasks_have_been_measured(tmp_path):
    selection = campaign(tmp_path)
    small = [task for task in selection.cases if task.startswith("small/")]
    assert forecast(selection, []).rough == {"m": "no trial has been measured"}
    assert forecast(selection, alike(selection, tasks=small[:9])).rough == {
        "m": "fewer than 10 tasks have been measured"
    }
    one_domain = forecast(selection, alike(selection, tasks=small))
    assert one_domain.rough == {"m": "no trial of large, medium has been measured"}
    likely, low, high = one_domain.usd
    assert (low, high) == pytest.approx((likely / ROUGHNESS, likely * ROUGHNESS))
    assert not forecast(selection, alike(selection)).rough


def test_many_tasks_of_a_few_families_leave_a_model_rough(tmp_path):
    selection = campaign(tmp_path, tasks=120)
    one_in_each_domain = [task for task in selection.cases if "/f0/" in task]
    assert forecast(selection, alike(selection, tasks=one_in_each_domain)).rough == {
        "m": "too few families of tasks have been measured"
    }


def test_a_pilot_that_drew_short_tasks_is_corrected_for_the_long_ones(tmp_path):
    selection = campaign(tmp_path, first={"price": {"input": 3, "output": 15}})
    estimated = read_samples(selection, [])["m"].estimated
    sample = Sample.unmeasured(estimated)
    for task in estimated[:, 0, 0].argsort()[:20]:
        sample.add(task, 0, True, 2 * estimated[task])
    tokens = Forecast(selection, {"m": sample}).likely.total[0, 3]
    assert tokens == pytest.approx((2 * estimated[:, 0, 3] * (20 - sample.trials)).sum())


@pytest.mark.parametrize(("adaptive", "typical_error"), [(False, 0.06), (True, 0.09)])
def test_simulated_pilots_of_heavy_tailed_campaigns_are_near_and_their_intervals_cover(
    tmp_path, adaptive, typical_error
):
    prices = {
        role: {"endpoint": "others", "model": role, "price": {"input": 1, "output": 1}} for role in ("user", "judge")
    }
    selection = campaign(tmp_path, tasks=510, adaptive=adaptive, first={"price": {"input": 3, "output": 15}}, **prices)
    estimated, piloted = read_samples(selection, [])["m"].estimated, select_part(selection, pilot=2).cases
    costs, errors, covered = estimated[:, :, 4].sum(axis=1).tolist(), [], 0
    for seed in range(40):
        random, sample, usd = Random(seed), Sample.unmeasured(estimated), 0.0
        for place, task in enumerate(selection.cases):
            size, rate, failed = random.lognormvariate(0, 0.5), random.betavariate(0.4, 0.5), False
            for repeat in range(20):
                if adaptive and failed and repeat >= 4:
                    break
                passed = random.random() < rate
                factor, failed = size * random.paretovariate(3) * (1 if passed else 1.5), failed or not passed
                if task in piloted and repeat < 2:
                    sample.add(place, repeat, passed, factor * estimated[place])
                else:
                    usd += factor * costs[place]
        likely, low, high = Forecast(selection, {"m": sample}).usd
        errors.append(likely / usd - 1)
        covered += low <= usd <= high
    assert abs(sum(errors) / 40) < 0.04
    assert median(map(abs, errors)) < typical_error
    assert covered >= 35
