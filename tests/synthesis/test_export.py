import itertools
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.provider import Answer, Call, Provider, reference
from engine.records.run import Run, write_manifest
from tests.project import OFFLINE, SUITE, served, simulated
from tests.synthesis.reading import read_lines

TB_RESULTS = Path(__file__).parents[3] / "shared/thinkingbox/tb-infer-sample.jsonl"
SLIPPING = '{ profile = "perfect", mastery = 0, slip_rate = 0.6 }'
WEAK_AT_EMAIL = '{ profile = "perfect", weakness = "send_email" }'


def export(project, shape, *flags):
    path = project.folder / f"{shape}.jsonl"
    assert project.cli("export", project.output, "--format", shape, "--output", path, *flags) == 0
    return read_lines(path)


@pytest.fixture
def mixed(project):
    assert project.write(simulated("good") + simulated("shaky", SLIPPING), top="repeats = 12").run() == 0
    return project


def test_the_failure_log_explains_every_failure_and_groups_them_by_cause(mixed):
    lines = export(mixed, "failures")
    failed = {(t.model, t.task, t.repeat): t for t in mixed.trials() if t.status == "fail"}
    assert sorted((line["model"], line["task"], line["repeat"]) for line in lines) == sorted(failed)
    groups = [(cause, len(list(group))) for cause, group in itertools.groupby(line["cause"] for line in lines)]
    assert len(groups) == len(dict(groups)) > 2
    assert [size for _, size in groups] == sorted((size for _, size in groups), reverse=True)
    line = next(line for line in lines if line["cause"] == "wrong_update: wrong tickets.status")
    (finding,) = line["findings"]
    assert any(c.get("values") == {"status": finding["expected"]} for c in line["expected"]["expect"])
    assert any(e["table"] == "tickets" and e["row"]["status"] == finding["actual"] for e in line["effects"])
    assert (line["format"], line["simulated"], line["signature"]) == (1, True, "wrong_update")
    assert line["transcript"][0]["role"] == "user"


def test_silent_keeps_only_silent_failures(mixed):
    everything, silent = export(mixed, "failures"), export(mixed, "failures", "--silent")
    assert sorted(silent, key=str) == sorted((line for line in everything if line["silent"]), key=str)
    assert 0 < len(silent) < len(everything)


def test_checks_edited_since_the_run_are_not_passed_off_as_what_was_expected(mixed):
    mixed.edit("tasks/shop/late.toml", 'values = { status = "hold" }', 'values = { status = "open" }')
    known = {(line["task"] == "shop/late", line["expected"] is not None) for line in export(mixed, "failures")}
    assert known == {(True, False), (False, True)}
    assert "have no `expected`" in mixed.err


def test_a_campaign_can_select_the_tasks_that_failed_in_a_run(project):
    assert project.write(simulated("weak", WEAK_AT_EMAIL)).run() == 0
    project.write(simulated(), suite=f'{SUITE}failed_in = "runs/campaign"\n')
    assert [task["id"] for task in project.listing()] == ["shop/late"]


def test_simulated_trials_are_left_out_unless_asked_for(mixed):
    for shape in "sft", "preference":
        assert export(mixed, shape) == []
        assert "--include-simulated" in mixed.err
        assert export(mixed, shape, "--include-simulated")


def test_sft_has_each_distinct_pass_once_and_no_unjudged_one(mixed):
    lines = export(mixed, "sft", "--include-simulated", "--model", "good")
    assert "22 trials, because another has the same transcript" in mixed.err
    assert "12 trials, because their rubrics went unjudged" in mixed.err
    assert [list(line) for line in lines] == [["messages", "tools"]] * 2
    system, user, call, result, *_, last = lines[0]["messages"]
    assert [m["role"] for m in (system, user, call, result, last)] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert call["tool_calls"][0]["function"]["arguments"]["order_id"] in user["content"]
    assert (result["name"], result["tool_call_id"]) == ("get_order", call["tool_calls"][0]["id"])
    assert "refund" in [tool["function"]["name"] for tool in lines[0]["tools"]]


