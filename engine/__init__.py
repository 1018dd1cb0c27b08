"""statecheck: run agents many times, and grade the state they leave.

What is exported here is the public API, and keeps working in every later release. The rest is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.api import assert_dependable, run, run_async
    from engine.checks.custom import Outcome
    from engine.errors import InputError, ProviderError, ToolError
    from engine.grading.expectation import Delete, Insert, Invariant, Match, Payload, Update
    from engine.metrics.figures import Report
    from engine.opening import open as open  # not in __all__, or `from engine import *` would hide the built-in
    from engine.records.transcript import Row
    from engine.sandbox.database import Database
    from engine.sandbox.tool import tool
    from engine.suites.task import Call, Task
    from engine.trial.episode import Episode

__all__ = [
    "Call",
    "Database",
    "Delete",
    "Episode",
    "InputError",
    "Insert",
    "Invariant",
    "Match",
    "Outcome",
    "Payload",
    "ProviderError",
    "Report",
    "Row",
    "Task",
    "ToolError",
    "Update",
    "assert_dependable",
    "run",
    "run_async",
    "tool",
]

# Looked up on first use, so that the command line starts quickly.
_HOMES = {
    "api": ("assert_dependable", "run", "run_async"),
    "checks.custom": ("Outcome",),
    "errors": ("InputError", "ProviderError", "ToolError"),
    "grading.expectation": ("Delete", "Insert", "Invariant", "Match", "Payload", "Update"),
    "metrics.figures": ("Report",),
    "opening": ("open",),
    "records.transcript": ("Row",),
    "sandbox.database": ("Database",),
    "sandbox.tool": ("tool",),
    "suites.task": ("Call", "Task"),
    "trial.episode": ("Episode",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"engine.{home}"), name)
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
