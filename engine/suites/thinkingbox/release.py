"""Whether a checkout, as it runs here, is still the published benchmark.

Each load replays golden calls: those of 11 tasks if the files are a checked commit's, and otherwise those of all 507.
If the resulting states are not the release's, every report carries a warning.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from engine.records.values import digest
from engine.suites.thinkingbox.case import GoldenCase
from engine.suites.thinkingbox.checkout import Checkout

# By `Checkout.digest`: the commits whose golden states have all been checked, and how they differ from the release.
_CHECKED = {
    "a41c6588d249f449": ("fcaba4c", ""),
    "c37811676f5b8723": ("7d4283c", " Three travel payment tools take amounts as numbers, where the release has text."),
}
_UNCHECKED = ("", " Its tasks, tools or prompts are not those of the release.")
_ALL_GOLDEN = "bcbb469e076c38c9"
_SAMPLED_GOLDEN = "fa5fd53d3cda27f4"
_SAMPLE_EVERY = 50


def provenance(checkout: Checkout, cases: Sequence[GoldenCase]) -> list[str]:
    """Notes on which commit this is, and on any drift from the release."""
    commit, difference = _CHECKED.get(checkout.digest, _UNCHECKED)
    commit = _commit(checkout.path) or commit
    notes = [f"ThinkingBox-Bench v1.0 from thinkingbox-data at {commit or 'an unknown commit'}.{difference}"]
    # Known files need only a sample, for a library that has changed under them: an old pydantic loses writes.
    if checkout.digest in _CHECKED:
        sample, expected = cases[::_SAMPLE_EVERY], _SAMPLED_GOLDEN
    else:
        sample, expected = cases, _ALL_GOLDEN
    if golden_digest(sample) != expected:
        notes.insert(
            0,
            "WARNING: THE GOLDEN STATES DIFFER FROM THOSE OF THINKINGBOX-BENCH v1.0, so these results are not that "
            "benchmark's. Check out the tag thinkingbox-bench-v1.0; if that is what you have, try pydantic 2.14.",
        )
    return notes


def golden_digest(cases: Sequence[GoldenCase]) -> str:
    return digest({case.id: case.golden_sandbox().upstream_hash() for case in cases})


def _commit(path: Path) -> str:
    if not (path / ".git").exists():  # or git would answer for a repository further up
        return ""
    try:
        command = ["git", "-C", str(path), "rev-parse", "--short=7", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
