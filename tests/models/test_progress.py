"""What the person who runs a campaign sees of a provider's troubles."""

import itertools
import subprocess
import sys

from benchmarks.provider import Provider
from tests.models.calling import greet

HURRIED = (
    "import runpy; from engine.running import progress; progress._PLAIN_SECONDS = 0.05;"
    "runpy.run_module('engine', run_name='__main__')"
)
CAMPAIGN = """
repeats = 1
workers = 1
output = "run"
suites = [{{ kind = "bundled", include = ["retail/*"] }}]
endpoints.local.base_url = "{url}"
models = [{{ name = "m", endpoint = "local", model = "m" }}]
user.scripted = true
judge.skip = true
"""


def test_retries_are_counted_in_the_progress_lines(tmp_path):
    with Provider(greet, upcoming=["server", "rate_limit", "stall"]).in_thread() as provider:
        (tmp_path / "campaign.toml").write_text(CAMPAIGN.format(url=provider.url))
        command = [sys.executable, "-c", HURRIED, "campaign.toml"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
            try:
                assert any(", 2 retried" in line for line in itertools.islice(run.stderr, 1000))
            finally:
                run.kill()
