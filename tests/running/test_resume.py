import json
import resource
import shutil
import signal

import pytest

from benchmarks.provider import Answer, Problem, Provider, reference
from engine.records.lock import locked
from engine.records.run import Run
from tests.project import OFFLINE, SUITE, served, simulated

FLAKY = simulated("a", '"flaky"')


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.jsonl")}


def test_a_second_run_keeps_every_graded_trial_and_says_that_nothing_is_left(project):
    assert project.write(FLAKY, "repeats = 10").run() == 0
    before = contents(project.output)
    assert {trial.status for trial in project.trials()} == {"pass", "fail"}
    assert project.run() == 0
    assert "Nothing left to run" in project.err
    assert contents(project.output) == before


def test_fresh_starts_beside_the_old_run_and_is_then_the_one_to_resume(project):
    assert project.run() == 0
    before = contents(project.output)
    assert project.write(FLAKY, "seed = 9\nrepeats = 1").run("--fresh") == 0
    assert project.write(FLAKY, "seed = 9\nrepeats = 2").run() == 0
    assert contents(project.output) == before
    assert len(project.trials(project.output.with_name("campaign.2"))) == 6


def test_added_models_tasks_and_repeats_give_what_one_whole_run_would(project):
    assert project.write(FLAKY, "repeats = 2", SUITE + 'exclude = ["*/late"]\n').run() == 0
    assert project.write(FLAKY + simulated("b", '"steady"'), "repeats = 5\nconcurrency = 3\nbudget_usd = 99").run() == 0
    assert project.run("--output", project.folder / "whole") == 0
    assert project.verdicts() == project.verdicts(project.folder / "whole")
    assert len(project.history()) == 30


def test_a_model_that_is_taken_out_and_put_back_is_not_run_again(project):
    for body in FLAKY, simulated("b"), FLAKY:
        assert project.write(body).run() == 0
    assert "Nothing left" in project.err
    assert {trial.model for trial in project.trials()} == {"a"}


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("campaign.toml", "repeats", "seed = 5\nrepeats", "seed was 0, and is now 5"),
        ("campaign.toml", "perfect", "steady", 'model "sim": simulated was'),
        ("campaign.toml", "[[models]]", "[limits]\nsteps = 3\n[[models]]", "limits was"),
        ("campaign.toml", 'name = "sim"', 'name = "sim"\nguards = ["retry"]', "guards was"),
        (
            "campaign.toml",
            'name = "sim"',
            'name = "sim"\ninstructions = "backends/shop/policy.md"',
            "instructions changed",
        ),
        ("backends/shop/policy.md", "in full", "in part", 'backend "shop"'),
        ("backends/shop/tools.py", "Email a", "Write to a", 'backend "shop"'),
        ("backends/shop/seed/orders.csv", "5000", "5001", 'backend "shop"'),
        ("tasks/shop/late.toml", "is late", "is very late", 'task "shop/late": its request'),
        ("tasks/shop/late.toml", "reply =", 'must_say = ["hold"]\nreply =', "statecheck regrade"),
    ],
)
def test_a_change_that_would_mix_unlike_results_is_refused_by_name(project, name, old, new, complaint):
    assert project.run() == 0
    manifest = (project.output / "manifest.json").read_bytes()
    project.edit(name, old, new)
    assert project.run() == 2
    assert complaint in project.err
    assert (project.output / "manifest.json").read_bytes() == manifest


