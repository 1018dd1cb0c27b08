import sys

import pytest

from benchmarks.provider import Provider, idle
from tests.project import OFFLINE, SUITE, served, simulated

LOCAL = '[[models]]\nname = "m"\nendpoint = "local"\nmodel = "m"\n'


@pytest.fixture(scope="module")
def provider():
    provider = Provider(idle)
    with provider.in_thread():
        yield provider


@pytest.mark.parametrize(
    ("top", "more", "endpoint", "rest", "complaint"),
    [
        ("repeats = ", "", "", OFFLINE, "line 1"),
        ("repeats = 0", "", "", OFFLINE, "repeats"),
        ("repaets = 2", "", "", OFFLINE, 'Did you mean "repeats"?'),
        ("", 'endpiont = "x"', "", OFFLINE, 'models[0] has an unknown key "endpiont". Did you mean "endpoint"?'),
        ("", "", 'api_key_env = "NO_SUCH_KEY_HERE"', OFFLINE, "NO_SUCH_KEY_HERE"),
        ("", 'instructions = "gone.md"', "", OFFLINE, "gone.md"),
        ("", "", "", "", "what plays the user"),
        ("", "", "", "[user]\nscripted = true", "what judges them"),
        ("", "", "", "[user]\n[judge]", "[user] needs both"),
        ("budget_usd = 5", "", "", OFFLINE, 'no price is known for "m"'),
        ("", 'guards = ["approval"]', "", OFFLINE, "[approver]"),
        ("", 'simulated = "steady"', "", OFFLINE, "has both endpoint and simulated"),
        ("", "", "", OFFLINE + LOCAL, 'repeats the name "m"'),
        ("", "", "", OFFLINE + simulated("gpt-5-like"), "Give it another name"),
        ("", "", "", OFFLINE + simulated("s", '"stedy"'), "steady"),
        ("", "", "", OFFLINE + '[[models]]\nname = "a"\nagent = "gone.py:f"', "no file"),
        ("", "", "", OFFLINE + '[[suites]]\npath = "gone"', "no folder"),
        ("", "", "", OFFLINE + SUITE, "two tasks are called"),
        ("", "", "", OFFLINE + SUITE + 'include = ["shop/lat"]', "selects no task"),
    ],
)
def test_a_bad_campaign_exits_2_with_one_message_before_anything_is_spent(
    project, provider, top, more, endpoint, rest, complaint
):
    assert project.write(served(provider, "m", more=more, endpoint=endpoint) + rest, top).run() == 2
    assert complaint in project.err
    assert (project.out, project.err.count("\n")) == ("", 1)
    assert not project.output.exists()
    assert provider.stats.total.requests == 0


def test_a_missing_file_or_misspelt_command_is_named(project):
    assert project.cli("gone.toml") == 2
    assert "gone.toml" in project.err
    assert project.cli("reprot") == 2
    assert 'Did you mean "report"?' in project.err


def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert project.write(simulated(), 'ray = "auto"').run() == 2
    assert "statecheck[ray]" in project.err


def test_a_folder_of_other_files_is_never_taken_over(project):
    assert project.run("--output", project.folder / "tasks") == 2
    assert not (project.folder / "tasks" / "manifest.json").exists()


def test_plan_spends_nothing_needs_no_key_and_never_calls_an_unknown_price_zero(project, provider):
    endpoint = 'api_key_env = "NO_SUCH_KEY_HERE"\nrpm = 1'
    project.write(served(provider, "m", endpoint=endpoint) + simulated() + OFFLINE, "repeats = 20")
    assert project.cli("plan", project.campaign) == 0
    rows = {line.split()[0]: line for line in project.out.splitlines() if line}
    assert "unknown" in rows["m"]
    assert "$" in rows["sim"]
    assert rows["Time:"] == 'Time: about 5.1 h (87 min to 17.7 h), set by the rpm of endpoint "local".'
    assert "the estimate assumes" in project.out
    assert provider.stats.total.requests == 0
