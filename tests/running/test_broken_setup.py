"""A model that a set-up cripples is stopped early, and is not scored for it."""

import itertools

import pytest

from benchmarks.provider import Answer, Problem, Provider, reference
from tests.project import OFFLINE, served

AS_TEXT = '<tool_call>{"name": "get_order", "arguments": {"order_id": "O-1"}}</tool_call>'


def overflow_on_the_second_call(right):
    def script(request):
        if request.step:
            raise Problem("invalid", "This model's maximum context length is 512 tokens.")
        return right(request)

    return script


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda right: lambda _: Answer(AS_TEXT), "tool-call parser"),
        (lambda right: lambda _: Answer(""), "chat template"),
        (lambda right: lambda _: Answer("I would", stop="length"), "cap in params"),
        (overflow_on_the_second_call, "context length"),
    ],
)
def test_it_is_stopped_with_the_cause_and_a_resume_after_the_repair_scores_it_afresh(project, broken, cause):
    right = reference(project.listing())
    script = [broken(right)]
    with (provider := Provider({"m": lambda request: script[0](request), "fine": right})).in_thread():
        assert project.write(served(provider, "m", "fine") + OFFLINE, "repeats = 30").run() == 3
        assert cause in next(line for line in project.err.splitlines() if "m is stopped" in line)
        assert [trial.status for trial in project.trials() if trial.model == "m"] == ["error"] * 5
        script[0] = right
        repaired = served(provider, "m", more="params = { top_p = 0.9 }")
        assert project.write(repaired + OFFLINE, "repeats = 30").run() == 0
    assert {trial.status for trial in project.trials()} == {"pass"}


def sometimes_empty(project, pattern):
    right, draws = reference(project.listing()), itertools.cycle(pattern)
    return Provider(lambda request: Answer("") if not request.step and next(draws) == "x" else right(request))


def test_a_set_up_that_works_now_and_then_is_stopped_too(project):
    with (provider := sometimes_empty(project, ".xxx")).in_thread():
        top = "repeats = 100\nconcurrency = 4"
        assert project.write(served(provider, "m") + OFFLINE, top).run() == 3
    assert len(project.trials()) < 150
    assert {trial.status for trial in project.trials()} == {"pass", "error"}


def test_a_model_that_sometimes_gives_no_reply_is_scored_and_the_report_says_how_often(project):
    with (provider := sometimes_empty(project, "x..")).in_thread():
        assert project.write(served(provider, "m") + OFFLINE, "repeats = 50").run() == 0
    assert "m ended in an empty reply in 50 of 150 trials." in " ".join(project.out.split())


def test_the_check_can_be_turned_off_and_the_report_still_names_the_cause(project):
    with (provider := Provider(lambda _: Answer(AS_TEXT))).in_thread():
        assert project.write(served(provider, "m", more="check_setup = false") + OFFLINE, "repeats = 5").run() == 0
    assert [trial.status for trial in project.trials()] == ["fail"] * 15
    assert "tool-call parser" in " ".join(project.out.split())
