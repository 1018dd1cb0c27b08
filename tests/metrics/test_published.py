"""Records built to match the figures published for ThinkingBox-Bench must give the rest of them."""

import msgspec
import pytest

from engine.metrics.paired import compare
from engine.metrics.summary import summarize
from engine.records.manifest import ModelPin, TaskPin
from engine.records.spend import Spend
from tests.metrics.runs import trial, write_run

TASKS, REPEATS = 507, 20
# pass@1, tasks at 20/20 and cost; then cost per dependable task, cost per success and retention.
PUBLISHED = {
    "GPT-5.4": (65.36, 128, 869.80, 6.80, 0.131, None),
    "GPT-6 Astra": (58.31, 231, 1720.60, 7.45, None, 78),
    "Claude Opus 5.5": (67.16, 241, 1880.77, 7.80, 0.276, 71),
    "GPT-5.6 Sol": (61.91, 82, 800.00, 9.76, 0.127, None),
    "Claude Opus 5": (66.50, 241, 3206.00, 13.30, 0.475, 71),
    "Claude Sonnet 4.6": (59.19, 102, 1587.60, 15.56, None, None),
    "GPT-5.2": (46.28, 44, 878.00, 19.95, None, None),
    "Kimi-K3": (57.37, 68, 1406.40, 20.68, None, None),
    "Qwen3.8-27B": (51.70, 38, 925.80, 24.36, None, None),
}


def records(model, rate, dependable, usd):
    each, spare = divmod(round(rate / 100 * TASKS * REPEATS) - dependable * REPEATS, TASKS - dependable)
    spend = Spend(usd / TASKS / REPEATS, None, calls=1)
    for task in range(TASKS):
        passes = REPEATS if task < dependable else each + (task - dependable < spare)
        for repeat in range(REPEATS):
            yield trial(model, f"t{task}", repeat, "pass" if repeat < passes else "fail", agent=spend)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("published")
    tasks = {f"t{task}": TaskPin(domain="all", family="") for task in range(TASKS)}
    run = write_run(path, [], repeats=REPEATS, tasks=tasks, models={name: ModelPin() for name in PUBLISHED})
    (path / "trials").mkdir()
    for index, (model, row) in enumerate(PUBLISHED.items()):
        (path / f"trials/{index}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records(model, *row[:3])))
    return summarize([run], intervals=False)


def test_costs_and_retention_follow_from_the_counts(report):
    assert [model.name for model in report.models] == list(PUBLISHED)
    for model in report.models:
        rate, dependable, usd, per_dependable, per_success, retention = PUBLISHED[model.name]
        assert (round(model.pass_at_1 * 100, 2), model.all_pass_tasks) == (rate, dependable)
        assert (round(model.cost_usd, 2), round(model.cost_per_dependable_task, 2)) == (usd, per_dependable)
        assert per_success in (None, round(model.cost_per_success, 3))
        assert retention in (None, round(model.retention * 100))


def test_the_frontiers(report):
    assert {m.name for m in report.models if m.on_success_frontier} == {"GPT-5.6 Sol", "GPT-5.4", "Claude Opus 5.5"}
    assert {m.name for m in report.models if m.on_dependable_frontier} == {"GPT-5.4", "GPT-6 Astra", "Claude Opus 5.5"}


def test_the_migration_example_is_no_gain(report):
    models = {model.name: model for model in report.models}
    paired = compare(models["Claude Opus 5"], models["Claude Opus 5.5"], report.tasks)
    assert paired.gain is False
    assert paired.answer == "No gain in dependability: +0.66 points of pass@1 and no more dependable tasks."