def test_saving_the_files_the_windows_way_changes_no_pin(project):
    assert project.run() == 0
    for path in [project.campaign, *project.folder.glob("[bt]*/**/*.*")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert project.run() == 0
    assert "Nothing left" in project.err


def test_a_torn_last_line_costs_only_its_own_trial(project):
    assert project.run() == 0
    (path,) = (project.output / "trials").iterdir()
    path.write_bytes(path.read_bytes()[:-40])
    assert project.run() == 0
    assert "damaged" not in project.err
    assert len(project.trials()) == len(project.history()) == 6


@pytest.mark.parametrize("kind", ["trials", "details", "results"])
def test_damage_elsewhere_is_reported_and_its_trials_are_rerun(project, kind):
    project.edit("backends/shop/seed/orders.csv", "ada@", "ada" * 50 + "@")  # long enough to be stored apart
    assert project.run() == 0
    verdicts, (path,) = project.verdicts(), (project.output / kind).iterdir()
    path.write_bytes(b"\0\xff" * 10 + path.read_bytes()[20:])
    assert project.run() == 0
    assert f"{kind}/{path.name}" in project.err
    assert project.verdicts() == verdicts
    run = Run(project.output)
    assert all(run.detail(trial).messages for trial in run.trials())


def test_only_errored_trials_are_rerun_and_each_slot_counts_once(project):
    solve, broken = reference(project.listing()), [True]

    def script(request):
        if broken and "late" in request.opening and request.step:
            raise Problem("invalid", "try later")
        return solve(request)

    with (provider := Provider(script)).in_thread():
        project.write(served(provider, "m", more="price = { input = 1, output = 1 }") + OFFLINE)
        assert project.run() == 3
        broken.clear()
        asked = provider.stats.total.requests
        assert project.run() == 0
    assert provider.stats.total.requests - asked == 2 * 3  # each goes on from its first reply
    assert sorted(trial.attempt for trial in project.trials()) == [1, 1, 1, 1, 2, 2]
    in_trials = sum(trial.agent.usd for trial in project.trials())
    assert Run(project.output).spend()["m", "agent"].spend.usd == pytest.approx(in_trials)


def test_a_judges_error_rejudges_the_stored_transcript_without_the_agent(project):
    answers = ["maybe"]
    with (provider := Provider({"m": reference(project.listing()), "j": lambda _: Answer(answers[0])})).in_thread():
        project.write(served(provider, "m") + '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"')
        assert project.run() == 3
        answers[0] = "yes"
        assert project.run() == 0
    assert provider.stats.models["m"].requests == 6 * 4
    assert {(t.attempt, t.revision, t.status) for t in project.trials() if t.task == "shop/late"} == {(1, 1, "pass")}


def test_two_processes_cannot_write_one_run(project):
    with locked(project.output):
        process = project.start()
        assert "another process" in process.communicate()[1]
    assert process.returncode == 2


def test_a_full_disk_stops_the_run_resumably(project):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = project.write(simulated(), "repeats = 20\nconcurrency = 2").start(preexec_fn=small_disk)
    err = process.communicate()[1]
    assert (process.returncode, "can't be written to" in err, "Traceback" in err) == (3, True, False)
    assert 0 < len(project.trials()) < 60
    assert project.run() == 0
    assert len(project.history()) == 60


def test_awkward_text_is_stored_as_plain_json_lines(project):
    (project.folder / "agent.py").write_text(
        "async def odd(episode):\n"
        "    await episode.call_tool('send_email', {'recipient': 'a\\u2028b\\x85\\ud800', 'body': 'x\\ny'})\n"
        "    await episode.call_tool('refund', {'cents': float('nan')})\n"
        "    return '\\udfff \\x1b[2J'\n"
    )
    assert project.write('[[models]]\nname = "odd"\nagent = "agent.py:odd"\n' + OFFLINE).run() == 0
    for content in contents(project.output).values():
        assert all(json.loads(line) for line in content.split(b"\n")[:-1])
    run = Run(project.output)
    assert run.detail(next(run.trials())).effects[0].row["recipient"] == "a\u2028b\x85\ufffd"
    assert project.cli("show", project.output) == 0
    assert "\x1b" not in project.out


def test_the_newest_run_is_resumed_even_when_the_first_has_been_deleted(project):
    assert (project.run(), project.run("--fresh")) == (0, 0)
    shutil.rmtree(project.output)
    project.output.with_name("campaign.7").write_text("Notes, and no run.")
    assert project.run() == 0
    assert "Nothing left" in project.err


def test_the_advice_after_a_fresh_run_that_stopped_leads_back_to_that_run(project, provider):
    assert project.run("--output", project.folder / "mine") == 0
    provider.settings.trouble["m"] = "no_credit"
    assert project.write(served(provider, "m") + OFFLINE).run("--output", project.folder / "mine", "--fresh") == 3
    assert f"--output {project.folder / 'mine.2'}" in project.err


def test_an_approver_is_pinned_for_as_long_as_it_has_results_and_no_longer(project):
    for name in "yes", "no":
        (project.folder / f"{name}.py").write_text(f"def decide(*_):\n    return {name == 'yes'}\n")
    plain, guarded = simulated("plain"), simulated("held", more='guards = ["approval"]')
    yes, no = (f'[approver]\nfunction = "{name}.py:decide"\n' for name in ("yes", "no"))
    steps = (plain + no, 0), (guarded + yes, 0), (plain, 0), (guarded + no, 2), (guarded + yes, 0)
    assert [project.write(body).run() for body, _ in steps] == [status for _, status in steps]


def test_stopping_at_first_failures_can_be_switched_off_and_on(project):
    for stop in "true", "false", "true":
        assert project.write(FLAKY, f"repeats = 10\nstop_at_first_failure = {stop}").run() == 0
    assert len(project.history()) == len(project.trials()) == 30


def test_no_key_reaches_the_run(project, provider, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "sk-from-the-environment")
    endpoint = 'api_key_env = "SHOP_KEY"\nheaders = { x-team = "sk-in-a-header" }'
    body = served(provider, "m", endpoint=endpoint).replace("/v1", "/v1?key=sk-in-a-query")
    assert project.write(body + OFFLINE).run() == 0
    assert not [path for path in project.output.rglob("*.*") if b"sk-" in path.read_bytes()]
