"""A model that a set-up cripples is stopped early, and is not scored for it."""

import itertools

import pytest

from benchmarks.provider import Answer, Problem, Provider, reference
from tests.project import OFFLINE, SUITE, served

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
        (lambda right: lambda _: Answer('[get_order(order_id="O-1")]'), "tool-call parser"),
        (lambda right: lambda _: Answer('One moment: {"arguments": {}, "name": "get_order"}'), "tool-call parser"),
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
        assert [trial.status for trial in project.trials() if trial.model == "m"] == ["error"] * 6
        script[0] = right
        repaired = served(provider, "m", more="params = { top_p = 0.9 }")
        assert project.write(repaired + OFFLINE, "repeats = 30").run() == 0
    assert {trial.status for trial in project.trials()} == {"pass"}


def sometimes_empty(project, pattern):
    right, draws = reference(project.listing()), itertools.cycle(pattern)
    return Provider(lambda request: Answer("") if not request.step and next(draws) == "x" else right(request))


@pytest.mark.parametrize(("concurrency", "most"), [(4, 60), (300, 300)])
def test_a_set_up_that_works_now_and_then_is_stopped_and_its_passes_do_not_flatter_a_resume(project, concurrency, most):
    with (provider := sometimes_empty(project, ".xxx")).in_thread():
        top = f"repeats = 100\nconcurrency = {concurrency}"
        assert project.write(served(provider, "m") + OFFLINE, top).run() == 3
        assert len(project.trials()) <= most
        assert {trial.status for trial in project.trials()} == {"error"}
        assert project.write(served(provider, "m", more="check_setup = false") + OFFLINE, top).run() == 0
    assert sum(trial.status == "pass" for trial in project.trials()) == 75


@pytest.mark.parametrize("hard", [range(3), range(4, 10), range(14, 20)])
def test_a_model_that_has_the_symptoms_on_a_few_tasks_is_scored(project, hard):
    late = (project.folder / "tasks/shop/late.toml").read_text()
    for n in range(20):
        (project.folder / f"tasks/shop/late{n:02}.toml").write_text(late.replace("My order", f"[{n}] My order"))
    project.write("", suite=(suite := SUITE + 'include = ["shop/late?*"]\n'))
    right, marks = reference(project.listing()), tuple(f"[{n}]" for n in hard)
    with Provider(lambda call: Answer("") if call.opening.startswith(marks) else right(call)).in_thread() as provider:
        assert project.write(served(provider, "m") + OFFLINE, "repeats = 10\nconcurrency = 4", suite).run() == 0
    assert sum(trial.status == "fail" for trial in project.trials()) == 10 * len(hard)


def test_a_model_that_sometimes_gives_no_reply_is_scored_and_the_report_says_how_often(project):
    with (provider := sometimes_empty(project, "x..")).in_thread():
        assert project.write(served(provider, "m") + OFFLINE, "repeats = 50").run() == 0
    assert "m ended in an empty reply in 50 of 150 trials." in " ".join(project.out.split())


def test_the_check_can_be_turned_off_and_the_report_still_names_the_cause(project):
    with (provider := Provider(lambda _: Answer(AS_TEXT))).in_thread():
        assert project.write(served(provider, "m", more="check_setup = false") + OFFLINE, "repeats = 5").run() == 0
    assert [trial.status for trial in project.trials()] == ["fail"] * 15
    assert "tool-call parser" in " ".join(project.out.split())
