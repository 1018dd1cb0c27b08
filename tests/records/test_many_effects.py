"""A call that changes thousands of rows."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from engine.records.many_effects import MANY_EFFECTS, packed, unpacked
from engine.records.run import Run
from engine.records.transcript import Effect
from engine.records.trial import FORMAT, Detail
from tests.project import simulated
from tests.sandbox.building import backend_of, call

ROWS = 5000
SCHEMA = f"""
create table t (id integer primary key, email, status);
with recursive n(i) as (select 1 union all select i + 1 from n where i < {ROWS})
insert into t select i, 'customer' || i || '@mail.test', 'open' from n;
"""
CLOSE = "update t set status = 'closed'"
TASK = f"""
request = "Close them all."
reference = [{{ tool = "sql", arguments = {{ statements = ["{CLOSE}"] }} }}]
expect = [{{ update = "t", values = {{ status = "closed" }}, count = {ROWS} }}]
"""
_ROW = st.dictionaries(st.sampled_from("ab"), st.sampled_from([None, 1, 1.5, "é", {"$blob": "00"}]))
_EFFECT = st.builds(Effect, st.just("t"), st.sampled_from(["insert", "update"]), _ROW, _ROW, _ROW, st.integers(0, 1))


@given(st.lists(_EFFECT, max_size=6))
def test_packing_loses_nothing(some):
    effects = [*some, *[Effect("u", "delete", {}, {})] * MANY_EFFECTS]
    names = {"model": "m", "task": "t", "repeat": 0, "attempt": 1, "revision": 0, "prompt": ""}
    detail = Detail(format=FORMAT, **names, messages=[], effects=effects, findings=[])
    assert packed(detail).effects == []
    assert unpacked(json.decode(json.encode(packed(detail)), type=Detail)) == detail


@pytest.mark.anyio
async def test_other_trials_take_turns_and_cancelling_loses_no_effect(tmp_path):
    sandbox = await backend_of(tmp_path, SCHEMA).template({}).open(0)
    running = asyncio.ensure_future(call(sandbox, "sql", 1, statements=[CLOSE]))
    while not sandbox.effects:
        await asyncio.sleep(0)
    assert len(sandbox.effects) < ROWS
    running.cancel()
    await asyncio.wait([running])
    assert len(sandbox.effects) == ROWS
    await sandbox.close()


def test_the_record_is_small_and_can_be_graded_again_row_by_row(project):
    backend_of(project.folder / "backends/bulk", SCHEMA)
    (project.folder / "tasks/bulk").mkdir()
    (project.folder / "tasks/bulk/close.toml").write_text(TASK)
    project.write(simulated(), top="repeats = 1", suite='[[suites]]\npath = "."\ninclude = ["bulk/*"]\n')
    assert project.run() == 0
    (trial,) = project.trials()
    assert trial.status == "pass"
    assert trial.detail[1] < 15 * ROWS
    assert project.cli("show", project.output, "--model", "sim", "--task", "bulk/close", "--repeat", 0) == 0
    assert project.out.count("update t[") == 20
    assert "update t: and 4,980 more" in project.out

    but_one = f"where = {{ id = {{ at_least = 2 }} }}, count = {ROWS - 1}"
    project.edit("tasks/bulk/close.toml", f"count = {ROWS}", but_one)
    assert project.cli("regrade", project.output) == 0, project.err
    (trial,) = project.trials()
    detail = Run(project.output).detail(trial)
    assert [(finding.kind, finding.place) for finding in detail.findings] == [("extra", "t[1].status")]
    assert len(detail.effects) == ROWS
