import re

import pytest

from benchmarks import varied
from benchmarks.provider import Provider, judge
from engine.config import estimate
from engine.config.campaign import load_campaign
from engine.records.run import Run
from tests.project import OFFLINE, served, simulated

ROLES = "".join(
    f'[{role}]\nendpoint = "local"\nmodel = "{role}"\nprice = {{ input = 100, output = 100 }}\n'
    for role in ("user", "judge")
)


def spent(project):
    return sum(total.known_usd for total in Run(project.output).spend().values())


def line(project, start):
    return next(each for each in project.out.splitlines() if each.startswith(start))


def test_a_pilot_replaces_the_rough_estimate_and_its_trials_are_not_run_again(project):
    varied.write_suite(project.folder / "varied", 30, 0, None)
    models = varied.VariedModels(0, pace=0)
    with Provider({"m": models.agent, "user": models.user, "judge": judge}, delay=0.002).in_thread() as provider:
        body = served(provider, "m", more="price = { input = 300, output = 1500 }", endpoint="connections = 1") + ROLES
        project.write(body, "repeats = 5", '[[suites]]\npath = "varied"\n')
        assert project.cli("plan", project.campaign) == 0
        assert "Rough, and perhaps 3.5 times too high or too low" in project.out
        assert f"statecheck {project.campaign} --pilot 13" in project.out  # the least that reaches ten tasks

        assert project.run("--pilot", "40%") == 0
        assert all(trial.user.ms >= trial.user.calls for trial in project.trials() if trial.user)
        assert project.cli("plan", project.campaign) == 0
        assert "holds 60 graded trials" in project.out
        assert "Rough" not in project.out
        assert line(project, "total").split()[1] == "90"
        assert line(project, "Time:").endswith('set by the connections of endpoint "local".')
        assert line(project, "adaptive = true would save about")
        assert line(project, "Two models")
        likely, low, high = (float(n.replace(",", "")) for n in re.findall(r"\$([\d,.]+)", line(project, "Cost:")))

        assert project.run() == 0
    assert len(project.history()) == 150
    assert low < likely < high
    assert likely == pytest.approx(spent(project), rel=0.25)
    assert project.cli("plan", project.campaign) == 0
    assert "Nothing is left to run." in project.out


def test_trials_of_a_model_that_has_since_changed_are_not_learned_from(project):
    assert project.run("--repeats", "1") == 0
    project.edit("campaign.toml", "perfect", "flaky")
    assert project.cli("plan", project.campaign) == 0
    assert "This plan is for a fresh run" in project.err
    assert "no trial has been measured: sim." in project.out
    assert project.cli(*line(project, "To measure").partition("statecheck ")[2].split()) == 0
    assert project.cli("plan", project.campaign) == 0
    assert "To measure" not in project.out


def test_a_run_in_another_folder_can_be_named_and_a_short_budget_is_pointed_out(project):
    assert project.run("--repeats", "1", "--output", project.folder / "other") == 0
    project.write(simulated(), "repeats = 2000\nbudget_usd = 0.5")
    assert project.cli("plan", project.campaign, "--output", project.folder / "other") == 0
    assert "holds 3 graded trials" in project.out
    assert line(project, "budget_usd = 0.5 would pay for about")


def test_the_estimate_reads_the_prompt_from_the_cache_and_uses_the_tier_that_is_asked_for(project):
    entry = '[[models]]\nname = "{}"\nendpoint = "openai"\nmodel = "gpt-5.4"\nparams = {{ service_tier = "{}" }}\n'
    project.write(entry.format("usual", "default") + entry.format("flex", "flex") + OFFLINE)
    selection = load_campaign(project.campaign).select()
    config, case, (usual, flex) = selection.config, selection.cases["shop/late"], selection.agents.values()
    _, first_call = next(estimate.calls(config, usual, case))
    assert first_call.cached_input == estimate.prefix_tokens(case.backend)
    assert estimate.trial_usd(config, flex, case) == pytest.approx(
        estimate.trial_usd(config, usual, case) / 2, rel=0.02
    )


@pytest.mark.parametrize("flags", [[], ["--repeats", "1"]])
def test_a_plan_says_what_a_resume_would_refuse_until_the_run_is_regraded(project, flags):
    assert project.run(*flags) == 0
    project.edit("tasks/shop/late.toml", "reply =", 'must_say = ["sorry"]\nreply =')
    assert project.run() == 2
    refusal = project.err
    assert project.cli("plan", project.campaign) == 0
    assert project.out.endswith(refusal)
    assert "It needs a regrade" in project.out
    assert "Nothing is left" not in project.out
    assert project.cli("regrade", project.output) == 0
    assert project.cli("plan", project.campaign) == 0
    assert "regrade" not in project.out.replace(str(project.folder), "")
