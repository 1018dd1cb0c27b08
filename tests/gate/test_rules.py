import pytest

from engine.records.manifest import ModelPin, TaskPin
from engine.report.gate.output import render_text
from tests.gate.gating import failed, gate_result, only, run_of

MIXED = {"pay/a": "PPPP", "pay/b": "PPPF", "ask/c": "PPPP"}
PAY = '[workflows.pay]\ntasks = ["pay/*"]\n'
KNOWN = '[[known_failures]]\ntasks = ["pay/b"]\nreason = "The policy is unclear."\nexpires = 2026-01-06\n'


def test_19_of_20_is_a_failed_build(tmp_path):
    found = gate_result(run_of(tmp_path, {"a": "P" * 20, "b": "P" * 19 + "F"}))
    assert failed(found) == ["b"]
    assert "20 of 20 shows only that a task's true pass rate is above 86%" in found.notes[0]


@pytest.mark.parametrize(
    ("thresholds", "failures"),
    [
        ("", ["pay/b"]),
        ("min_pass_at_1 = 0.875", []),
        ("min_pass_at_1 = 0.88", ["pay"]),
        ("min_all_pass_share = 0.5", []),
        ("min_all_pass_share = 0.51\nmin_pass_at_1 = 0.5", ["pay"]),
    ],
)
def test_a_workflows_thresholds_replace_the_default(tmp_path, thresholds, failures):
    assert failed(gate_result(run_of(tmp_path, MIXED), PAY + thresholds)) == failures


def test_a_task_outside_every_workflow_must_still_pass_every_time(tmp_path):
    assert failed(gate_result(run_of(tmp_path, MIXED | {"ask/c": "PPPF"}), PAY + "min_pass_at_1 = 0.5")) == ["ask/c"]


@pytest.mark.parametrize(("rules", "failure"), [(KNOWN, "pay/b"), (f"{KNOWN}{PAY}min_pass_at_1 = 1", "pay")])
def test_a_known_failure_holds_through_its_last_day(tmp_path, rules, failure):
    run = run_of(tmp_path, MIXED)
    assert gate_result(run, rules, on=1).passed
    late = gate_result(run, rules, on=2)
    assert failed(late) == [failure] and "expired on 2026-01-06" in late.notes[-1]
    assert failed(gate_result(run, rules.replace("reason", 'model = "other"\nreason'))) == [failure]


@pytest.mark.parametrize("letters", ["PPPE", "PPP"])
def test_no_rule_excuses_an_incomplete_run(tmp_path, letters):
    assert failed(gate_result(run_of(tmp_path, MIXED | {"pay/b": letters}), KNOWN)) == ["complete"]


def test_a_run_with_no_trials_fails(tmp_path):
    assert failed(gate_result(run_of(tmp_path, {}))) == ["complete"]


@pytest.mark.parametrize(("rules", "on", "passes"), [("", 7, True), ("", 7.1, False), ("max_age_days = 1", 2, False)])
def test_a_run_is_as_old_as_its_oldest_trial(tmp_path, rules, on, passes):
    run_of(tmp_path, {"a": "P"})
    resumed = run_of(tmp_path, {"b": "P"}, on=on, tasks={task: TaskPin(domain="d", family=task) for task in "ab"})
    assert failed(gate_result(resumed, rules, on=on)) == ([] if passes else ["recent"])


def test_a_run_dated_in_the_future_fails(tmp_path):
    assert failed(gate_result(run_of(tmp_path, {"a": "P"}, on=2))) == ["recent"]


@pytest.mark.parametrize("kind", ["trials", "details"])
def test_damage_fails_even_where_every_verdict_is_a_pass(tmp_path, kind):
    run = run_of(tmp_path, {"a": "PP"})
    [path] = run.files(kind)
    path.write_bytes(b"damaged\n" + path.read_bytes())
    assert failed(gate_result(run)) == ["undamaged"]


