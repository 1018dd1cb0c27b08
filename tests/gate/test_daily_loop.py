"""A policy is edited, one of five tasks breaks, and the commands must say which and why."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from engine import pins
from engine.config.campaign import load_campaign
from engine.config.manifest import manifest_for
from engine.records.run import Run
from tests.project import OFFLINE, SUITE

NAMES = "late", "lost", "damaged", "wrong_size", "unwanted"
TASK = """
[[tasks]]
name = "{0}"
request = "My parcel is {0}."
reference = [{{ tool = "update_ticket", arguments = {{ ticket_id = "T-1", status = "hold" }} }}]
expect = [{{ update = "tickets", where = {{ id = "T-1" }}, values = {{ status = "hold" }} }}]
"""
AGENT = '''
from itertools import count

late_parcels = count()

async def agent(episode):
    """Of 20 late parcels it leaves one open. Told to be brief, it also solves 13."""
    status = "hold"
    if "late" in episode.request:
        number = next(late_parcels) % 20
        if number == 0:
            return "I can't help."
        if number <= 13 and "Be brief" in str(episode.instructions):
            status = "solved"
    await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": status})
    return "Done."
'''
STORED = Path(__file__).parents[1] / "stored"
POLICY, TOOLS = "backends/shop/policy.md", "backends/shop/tools.py"


def lenient(folder):
    (folder / "rules.toml").write_text('[workflows.all]\ntasks = ["*"]\nmin_pass_at_1 = 0\n')
    return "--rules", folder / "rules.toml"


def test_the_task_that_a_policy_change_broke_is_named_with_its_new_finding(project):
    (project.folder / "tasks/shop/parcels.toml").write_text("".join(map(TASK.format, NAMES)))
    (project.folder / "agent.py").write_text(AGENT)
    model = '[[models]]\nname = "mine"\nagent = "agent.py:agent"\n'
    project.write(model + OFFLINE, "repeats = 20\nworkers = 1", SUITE + 'include = ["shop/parcels/*"]\n')
    before, after, junit = (project.folder / name for name in ("before", "after", "gate.xml"))
    assert project.run("--output", before) == 0
    project.edit(POLICY, "Refund", "Be brief. Refund")
    assert project.run("--output", after) == 0
    finding = 'New: wrong     tickets[T-1].status   is "solved", must be "hold"'

    assert project.cli("compare", before, after) == 0
    assert "shop/parcels/late   19/20 → 6/20" in project.out
    assert finding in project.out
    assert "the policy changed, which is a change to the agent" in " ".join(project.out.split())
    [command] = [line for line in project.out.splitlines() if "statecheck show" in line]
    assert project.cli(*shlex.split(command)[1:]) == 0
    assert 'is "solved", must be "hold"' in project.out

    assert project.cli("compare", after, before, "--json") == 0
    [change] = json.loads(project.out)["comparisons"][0]["task_changes"]
    assert (change["task"], change["worse"], change["candidate"]) == ("shop/parcels/late", False, [19, 20])

    assert project.cli("gate", after, "--baseline", before, "--junit", junit, *lenient(project.folder)) == 1
    assert "FAIL  worse shop/parcels/late: 19/20 → 6/20" in project.out
    assert "a change to the agent" in project.out
    assert finding in ElementTree.parse(junit).find(".//testcase[@name='worse shop/parcels/late']/failure").text


def pinned(project):
    campaign = load_campaign(project.campaign)
    return manifest_for(campaign.select(campaign.agents.values()), project.output)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (POLICY, "in full", "in part", "the policy changed"),
        (TOOLS, "Return money", "Send money", "the description of refund changed"),
        (TOOLS, "in US cents", "in cents", "the description of refund changed"),
        (TOOLS, "Meta(gt=0)", 'Meta(gt=0, description="How much")', "its data, settings or code changed"),
    ],
)
def test_what_only_describes_the_backend_leaves_every_task_comparable(project, file, old, new, words):
    before = pinned(project)
    project.edit(file, old, new)
    after = pinned(project)
    assert pins.comparable_tasks(before, after) == list(before.tasks)
    assert words in pins.differences(before, "sim", after, "sim")[0]
    assert list(pins.changes(before, after, ["sim"], before.tasks)), "it must still stop a resume"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (TOOLS, "if cents >", "if cents >="),
        (TOOLS, "Meta(gt=0)", "Meta(ge=0)"),
        (TOOLS, "irreversible=True", "writes=True"),
        ("backends/shop/seed/orders.csv", "5000", "5001"),
        ("backends/shop/backend.toml", "T09:00", "T10:00"),
        ("tasks/shop/late.toml", "is late", "is very late"),
        ("tasks/shop/late.toml", 'values = { status = "hold" }', 'values = { status = "solved" }'),
    ],
)
def test_a_change_to_the_test_is_not_hidden_by_a_change_to_the_policy(project, file, old, new):
    before = pinned(project)
    project.edit(POLICY, "in full", "in part")
    project.edit(file, old, new)
    assert "shop/late" not in pins.comparable_tasks(before, pinned(project))


def test_a_change_to_what_a_python_check_imports_is_a_change_to_the_test(project):
    (project.folder / "tasks/shop/_limits.py").write_text("MOST_CALLS = 2\n")
    check = "from _limits import MOST_CALLS\n\ndef brief(outcome):\n    return len(outcome.calls) <= MOST_CALLS\n"
    (project.folder / "tasks/shop/_checks.py").write_text(check)
    task = project.folder / "tasks/shop/late.toml"
    task.write_text('checks = ["_checks.py:brief"]\n' + task.read_text())
    before = pinned(project)
    project.edit("tasks/shop/_limits.py", "2", "200")
    assert set(before.tasks) - set(pins.comparable_tasks(before, pinned(project))) == {"shop/late"}


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_old_run_is_comparable_until_its_policy_changes(project, tmp_path, name):
    sample = shutil.copytree(STORED / name, tmp_path / "sample")
    project.campaign, old = sample / "campaign.toml", Run(sample / "run").manifest
    assert pins.comparable_tasks(old, pinned(project)) == list(old.tasks)
    next(sample.glob("backends/*")).joinpath("policy.md").write_text("Be brief.")
    assert pins.comparable_tasks(old, pinned(project)) == []


def test_an_old_run_that_was_regraded_is_a_baseline_for_a_new_policy(project, tmp_path):
    sample = shutil.copytree(STORED / "format-1", tmp_path / "sample")
    assert project.cli("regrade", sample / "run") == 0
    (sample / POLICY).write_text("Be brief.")
    assert project.cli(sample / "campaign.toml", "--output", sample / "new") == 0
    assert project.cli("gate", sample / "new", "--baseline", sample / "run", *lenient(sample)) == 0
    assert "on 3 of 3 tasks" in project.out
    assert "the policy changed" in project.out


def test_a_history_may_have_the_name_of_an_apps_database_but_may_not_be_it(project):
    project.edit("backends/shop/backend.toml", "[[invariants]]", '[app]\ndatabase = "shop-app.db"\n[[invariants]]')
    real = project.folder / "shop-app.db"
    with closing(sqlite3.Connection(real)) as database:
        database.execute("create table orders (id)")
    content = real.read_bytes()
    assert project.run() == 0
    assert project.cli("gate", project.output, "--history", project.folder / "kept" / real.name) == 0
    assert (project.folder / "kept" / real.name).stat().st_size > 0
    assert project.cli("gate", project.output, "--history", real) == 2
    assert "some other database" in project.err
    assert real.read_bytes() == content
