"""Scripts that run under another harness's own Python, and import nothing of this project."""

from pathlib import Path

INSPECT = Path(__file__).with_name("inspect_task.py")
VERIFIERS = Path(__file__).with_name("verifiers_env.py")
