import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["campaign.toml", "examples/bundled-full/campaign.toml"])
def test_the_offline_campaigns_have_twelve_models_on_all_six_domains(project, name):
    assert project.cli("tasks", ROOT / name, "--json") == 0
    assert len({task["domain"] for task in json.loads(project.out)}) == 6
    assert project.cli("plan", ROOT / name) == 0
    assert project.out.startswith("12 models")


def test_the_guard_experiment_reports_each_lift_labelled_simulated(project):
    shutil.copytree(ROOT / "examples/guards", project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    project.edit("campaign.toml", "repeats = 20", "repeats = 3")
    assert project.run() == 0
    title = next(line for line in project.out.splitlines() if "lift" in line.lower())
    assert "simulated" in title
    assert project.cli("report", project.folder / "runs/guards", "--json") == 0
    lifts = json.loads(project.out)["lifts"]
    assert [len(lift["guards"]) for lift in lifts] == [1, 1, 1, 1, 4]
    assert lifts[3]["counts"]["approvals"] > 0
