"""The built package, away from the checkout. Its dependencies are the test environment's, so no network is needed."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
CAMPAIGN = """
repeats = 1
[[suites]]
kind = "bundled"
include = ["retail/courier_exception/*"]
[[models]]
name = "sim"
simulated = "perfect"
"""


def test_the_wheel_adds_one_name_and_carries_the_bundled_suite(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["engine"]
    (tmp_path / "campaign.toml").write_text(CAMPAIGN)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert str(site) in python("-c", "from engine.suites.folder import *; print(bundled_folder())").stdout
    assert "100.0%" in python("-m", "engine", "campaign.toml").stdout
    assert python("-m", "engine", "init", "mine").returncode == 0
