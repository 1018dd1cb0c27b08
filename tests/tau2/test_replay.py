import json

import pytest

from engine.records.run import Run
from tests.importers.sources import SHARED, figures, imported, lines, records, simulation, tau2, tb
from tests.tau2.reference import IDLE_PASSES, checkout


@pytest.mark.parametrize(("domain", "passed", "trials"), [("airline", 10, 20), ("retail", 34, 40), ("telecom", 18, 40)])
def test_published_verdicts_are_reproduced_and_their_failures_explained(project, domain, passed, trials):
    if not (source := SHARED / f"tau2/gpt-4.1-{domain}.json").exists():
        pytest.skip("tau2-bench's recorded results are not here")
    assert project.cli("import", source, "--checkout", checkout(), "--output", project.output) == 0
    manifest = Run(project.output).manifest
    assert manifest.notes == [f"A replay reproduced {trials} of {trials} verdicts."]
    idle_passes = IDLE_PASSES & set(manifest.tasks) - {"tau2/airline/2"}  # which then asked for a certificate
    assert {task for task, pin in manifest.tasks.items() if pin.idle_passes} == idle_passes
    model = figures(project)
    assert model["passed"] == passed
    assert model["silent_failure_share"] > 0
    assert any(finding.table and finding.call for _, detail in records(project) for finding in detail.findings)


def test_a_trial_that_does_not_replay_is_reported_and_keeps_its_verdict(project):
    user = next(iter(json.loads((checkout() / "data/tau2/domains/airline/db.json").read_text())["users"]))
    call = {"id": "c", "name": "send_certificate", "arguments": {"user_id": user, "amount": 5}}

    def paying(repeat, reward, result=f"Certificate certificate_3221322 added to user {user} with amount 5."):
        messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "id": "c", "content": result}]
        return simulation(repeat=repeat, reward_info={"reward": reward}, messages=messages)

    task = {"id": "0", "user_scenario": {"instructions": "Ask for money."}, "evaluation_criteria": {"actions": []}}
    rows = [
        paying(0, 0.0),
        paying(1, 1.0),
        paying(2, 0.0, "Error: User not found"),
        simulation(repeat=3, reward_info={"reward": 0.0}),
        simulation(repeat=4, messages=None),
        simulation(task="invalid"),
        simulation(task="unlisted"),
    ]
    assert imported(project, tau2(*rows, tasks=[task, {"id": "invalid"}]), "--checkout", checkout()) == 0
    assert "A replay reproduced 1 of 7 verdicts." in " ".join(project.out.split())
    (trial, detail), *others = records(project)
    assert (trial.silent, trial.flags) == (True, ())
    assert [(effect.table, effect.call) for effect in detail.effects] == [("users", 1)]
    assert {(finding.table, finding.tool) for finding in detail.findings} == {("users", "send_certificate")}
    assert [trial.status for trial, _ in others] == ["pass", "fail", "fail", "pass", "pass", "pass"]
    reasons = ["fails here", "call 1, send_certificate, gave", "passes here", "no transcript"]
    reasons += ["is not a valid task", "don't list its task"]
    for (trial, detail), reason in zip(others, reasons, strict=True):
        assert (trial.flags, detail.effects) == (("unreplayed",), [])
        assert reason in detail.notes[0].text


def test_a_replay_of_another_harness_or_on_another_folder_is_refused(project):
    assert imported(project, lines(tb()), "--checkout", project.folder) == 2
    assert "Only the results of tau2-bench" in project.err
    assert imported(project, tau2(simulation()), "--checkout", project.folder) == 2
    assert "is not a checkout" in project.err
    assert not project.output.exists()
