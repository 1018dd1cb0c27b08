import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from engine.report.gate.history import record
from engine.running.loop import run_loop

EXAMPLE = Path(__file__).parents[2] / "examples" / "nightly"


def night(folder):
    """The job's own commands, in a checkout that has nothing of earlier nights but `kept`."""
    shutil.rmtree(folder / "runs", ignore_errors=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "RENEW": "", "GITHUB_STEP_SUMMARY": "summary.md"}
    steps = yaml.safe_load((EXAMPLE / "nightly.yml").read_text())["jobs"]["replay"]["steps"]
    return {
        step["name"]: subprocess.run(["bash", "-ec", step["run"]], cwd=folder, env=env, capture_output=True, text=True)
        for step in steps
        if "run" in step and step["name"] != "Install"
    }


def test_the_job_keeps_its_baseline_and_history_and_catches_a_regression(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    first = night(tmp_path)
    assert {name: step.returncode for name, step in first.items()} == {"Replay": 0, "Gate": 0, "Report": 0}
    assert "Keeps human approval" in first["Gate"].stdout
    baseline = (tmp_path / "kept/baseline/manifest.json").read_bytes()

    campaign = tmp_path / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("reach = 1.0", "reach = 0.0"))
    second = night(tmp_path)
    assert {name: step.returncode for name, step in second.items()} == {"Replay": 0, "Gate": 1, "Report": 0}
    assert "FAIL  regression against the baseline: pass@1 changed by -" in second["Gate"].stdout
    assert (tmp_path / "kept/baseline/manifest.json").read_bytes() == baseline
    assert len(run_loop(record, tmp_path / "kept/history.db", [])) == 2
    assert all((tmp_path / name).stat().st_size for name in ("gate.xml", "report.html", "summary.md"))
