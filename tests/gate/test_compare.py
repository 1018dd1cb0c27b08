"""What `compare` may call a gain, and what it may call a new finding."""

import json

import pytest

from engine.records.manifest import TaskPin
from engine.records.trial import Finding
from tests.metrics.runs import detail, trials, write_run

ALWAYS, NEARLY, NEVER = "P" * 20, "P" * 19 + "F", "F" * 20


def compared(project, old, new):
    assert project.cli("compare", old.path, new.path, "--json") == 0
    return json.loads(project.out)["comparisons"][0]


def run_of(path, rows, **more):
    return write_run(path, trials("m", dict(zip("abc", rows, strict=False))), **more)


@pytest.mark.parametrize(
    ("before", "after", "answer"),
    [
        ([NEARLY, NEARLY], [ALWAYS, NEARLY], "No gain beyond chance: +2.50"),
        ([NEARLY, NEARLY], [ALWAYS, NEVER], "No gain beyond chance: -45.00"),
        ([NEVER, NEARLY], [ALWAYS, NEARLY], "A gain in dependability: +50.00"),
    ],
)
def test_a_gain_must_be_beyond_chance(project, tmp_path, before, after, answer):
    result = compared(project, run_of(tmp_path / "old", before), run_of(tmp_path / "new", after))
    assert result["answer"].startswith(answer)
    assert result["gain"] == answer.startswith("A gain")


@pytest.mark.parametrize(("eased", "answer"), [("a", "No gain in dependability: +0.00"), ("ab", "No answer: no task")])
def test_an_easier_check_is_no_gain(project, tmp_path, eased, answer):
    tasks = {task: TaskPin(domain="shop", family=task, checks="easier" if task in eased else "") for task in "ab"}
    old, new = run_of(tmp_path / "old", [NEVER, ALWAYS]), run_of(tmp_path / "new", [ALWAYS, ALWAYS], tasks=tasks)
    assert compared(project, old, new)["answer"].startswith(answer)


def wrong(row, values):
    """Each failed repeat leaves the next of these values in the row."""

    def details(trial):
        text = f"is {values[trial.repeat % len(values)]}, must be 0"
        finding = Finding("wrong", text, table="refunds", key={"id": row}, field="cents")
        return detail(trial, findings=[finding] if trial.status == "fail" else [])

    return details


@pytest.mark.parametrize(
    ("row", "values", "in_both"), [(1, [5], True), (1, [7], False), (1, range(10, 30), True), (2, [5], False)]
)
def test_a_finding_is_new_for_another_row_or_a_steady_new_value(project, tmp_path, row, values, in_both):
    old = run_of(tmp_path / "old", [NEARLY], details=wrong(1, [5]))
    new = run_of(tmp_path / "new", [NEVER], details=wrong(row, values))
    [change] = compared(project, old, new)["task_changes"]
    assert change["in_both"] == in_both
