import pytest

from engine.records.run import Run
from tests.importers.sources import calls, figures, imported, lines, listed, published, records, response, tau, tb, text


def test_tau_benchs_published_scores_are_reproduced(project):
    model = published(project, "tau-bench/gpt-4o-airline.json")
    assert [round(score, 3) for score in model["pass_hat_k"].values()] == [0.420, 0.273, 0.220, 0.200]
    assert (model["all_pass_tasks"], model["any_pass_tasks"], model["errors"]) == (10, 36, 0)


def test_real_tb_infer_output_counts_as_tb_agg_counts_it(project):
    model = published(project, "thinkingbox/tb-infer-sample.jsonl")
    assert (model["passed"], model["failed"], model["errors"], model["pass_at_1"]) == (8, 7, 1, 0.5)


@pytest.mark.parametrize(
    ("content", "source"), [(lines(tb(passed=False)), "thinkingbox"), (listed(tau(reward=0.0)), "tau-bench")]
)
def test_what_a_source_lacks_is_unknown(project, content, source):
    assert imported(project, content, "--model", "theirs") == 0
    model, manifest = figures(project), Run(project.output).manifest
    assert (manifest.source, model["name"], model["failed"]) == (source, "theirs", 1)
    assert [pin.evaluation_only for pin in manifest.tasks.values()] == [source == "thinkingbox"]
    unknown = [model[name] for name in ("cost_usd", "silent_failure_share", "seconds_p50")]
    unknown += [model["usage"]["input_tokens"], model["other_cost_usd"]["user"], *model["anatomy"].values()]
    assert set(unknown) == {None}


def test_an_error_flag_outranks_the_result(project):
    crashed = {"result": True, "is_system_error": True, "tb": "Traceback\nKeyError: 'x'\n"}
    outage = {"repetition": 2, "error": {"message": "HTTP 500\nand more", "tb": "Traceback of the outage"}}
    rows = tb(test_result=None), tb(repeat=1, test_result=crashed), tb(is_system_error=True, metadata=outage)
    imported(project, lines(*rows))
    found = records(project)
    assert {trial.status for trial, _ in found} == {"error"}
    assert [trial.error for trial, _ in found] == [
        "It has no test result.",
        "Its test crashed: KeyError: 'x'",
        "HTTP 500",
    ]
    assert found[2][1].traceback == "Traceback of the outage"


def test_a_transcript_keeps_calls_apart_and_reasoning_unspoken(project):
    messages = [text("user", "Hello"), calls("find", "close"), response("{}"), response('{"error": "no"}')]
    messages += [text("assistant", "All done."), text("assistant", "I lied.", tag="think")]
    imported(project, lines(tb(passed=False, messages=messages)))
    [(trial, detail)] = records(project)
    assert [(each.call, each.error) for each in detail.messages if each.role == "tool"] == [(1, False), (2, True)]
    assert (trial.turns, trial.tool_calls, trial.family) == (1, 2, "desk/lamp")
    assert project.cli("show", project.output) == 0
    assert 'The agent said: "All done."' in project.out and "I lied" not in project.out
    assert 'wrong     tickets[0].status   is "open", must be "solved"' in project.out
    assert [finding.kind for finding in detail.findings] == ["wrong", "extra"]
    assert project.cli("report", project.output, "--html", project.folder / "page.html") == 0


def test_a_failed_rubric_is_a_finding(project):
    result = {"result": False, "tb": "Traceback\nAssertionError: Rubric yesno failed: Is it polite?\n"}
    imported(project, lines(tb(test_result=result)))
    assert [str(each) for each in records(project)[0][1].findings] == ["rubric    Rubric yesno failed: Is it polite?"]


def test_tokens_go_into_disjoint_buckets(project):
    inclusive = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 30}
    inclusive["output_tokens_details"] = {"reasoning_tokens": 20}
    exclusive = {"input_tokens": 5, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 1}
    imported(project, lines(tb(usage=[inclusive, exclusive]), tb(repeat=1, usage=[{}])))
    spend, blank = (trial.agent for trial in project.trials())
    assert (spend.input, spend.cached_input, spend.output, spend.reasoning, spend.unmetered) == (45, 260, 11, 20, 0)
    assert (spend.usd, blank.unmetered) == (None, 1)


def test_each_way_to_miss_a_tau_bench_reward_is_told_apart(project):
    rows = [tau(0, reward=0.0), tau(1, reward=0.0, outputs={"42": False, "7": True})]
    rows += [tau(2, reward=0.0, info={"task": {}}), tau(3, reward=0.0, info={"error": "timed out"}, traj=[])]
    imported(project, listed(*rows))
    assert [(t.status, t.ending, t.turns, [f.text for f in d.findings]) for t, d in records(project)] == [
        ("fail", "user_done", 2, ["the database is not the one that the expected actions leave"]),
        ("fail", "user_done", 2, ['the agent never said "42"']),
        ("fail", "step_limit", 2, ["the conversation never ended, so it got no reward"]),
        ("error", "error", None, []),
    ]
    project.cli("show", project.output, "--task", "0")
    assert "error    Error: no such trip" in project.out and "Hide it" not in project.out


def test_a_task_with_fewer_repeats_is_never_dependable(project):
    assert imported(project, listed(tau(0, 0), tau(0, 1), tau(0, 2), tau(1, 0), tau(1, 2))) == 0
    assert "fewer than 3 trials for 1 of its 2 tasks" in " ".join(project.out.split())
    model = figures(project)
    assert (model["complete"], model["trials"], model["all_pass_tasks"]) == (False, 5, 1)
    assert model["pass_hat_k"] == {"1": 1.0, "2": 1.0, "3": None}


def test_unnumbered_trials_are_numbered_as_they_come(project):
    imported(project, lines(tb(repeat=None), tb(repeat=None, passed=False)))
    assert [(trial.repeat, trial.status) for trial in project.trials()] == [(0, "pass"), (1, "fail")]
