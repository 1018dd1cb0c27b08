"""The engine, as a process, against kills and against a provider that fails."""

import pytest

from benchmarks import workload
from benchmarks.campaigns import Campaign, over_http, tasks_of
from benchmarks.parts.soak import survive_kills
from benchmarks.provider import FAULTS, Provider, flaky
from benchmarks.serving import cast

WAYS = {
    f"{api}{'-streamed' * stream}": {"api": api, "stream": stream}
    for api in ("openai-chat", "openai-responses", "anthropic-messages")
    for stream in (False, True)
}


def test_kills_lose_no_finished_trial_and_leave_the_report_as_it_would_have_been(tmp_path):
    trials, abandoned = survive_kills(tmp_path, kills=4)
    assert trials == 160
    assert abandoned <= 4 * 8  # the calls in flight


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A clean run and a faulted one. Each has a model for every dialect, plain and streamed."""
    folder = tmp_path_factory.mktemp("faults")
    suite = workload.write_suite(folder, tasks=8)
    agent = flaky(tasks_of(folder, suite))

    def run(name, **settings):
        with Provider(cast(agent) | dict.fromkeys(WAYS, agent), **settings).in_thread() as provider:
            keys = over_http(provider.url, WAYS, timeout=2)
            for way, endpoint in WAYS.items():
                keys["endpoints"][way] = keys["endpoints"][way] | endpoint
            campaign = Campaign(folder / name, suite, repeats=2, workers=1, **keys)
            campaign.run()
        return {model["name"]: model for model in campaign.report()["models"]}, provider.stats

    return run("clean"), run("faulted", fault_rate=0.2)


@pytest.mark.parametrize("way", WAYS)
def test_with_a_fifth_of_calls_faulted_every_verdict_is_the_clean_one(runs, way):
    (clean, _), (faulted, stats) = runs
    assert clean[way]["passed"] and clean[way]["failed"] and not clean[way]["errors"]
    assert faulted[way]["per_task"] == clean[way]["per_task"]
    assert stats.models[way].faults


def test_every_kind_of_fault_was_met_and_no_retry_was_malformed(runs):
    _, (_, stats) = runs
    assert set(stats.injected) == set(FAULTS)
    assert not stats.rejections