def test_a_preference_pair_forks_where_the_failure_leaves_the_pass(mixed):
    passes = [line["messages"] for line in export(mixed, "sft", "--include-simulated")]
    pairs = export(mixed, "preference", "--include-simulated")
    assert len({str(pair) for pair in pairs}) == len(pairs) > 2
    for pair in pairs:
        assert pair["prompt"] + pair["chosen"] in passes
        assert pair["prompt"] + pair["rejected"] not in passes
        assert pair["chosen"][0] != pair["rejected"][0]
        assert pair["chosen"][0]["role"] == pair["rejected"][0]["role"] == "assistant"


def test_a_family_is_wholly_on_one_side_of_the_split(project):
    family = (project.folder / "tasks/shop/damaged.py").read_text()
    for n in range(12):
        (project.folder / f"tasks/shop/family{n}.py").write_text(family.replace("mugs", f"kind{n}"))
    assert project.write(simulated(), suite=f'{SUITE}include = ["shop/family*"]\n').run() == 0
    train = export(project, "sft", "--include-simulated", "--held-out", "0.4")
    held_out = read_lines(project.folder / "sft.held-out.jsonl")
    ours, theirs = ({line["messages"][1]["content"].split()[4] for line in side} for side in (train, held_out))
    assert ours and theirs and not ours & theirs
    assert len(train) + len(held_out) == len(export(project, "sft", "--include-simulated", "--held-out", "0")) == 24
    assert not (project.folder / "sft.held-out.jsonl").exists()


def test_a_pass_that_a_guard_had_a_hand_in_is_not_taught(project):
    assert project.write(simulated(more='guards = ["read_back"]')).run() == 0
    assert export(project, "sft", "--include-simulated") == []
    assert "a guard stepped in" in project.err


def test_real_models_need_no_flag_and_a_call_with_broken_json_is_not_taught(project):
    right = reference(project.listing())

    def script(request):
        if "4 mugs" in request.opening and len(request.messages) == 7:
            return Answer(calls=[Call("get_order", '{"order_id": ')])
        return right(request)

    provider = Provider(script)
    with provider.in_thread():
        assert project.write(served(provider, "real") + OFFLINE, top="repeats = 1").run() == 0
    assert {trial.status for trial in project.trials()} == {"pass"}
    (line,) = export(project, "sft")
    assert "3 mugs" in line["messages"][1]["content"]
    assert "not a JSON object" in project.err


def test_an_evaluation_only_benchmark_gives_a_failure_log_and_nothing_to_train_on(mixed):
    manifest = Run(mixed.output).manifest
    manifest.tasks["shop/late"] = replace(manifest.tasks["shop/late"], evaluation_only=True)
    write_manifest(mixed.output, manifest)
    out = mixed.folder / "out"
    for words in (
        ("export", mixed.output, "--format", "sft", "--include-simulated"),
        ("export", mixed.output, "--format", "preference"),
        ("synth", mixed.output, "--target", "shaky", "--teacher", "good"),
    ):
        assert mixed.cli(*words, "--output", out) == 2
        assert "evaluation only" in mixed.err
        assert not out.exists()
    assert export(mixed, "failures")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--model", "shakey"), 'Did you mean "shaky"?'),
        (("--held-out", "nan"), "share of the families"),
        (("--silent",), "only passes"),
        (("--output", "{run}"), "is not a file"),
        (("--output", "{run}/manifest.json"), "own records"),
        (("--output", "{run}/trials/new.jsonl"), "own records"),
    ],
)
def test_bad_flags_are_refused(mixed, flags, complaint):
    flags = [flag.format(run=mixed.output) for flag in flags]
    assert mixed.cli("export", mixed.output, "--format", "sft", "--output", mixed.folder / "out", *flags) == 2
    assert complaint in mixed.err


@pytest.mark.skipif(not TB_RESULTS.exists(), reason="needs a sample of `tb infer` results")
def test_imported_thinkingbox_results_are_for_evaluation_only_too(project):
    assert project.cli("import", TB_RESULTS, "--output", project.output) == 0
    for words in ("export", "--format", "sft"), ("synth", "--target", "a", "--teacher", "b"):
        assert project.cli(*words, project.output, "--output", project.folder / "out") == 2
        assert "evaluation only" in project.err
    assert len(export(project, "failures")) == sum(trial.status == "fail" for trial in project.trials()) > 0
