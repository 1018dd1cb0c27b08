import json

import pytest

from engine.records.run import Run
from tests.importers.sources import figures, imported, published, records, simulation, tau2


@pytest.mark.parametrize(("domain", "passed", "trials"), [("airline", 10, 20), ("retail", 34, 40), ("telecom", 18, 40)])
def test_published_results_keep_their_scores_and_costs(project, domain, passed, trials):
    model = published(project, f"tau2/gpt-4.1-{domain}.json")
    assert (model["name"], model["passed"], model["trials"], model["errors"]) == ("gpt-4.1", passed, trials, 0)
    assert model["cost_usd"] > model["other_cost_usd"]["user"] > 0


@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_with_few_keys_is_read_whether_or_not_it_is_indented(project, indent):
    bare = {"task_id": "0", "reward_info": {"reward": 1.0}, "messages": [{"role": "user", "content": "Hello"}]}
    assert imported(project, json.dumps({"info": {}, "tasks": [], "simulations": [bare]}, indent=indent)) == 0
    assert [(trial.model, trial.status) for trial in project.trials()] == [("agent", "pass")]


def test_costs_are_kept_and_the_users_calls_are_not_the_agents(project):
    assert imported(project, tau2(simulation(), simulation(repeat=1))) == 0
    model, (trial, detail) = figures(project), records(project)[0]
    assert (model["name"], model["cost_usd"], model["other_cost_usd"]["user"]) == ("their-model", 0.5, 0.25)
    assert (trial.task, trial.turns, trial.tool_calls, trial.agent.tokens) == ("tau2/airline/0", 2, 1, 110)
    assert [(each.call, each.error) for each in detail.messages if each.role == "tool"] == [(1, True), (2, False)]
    assert detail.messages[2].calls[0].arguments == '{"bags":3.0}'
    assert project.cli("export", project.output, "--format", "sft", "--output", project.folder / "sft.jsonl") == 2
    assert "evaluation only" in project.err


def test_a_cost_of_zero_is_unknown(project):
    imported(project, tau2(simulation(agent_cost=0.0)))
    assert figures(project)["cost_usd"] is None


def test_the_folder_form_is_read_by_either_name_and_must_hold_what_it_lists(project):
    folder, rows = project.folder / "results", [simulation(), simulation(repeat=1)]
    (folder / "simulations").mkdir(parents=True)
    (folder / "results.json").write_text(tau2(simulations=None, simulation_index=[{"id": row["id"]} for row in rows]))
    for row in rows:
        assert project.cli("import", folder, "--output", project.output) == 2
        assert "0-1.json" in project.err
        (folder / f"simulations/{row['id']}.json").write_text(json.dumps(row, indent=2))
    for name, path in ("a", folder), ("b", folder / "results.json"):
        assert project.cli("import", path, "--output", project.folder / name) == 0
        assert [trial.repeat for trial in project.trials(project.folder / name)] == [0, 1]
    (folder / "simulations/stray.json").write_text(json.dumps(simulation(task="of_another_run")))
    assert project.cli("import", folder, "--output", project.output) == 2
    assert "stray.json" in project.err


def test_findings_come_only_from_the_checks_that_count(project):
    checks = {
        "reward": 0.0,
        "db_check": {"db_match": False},
        "env_assertions": [{"env_assertion": {"func_name": "assert_on", "arguments": {}}, "met": False}],
        "action_checks": [{"action": {"name": "pay", "arguments": {"id": 7}}, "action_match": False}],
        "communicate_checks": [{"info": "42", "met": False}, {"info": "7", "met": True}],
        "nl_assertions": [{"nl_assertion": "It is polite.", "met": False}],
    }
    bases = ["DB", "ENV_ASSERTION", "ACTION", "COMMUNICATE", "NL_ASSERTION"]
    rows = [simulation(repeat=n, reward_info=checks | {"reward_basis": [basis]}) for n, basis in enumerate(bases)]
    imported(project, tau2(*rows))
    assert [[finding.text for finding in detail.findings] for _, detail in records(project)] == [
        ["the database is not the one that the expected actions leave"],
        ["assert_on {} is not met"],
        ['no call matches pay {"id":7}'],
        ['the agent never said "42"'],
        ["the judge did not accept: It is polite."],
    ]


def test_a_limit_is_a_failure_and_a_trial_with_no_reward_is_an_error(project):
    rows = [
        simulation(repeat=0, termination_reason="max_steps", reward_info={"reward": 0.0}),
        simulation(repeat=1, termination_reason="infrastructure_error", reward_info={"reward": 0.0}),
        simulation(repeat=2, reward_info=None, messages=None),
    ]
    imported(project, tau2(*rows, tasks=[{"id": "0"}, {"id": "never run"}]))
    outcomes = [(trial.status, trial.ending) for trial in project.trials()]
    assert outcomes == [("fail", "step_limit"), ("error", "error"), ("error", "error")]
    assert "fewer than 3 trials for 1 of its 2 tasks" in Run(project.output).manifest.notes[0]