def test_stopping_at_first_failures_leaves_only_the_all_pass_share(tmp_path):
    run = run_of(tmp_path, MIXED | {"pay/b": "F"}, stop_at_first_failure=True)
    assert gate_result(run, PAY + "min_all_pass_share = 0.5").passed
    check = only(gate_result(run, PAY + "min_pass_at_1 = 0.1"), "workflow")
    assert check.result == "fail" and "pass@1 is unknown" in check.message


LENIENT = '[workflows.all]\ntasks = ["*"]\nmin_all_pass_share = 0\n'


def forty(failures):
    """Forty tasks, of which the first few fail so many of their 20 repeats."""
    counts = [*failures, *[0] * (40 - len(failures))]
    return {f"t{n:02}": "P" * (20 - count) + "F" * count for n, count in enumerate(counts)}


def gated_against(tmp_path, before, after, rules="", old=None, new=None):
    baseline = run_of(tmp_path / "old", before, on=-90, **old or {})
    run = run_of(tmp_path / "new", after, **new or {})
    return gate_result(run, rules + LENIENT, baseline=baseline)


def against(*args, **pinned):
    return only(gated_against(*args, **pinned), "regression")


@pytest.mark.parametrize(
    ("failures", "rules", "result", "words"),
    [
        ([1], "", "pass", "-0.1"),
        ([1] * 12, "", "pass", "-1.5"),
        ([1] * 12, "margin = 0.01\n", "fail", "-1.5"),
        ([3] * 20, "", "fail", "-7.5"),
    ],
)
def test_a_regression_is_a_fall_beyond_both_the_margin_and_chance(tmp_path, failures, rules, result, words):
    check = against(tmp_path, forty([]), forty(failures), rules)
    assert (check.result, words in check.message, "FAILED" in check.evidence) == (result, True, result == "fail")


def test_a_known_failure_is_no_regression(tmp_path):
    assert against(tmp_path / "1", MIXED, MIXED | {"pay/b": "FFFF"}, KNOWN).message.startswith("pass@1 changed by +0.0")
    assert against(tmp_path / "2", {"pay/b": "P"}, {"pay/b": "F"}, KNOWN).result == "skip"


@pytest.mark.parametrize(("rules", "result"), [("", "fail"), ("margin = 0.5\n", "pass")])
def test_one_task_that_falls_by_more_than_the_margin_fails_whatever_the_mean(tmp_path, rules, result):
    check = against(tmp_path, forty([]), forty([10]), rules)
    assert check.result == result
    assert "Worse beyond chance: t00." in check.message


@pytest.mark.parametrize(
    ("after", "result", "words"),
    [("PP", "skip", "to tell any fall"), ("FF", "fail", "to tell any fall"), ("PPPPPPFF", "pass", "to be sure of")],
)
def test_too_few_repeats_are_pointed_out(tmp_path, after, result, words):
    found = gated_against(tmp_path, {"a": "P" * len(after)}, {"a": after})
    assert only(found, "regression").result == result
    assert f"SKIP  repeats: There are too few repeats {words}" in render_text(found)


def test_a_collapse_fails_where_the_baseline_passed_too_little_for_the_test_to_show_it(tmp_path):
    check = against(tmp_path, dict(zip("abcdefgh", "PPPPPPFF", strict=True)), dict.fromkeys("abcdefgh", "F"))
    assert check.result == "fail"
    assert "from 75.0% to 0.0%" in check.message


@pytest.mark.parametrize(("rules", "result"), [("", "fail"), ("margin = 0.2\n", "pass")])
def test_an_adaptive_runs_later_failures_count_towards_the_margin(tmp_path, rules, result):
    after = dict.fromkeys(forty([]), "P" * 9 + "F")
    check = against(tmp_path, forty([]), after, rules, new={"adaptive": True, "repeats": 20})
    assert check.result == result
    assert "fell by about 10.0 points" in check.message


