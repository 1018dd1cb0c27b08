import errno

import pytest

from benchmarks.provider import Answer, Provider, reference, scripts
from engine.records.log import Log
from engine.records.run import Run
from tests.project import SUITE, served, simulated

LATE = "tasks/shop/late.toml"
STRICT, LAX = 'values = { status = "hold" }', 'values = { status = { one_of = ["hold", "solved"] } }'


@pytest.fixture
def judged(project):
    """Writes the campaign with a judge: "kind" says yes, "harsh" says no, and "vague" says neither."""
    words = {"kind": "yes", "harsh": "no", "vague": "maybe"}
    judges = {name: lambda request: Answer(words[request.model]) for name in words}
    with (provider := Provider({"m": reference(project.listing()), **judges})).in_thread():
        body = served(provider, "m") + '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = '
        yield lambda judge, suite=SUITE: project.write(f'{body}"{judge}"', suite=suite)


def late(project):
    return sorted(trial.status for trial in project.trials() if trial.task == "shop/late")


def test_a_regrade_that_stops_halfway_cannot_be_resumed_into_whichever_checks_are_kept(project, monkeypatch):
    project.write(simulated("sim", '{ reach = 0, slips = ["wrong_value"] }')).run()
    project.edit(LATE, STRICT, LAX)
    write, room = Log.trial, [1]

    def fill_up(*arguments):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Log, "trial", fill_up)
        assert project.cli("regrade", project.output) == 3
    assert ("No space left" in project.err, late(project)) == (True, ["fail", "pass"])
    project.edit(LATE, LAX, STRICT)
    assert project.run() == 2
    assert "statecheck regrade" in project.err
    assert project.cli("regrade", project.output) == 0
    assert (project.run(), late(project)) == (0, ["fail", "fail"])


def test_a_task_that_was_away_when_the_judge_changed_comes_back_only_by_a_regrade(project, judged):
    assert judged("kind").run() == 0
    assert judged("harsh", SUITE + 'exclude = ["*/late"]\n').cli("regrade", project.output) == 0
    assert project.run() == 0
    assert judged("harsh").run() == 2
    assert project.cli("regrade", project.output) == 0
    assert (project.run(), late(project)) == (0, ["fail", "fail"])


def test_a_regrade_that_is_cut_off_pays_for_no_answer_twice(project, judged, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert judged("kind").run() == 0
    with monkeypatch.context() as patch:
        patch.setattr(Log, "trial", fill_up)
        assert judged("harsh").cli("regrade", project.output) == 3
    assert project.cli("regrade", project.output) == 0
    assert late(project) == ["fail", "fail"]
    in_trials = sum(trial.judge.calls for trial in project.trials() if trial.judge)
    assert Run(project.output).spend()["m", "judge"].spend.calls == in_trials == 4
    assert not (project.output / "replies").exists()


def test_a_regrade_that_leaves_trials_without_a_verdict_is_incomplete(project, judged):
    assert judged("vague").run() == 3
    assert project.cli("regrade", project.output) == 3
    assert "neither yes nor no" in project.err


def test_a_tool_that_fails_on_replay_is_named(project):
    project.run()
    project.edit(LATE, "reply =", "invariants = [{ name = 'n', never = 'select 1 where 0' }]\nreply =")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("engine.sandbox.database.Database.get", lambda *_: 1 / 0)
        assert project.cli("regrade", project.output) == 3
    assert "ZeroDivisionError" in project.err
    assert late(project) == ["pass", "pass"]


def test_trials_whose_tool_makes_random_ids_keep_their_verdict_and_the_tool_is_named(project):
    project.edit(
        "backends/shop/tools.py", '"refunds", order_id', '"refunds", id=str(__import__("uuid").uuid4()), order_id'
    )
    assert project.run() == 0
    with (project.folder / "backends/shop/backend.toml").open("a") as file:
        file.write(
            '\n[[invariants]]\nname = "nothing holds"\nnever = "select 1 from tickets where status = \'hold\'"\n'
        )
    for _ in range(2):
        assert project.cli("regrade", project.output) == 3
        assert '4 trials keep their old verdict, because the tool "refund" has other effects' in project.err
    assert late(project) == ["fail", "fail"]
    assert sum(trial.status == "pass" for trial in project.trials()) == 4
    assert project.run() == 0
    assert "4 trials keep the verdict of earlier checks" in project.out


def test_the_fake_providers_judge_answers_both_rubrics_and_the_question_about_claims(project):
    with (provider := Provider({"m": reference(project.listing()), "j": scripts.judge})).in_thread():
        body = served(provider, "m") + '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"\n'
        assert project.write(body).run() == 0
        assert project.write(body + "claims = true").cli("plan", project.campaign) == 0
        assert "claims was" in project.out
        assert project.cli("regrade", project.output) == 0
    assert {(trial.status, trial.claims) for trial in project.trials()} == {("pass", ())}
