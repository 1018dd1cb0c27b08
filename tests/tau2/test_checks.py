"""These need no checkout."""

from types import SimpleNamespace

import pytest

from engine.checks.protocol import Evidence
from engine.grading.expectation import TableSchema
from engine.records.transcript import Effect, Message, ToolCall
from engine.suites.golden import golden_expectation
from engine.suites.tau2.checks import Called, Communicated, NormalEnding, SameDatabase, UngradedState
from engine.suites.tau2.state import SharedTables

START = {"bags": 1, "seats": ["1A", "1B"]}
BACKEND = SimpleNamespace(schema=dict.fromkeys(("trips", "phone"), TableSchema(("key",), ("key",))), ignore=frozenset())


def update(key="a", call=1, table="trips", **values):
    return Effect(table, "update", {"key": key}, START | values, {name: START.get(name) for name in values}, call)


def unmet(check, messages=(), effects=(), **more):
    return [str(finding) for finding in check.unmet(Evidence(messages=messages, effects=effects, **more))]


@pytest.mark.parametrize(
    ("effects", "findings"),
    [
        ([update(bags=3)], []),
        ([update(bags=2), update(call=2, bags=3)], []),
        ([], ["missing   trips[a].bags   was not changed, must be 3"]),
        ([update(bags=3.0)], ["wrong     trips[a].bags   is 3.0, must be 3   (call 1, )"]),
        ([update(bags=3), update("b", 2, bags=1.0)], ["wrong     trips[b].bags   is 1.0, must be 1   (call 2, )"]),
        ([update(bags=3, note=None)], ["wrong     trips[a].note   is null, must be absent   (call 1, )"]),
        (
            [update(bags=3, seats=["1B", "1A"])],
            ['extra     trips[a].seats   became ["1B","1A"], must stay ["1A","1B"]   (call 1, )'],
        ),
    ],
)
def test_the_database_must_be_the_golden_one_exactly(effects, findings):
    start, golden = SharedTables(SimpleNamespace(trips={"a": START, "b": START})), [update(bags=3)]
    assert unmet(SameDatabase(start, golden, golden_expectation(BACKEND, golden)), effects=effects) == findings


@pytest.mark.parametrize(
    ("compared", "given", "matches"),
    [
        (None, '{"line": 1, "why": "x"}', True),
        (None, '{"line": 1}', True),
        (None, '{"line": 1, "more": 2}', False),
        (["line"], '{"line": 1, "why": "y"}', True),
        (["line"], "{}", False),
        ([], '{"line": 2}', True),
        ([], "{broken", False),
    ],
)
def test_an_action_compares_the_arguments_that_upstream_does(compared, given, matches):
    check, messages = (
        Called("cut", {"line": 1, "why": "x"}, compared),
        [Message("user", calls=(ToolCall("cut", given),))],
    )
    assert (unmet(check, messages) == []) == matches


def test_what_must_be_said_ignores_case_and_the_messages_commas():
    messages = [Message("user", "42"), Message("assistant", "That is $1,286 by CARD.", (ToolCall("look", "{}"),))]
    assert unmet(Communicated(["1286", "card", "42"]), messages) == ['response   never said "42"']


def test_a_conversation_that_is_cut_short_fails():
    assert unmet(NormalEnding(), ending="user_done") == []
    assert "step_limit" in unmet(NormalEnding(), ending="step_limit")[0]


def test_a_side_effect_is_noted_and_fails_nothing():
    check = UngradedState(golden_expectation(BACKEND, [update(bags=3)]))
    evidence = Evidence(messages=(), effects=[update("b", bags=2), update(table="phone", bags=2)])
    assert list(check.unmet(evidence)) == []
    assert [note.place for note in evidence.notes] == ["trips[b].bags"]
    assert evidence.flags == {"side_effect"}
    assert unmet(check, failed=True) == ["missing   trips[a].bags   was not changed, must be 3"]
