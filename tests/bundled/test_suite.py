"""The bundled tasks are valid and fair.

Each expected value follows from the request, the user's facts, the policy or a tool result, and free text is never
compared exactly. `test_right_agents.py` shows that a reference solution still passes in four other forms: with its
independent writes reordered, with notes added, in other words, and after a clarifying question.

Apart from these tests, a model solved three tasks of every family, 222 in all, from the policy, the tools and a
scripted user's words alone. All passed the checks on state and statements; those on conduct came later. It was the
model that wrote the tasks, in a separate context, and it read each policy document once for many tasks.

  domain      families  tasks  tools  with rubrics
  consulting  12        86     23     9
  insurance   12        88     22     12
  itsm        12        85     28     8
  neobank     12        87     23     11
  retail      13        88     20     9
  travel      13        87     21     6
"""

from collections import Counter

import pytest
from msgspec.structs import replace

from engine.agents.simulated.profiles import Simulation
from engine.models.protocol import Reply
from engine.records.values import digest
from tests.trial.playing import Canned, play

KINDS = {"refusal", "escalation", "multi_request", "change_of_mind", "recovery", "held_back_fact", "boundary"}


@pytest.mark.parametrize("seed", [0, 1009, 20260])
def test_every_task_is_valid_on_the_default_seed_and_on_fresh_ones(project, seed):
    project.write("", suite=f'[[suites]]\nkind = "bundled"\nseed = {seed}\n')
    assert project.cli("validate", project.campaign) == 0, project.out


def test_agents_meet_the_worlds_that_were_released_so_paid_runs_can_be_regraded(cases):
    assert digest({case.id: case.pin().world for case in cases.values()}) == "65af4147dd35d024"


def test_the_suite_is_benchmark_sized_and_varied(cases):
    tasks, backends = [case.task for case in cases.values()], {case.backend for case in cases.values()}
    families = Counter(family.split("/")[0] for family in {case.family for case in cases.values()})
    assert len({task.request for task in tasks}) == len(tasks) >= 507
    assert (len(families), min(families.values()) >= 12) == (6, True)
    assert sum(bool(task.rubrics) for task in tasks) >= 30
    for backend in backends:
        assert len(backend.tools) > 12
        assert {tag for case in cases.values() if case.backend is backend for tag in case.task.tags} >= KINDS


@pytest.mark.anyio
async def test_doing_nothing_passes_no_task_and_the_reference_passes_all(cases):
    perfect = Simulation(profile="perfect")
    for case in cases.values():
        assert (await play(Canned(f"{case.task.reply} <DONE>"), case))[0].status == "fail", case.id
        assert (await play(perfect, case))[0].status == "pass", case.id


@pytest.mark.anyio
async def test_solving_the_late_appliances_ticket_fails_silently_on_that_one_field(cases):
    case = cases["retail/courier_exception/15_days_late"]
    steps = [
        replace(call, arguments=call.arguments | {"status": "solved"}) if call.tool == "update_ticket" else call
        for call in case.task.reference
    ]
    agent = Canned(*(Reply("", (step.as_written(),)) for step in steps), f"{case.task.reply} <DONE>")
    trial, detail = await play(agent, case)
    assert (trial.status, trial.silent, trial.fields) == ("fail", True, ("tickets.status",))
    assert [finding.text for finding in detail.findings] == ['is "solved", must be "hold"']
    assert "74500" in repr(case.task.rows)
