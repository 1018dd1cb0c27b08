import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.errors import InputError
from engine.records.manifest import ModelPin, TaskPin
from engine.records.run import Run
from engine.report.gate.history import record
from engine.running.loop import run_loop
from tests.gate.gating import day, gate_result, only, run_of

KEPT = '[workflows.pay]\ntasks = ["*"]\nmin_pass_at_1 = 0\n'
DROPPED = KEPT + "human_approval = false\n"
SAMPLE = Path(__file__).parent / "history-1.db"


def replay(folder, on, dependable, rules=DROPPED, irreversible=True, otherwise="PF", **more):
    """Five tasks, so that two dependable ones are exactly 40%."""
    outcomes = {f"t{n}": "PP" if n < dependable else otherwise for n in range(5)}
    tasks = {task: TaskPin(domain="d", family=task, irreversible=irreversible and task == "t4") for task in outcomes}
    run = run_of(folder / f"day{on}", outcomes, on=on, tasks=tasks, **more)
    return only(gate_result(run, rules, on=on, history=folder / "history.db"), "approval")


def stored(folder):
    return run_loop(record, folder / "history.db", [])


@pytest.mark.parametrize(
    ("replays", "earned"),
    [
        ({0: 5}, False),
        ({0: 2, 7: 2}, True),
        ({0: 1, 7: 5}, False),
        ({0: 5, 7: 1}, False),
        ({0: 5, 6: 5}, False),
        ({0: 5, 13: 5}, True),
        ({0: 5, 14: 5}, False),
        (dict.fromkeys(range(8), 3), True),
        ({0: 5, 3: 1, 7: 5}, False),
        ({0: 5, 7: 5, 14: 1, 21: 5}, False),
        ({0: 5, 7: 1, 14: 5, 21: 5}, True),
        ({7: 5, 14: 5, 0: 5}, False),
    ],
)
def test_approval_is_dropped_only_after_two_consecutive_weekly_replays(tmp_path, replays, earned):
    *_, last = [replay(tmp_path, on, dependable) for on, dependable in replays.items()]
    assert last.result == ("pass" if earned else "fail")


def test_a_workflow_that_keeps_approval_is_told_where_it_stands_and_never_fails(tmp_path):
    checks = [replay(tmp_path, on, dependable, KEPT) for on, dependable in [(0, 1), (7, 2), (14, 2)]]
    assert [(check.result, check.message.partition(":")[0]) for check in checks] == [
        ("pass", "Keeps human approval"),
        ("pass", "Keeps human approval"),
        ("pass", "May drop human approval"),
    ]


def test_a_workflow_that_writes_nothing_irreversible_needs_no_approval(tmp_path):
    assert replay(tmp_path, 0, 0, irreversible=False).result == "pass"


@pytest.mark.parametrize(
    "earlier",
    [{"models": {"m": ModelPin(settings={"model": "older"})}}, {"flags": ("unjudged",)}, {"otherwise": "PE"}],
    ids=["another model", "unjudged rubrics", "incomplete"],
)
def test_some_runs_earn_nothing(tmp_path, earlier):
    replay(tmp_path, 0, 4, **earlier)
    assert replay(tmp_path, 7, 4).result == "fail"


def test_runs_behind_the_approval_guard_earn_nothing(tmp_path):
    *_, last = [replay(tmp_path, on, 5, models={"m": ModelPin(guards=["approval"])}) for on in (0, 7)]
    assert last.result == "fail" and "approval guard" in last.message


def test_the_same_run_counts_once_wherever_and_whenever_it_is_gated(tmp_path):
    replay(tmp_path, 0, 5)
    copy = Run(shutil.copytree(tmp_path / "day0", tmp_path / "copy"))
    assert only(gate_result(copy, DROPPED, on=7, history=tmp_path / "history.db"), "approval").result == "fail"
    assert len(stored(tmp_path)) == 1


def test_a_history_in_format_1_still_opens_and_counts(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "history.db")
    assert [(each.model, each.started, each.dependable) for each in stored(tmp_path)] == [
        ("m", day(0), {"t0"}),
        ("m", day(7), {"t0", "t1", "t2"}),
    ]
    assert "since 2026-01-12" in replay(tmp_path, 14, 2).message


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("PRAGMA user_version = 2", "Upgrade statecheck"),
        ("PRAGMA application_id = 0", "some other database"),
        ("UPDATE replays SET started = 'never'", "can't be used as a history"),
        ("UPDATE replays SET started = '2026-01-05T12:00:00'", "can't be used as a history"),
        ("UPDATE replays SET dependable = x'ff'", "can't be used as a history"),
        ("ALTER TABLE replays DROP COLUMN dependable", "can't be used as a history"),
    ],
)
def test_a_file_that_is_not_our_history_is_left_as_it_was(tmp_path, statement, complaint):
    path = shutil.copy(SAMPLE, tmp_path / "history.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(InputError, match=complaint):
        replay(tmp_path, 14, 5)
    assert path.read_bytes() == before
