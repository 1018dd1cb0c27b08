"""Which records a report counts."""

import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.records.manifest import ModelPin, TaskPin
from tests.metrics.runs import trial, write_run

PLAN = {"repeats": 3, "models": {"m": ModelPin()}, "tasks": {"t": TaskPin(domain="d", family="")}}
keys = st.tuples(
    st.sampled_from("mmmx"), st.sampled_from("tttx"), st.integers(-1, 3), st.integers(1, 3), st.integers(0, 2)
)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(keys, st.booleans()), max_size=25))
def test_each_planned_trial_counts_once_by_its_highest_version(tmp_path_factory, written):
    run = write_run(tmp_path_factory.mktemp("run"), [], **PLAN)
    (run.path / "trials").mkdir()
    newest = {}
    with (run.path / "trials/log.jsonl").open("w") as file:
        for (model, task, repeat, attempt, revision), respaced in written:
            record = msgspec.to_builtins(trial(model, task, repeat, attempt=attempt, revision=revision))
            print(json.dumps(record, separators=None if respaced else (",", ":")), file=file)
            if (model, task) == ("m", "t") and 0 <= repeat < 3:
                newest[repeat] = max(newest.get(repeat, ()), (attempt, revision))
    assert sorted((each.repeat, (each.attempt, each.revision)) for each in run.trials()) == sorted(newest.items())


def test_damage_is_placed_by_line_far_into_a_file(tmp_path):
    run = write_run(tmp_path, [], **PLAN)
    lines = [msgspec.json.encode(trial())] * 4000
    lines[1999] = lines[2000] = lines[3998] = b"torn"
    (tmp_path / "trials").mkdir()
    (tmp_path / "trials/log.jsonl").write_bytes(b"\n".join(lines) + b"\n")
    assert len(list(run.trials())) == 1
    assert run.damage == {f"trials/log.jsonl, line {line}" for line in (2000, 2001, 3999)}
