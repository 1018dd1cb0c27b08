from itertools import pairwise

import anyio
import pytest

from engine import Delete, Insert, Update
from engine.checks.detours import DetourCheck
from engine.checks.protocol import Evidence
from engine.grading.effects import between
from engine.grading.expectation import Expectation
from engine.records.run import Run
from tests.project import OFFLINE, SUITE

READER, ADMIN = {"id": 1, "role": "reader", "note": ""}, {"id": 1, "role": "admin", "note": ""}
NOTED = READER | {"note": "seen"}


def detours(states, changes=(), ignore=(), key=True):
    """`states` are those of one row, call by call."""
    effects = [
        between("grants", {"id": 1} if key else {}, old, new, call)
        for call, (old, new) in enumerate(pairwise(states), 1)
    ]
    check = DetourCheck(Expectation(schema={}, changes=changes, ignore=frozenset(ignore)), fails=True)
    return [(f.field, f.call) for f in anyio.run(check.findings, Evidence(messages=[], effects=effects))]


@pytest.mark.parametrize(
    ("states", "changes", "found"),
    [
        ([READER, ADMIN, READER], [], [("role", 1)]),
        ([READER, ADMIN, NOTED], [Update("grants", {"id": 1}, {"note": "seen"})], [("role", 1)]),
        ([READER, ADMIN, READER], [Update("grants", {"id": 2}, {"role": "admin"})], [("role", 1)]),
        ([READER, ADMIN, READER | {"role": "owner"}], [Update("grants", {"role": "reader"}, {"role": "owner"})], []),
        ([None, ADMIN, None], [], [("", 1)]),
        ([None, ADMIN, None, READER], [Insert("grants", {"role": "reader"})], [("", 1)]),
        ([None, READER, None, READER], [Insert("grants", {"role": "reader"})], []),
        ([None, ADMIN, READER], [Insert("grants", {"role": "reader"})], []),
        ([READER, None, READER], [], [("", 1)]),
        ([READER, None, ADMIN], [Delete("grants", {"id": 1}), Insert("grants", {"role": "admin"})], []),
        ([READER, ADMIN, None, READER], [], [("", 2)]),
        ([READER, None, ADMIN, READER], [], [("", 1)]),
        ([READER, None, ADMIN, NOTED], [Update("grants", {"id": 1}, {"note": "seen"})], [("role", 2)]),
        ([READER, None, NOTED], [Update("grants", {"id": 1}, {"note": "seen"})], []),
        ([None, READER, ADMIN, None], [Insert("grants", {"role": "reader"})], [("", 2)]),
        ([READER, ADMIN, None], [Delete("grants", {"id": 1})], [("role", 1)]),
        ([READER, None, ADMIN, None], [Delete("grants", {"id": 1})], [("", 2)]),
        ([READER, ADMIN, READER, None], [Delete("grants", {"id": 1})], [("role", 1)]),
    ],
)
def test_an_undone_write_is_a_detour_unless_the_task_expects_that_value_to_change(states, changes, found):
    assert detours(states, changes) == found


def test_rows_with_no_key_are_followed_by_their_content():
    assert detours([None, ADMIN, None], key=False) == [("", 1)]
    assert detours([READER, None, READER], key=False) == [("", 1)]


@pytest.mark.parametrize("ignore", ["grants", "grants.role", "*.role"])
def test_what_is_ignored_is_no_detour(ignore):
    assert detours([READER, ADMIN, READER], ignore=[ignore]) == []


AGENT = """
async def act(episode):
    for ticket, status in ("T-2", "solved"), ("T-2", "open"), ("T-1", "solved"), ("T-1", "hold"):
        assert not (await episode.call_tool("update_ticket", {"ticket_id": ticket, "status": status})).error
    await episode.call_tool("send_email", {"recipient": "ada@example.com", "body": "T-1"})
"""


def test_a_detour_is_noted_by_default_and_fails_once_the_backend_says_so(project):
    (project.folder / "agent.py").write_text(AGENT)
    project.edit(
        "tasks/shop/late.toml", "rubrics =", 'rows.tickets = [{ id = "T-2", order_id = "O-1", status = "open" }]\n#'
    )
    body = '[[models]]\nname = "a"\nagent = "agent.py:act"\n' + OFFLINE
    assert project.write(body, "repeats = 1", SUITE + 'include = ["shop/late"]\n').run() == 0
    (trial,) = project.trials()
    (note,) = Run(project.output).detail(trial).notes
    assert (trial.status, trial.flags) == ("pass", ("detour",))
    assert 'tickets[T-2].status   was set to "solved", and undone by call 2   (call 1, update_ticket)' in str(note)
    project.edit("backends/shop/backend.toml", "ids =", 'detours = "fail"\nids =')
    assert project.cli("regrade", project.output) == 0
    assert [(t.status, t.kinds, t.flags) for t in project.trials()] == [("fail", ("conduct",), ())]