def test_one_dependable_task_lost_by_stopping_early_is_not_blamed_on_the_agent(tmp_path):
    stopping = {"stop_at_first_failure": True, "repeats": 5}
    assert (
        against(tmp_path, {"a": "PPPPP", "b": "F"}, {"a": "PPF", "b": "F"}, old=stopping, new=stopping).result == "skip"
    )


def test_a_run_with_errors_does_not_pass_the_regression_check(tmp_path):
    assert against(tmp_path, forty([]), forty([]) | {"t00": "E" * 20}).result == "skip"


def test_a_pass_says_which_tasks_it_does_not_cover(tmp_path):
    text = render_text(gated_against(tmp_path, {"a": "P" * 20, "b": "P" * 20}, {"a": "P" * 20, "renamed": "F" * 20}))
    assert (
        "SKIP  tasks not compared with the baseline: They are new, changed or ungraded: renamed (0/20 passed)" in text
    )
    assert "SKIP  tasks only in the baseline: They were removed, renamed or moved: b." in text
    assert "The gate passes, but it did not check what is marked SKIP." in text


def test_the_rule_that_the_gate_suggests_allows_a_slip(tmp_path):
    baseline, run = (run_of(tmp_path / name, forty([1])) for name in ("old", "new"))
    _, _, rule = gate_result(run, baseline=baseline).notes[-1].partition("the line: ")
    assert gate_result(run, rule, baseline=baseline).passed


def test_runs_that_stop_early_are_compared_by_their_all_pass_share(tmp_path):
    check = against(tmp_path, forty([]), forty([1] * 12), new={"stop_at_first_failure": True})
    assert check.result == "fail" and "The 20/20 share changed by -30.0" in check.message


def pins(**worlds):
    return {"tasks": {task: TaskPin(domain="d", family=task, world=world) for task, world in worlds.items()}}


@pytest.mark.parametrize(
    ("before", "old", "reason"),
    [
        ("PE", {}, "incomplete"),
        ("PP", {"settings": {"user": "another"}}, "settings for user"),
        ("PP", {"source": "tau-bench"}, "from tau-bench"),
        ("PP", {"models": {"m": ModelPin(simulated=True)}}, "simulated"),
        ("PP", {"models": {"x": ModelPin(), "y": ModelPin()}}, 'no model "m"'),
        ("PP", pins(a="older"), "same request, data and checks"),
    ],
)
def test_an_unlike_baseline_is_refused(tmp_path, before, old, reason):
    check = against(tmp_path, {"a": before}, {"a": "PP"}, old=old)
    assert check.result == "fail" and reason in check.message


def test_changed_tasks_are_left_out_and_named(tmp_path):
    old, new = pins(a="1", b="1"), pins(a="1", b="2")
    check = against(tmp_path, {"a": "P" * 8, "b": "P" * 8}, {"a": "P" * 8, "b": "F" * 8}, old=old, new=new)
    assert check.result == "pass" and "on 1 of 2 tasks" in check.message and "another world: b" in check.message


@pytest.mark.parametrize(
    ("second", "least", "words", "passed"),
    [
        ("PPFF", 0.75, "6 of 8 first repeats passed, which estimates pass@1", True),
        ("PPFF", 0.8, "6 of 8 first repeats passed", False),
        ("PPPPPPF", 1, "39 of 40 trials would pass at best", False),
    ],
)
def test_an_adaptive_run_is_held_to_its_estimate_and_to_the_failures_it_saw(tmp_path, second, least, words, passed):
    run = run_of(tmp_path, {"pay/a": "P" * 20, "pay/b": second}, adaptive=True)
    found = gate_result(run, f"{PAY}min_pass_at_1 = {least}")
    assert found.passed == passed
    assert words in only(found, "workflow").message


def test_skipped_repeats_are_no_regression(tmp_path):
    check = against(tmp_path, {"a": "P" * 8, "b": "PF" * 4}, {"a": "P" * 8, "b": "PFPF"}, new={"adaptive": True})
    assert check.message.startswith("pass@1 changed by +0.0")
    assert "estimated" in check.message
