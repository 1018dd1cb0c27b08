"""Importing upstream's tool servers into this process, and leaving no trace of it in `sys.modules`.

A tool counts as writing if its code can change a table. Eight consulting tools read or write according to an `action`
argument, and always count.
"""

import importlib
import inspect
import logging
import re
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from engine.errors import InputError
from engine.suites.importing import importing
from engine.suites.thinkingbox.checkout import PACKAGE, RESTORE
from engine.suites.thinkingbox.policy import Typesense

NOW = datetime(2025, 10, 1, 13, tzinfo=UTC)
"""The time that every scenario's prompt states."""

_CLOCK_READERS = ("check_warranty_coverage", "get_promotion_details")
_WRITE = re.compile(r"\bdb\.(create|update|delete|bulk_)")


@dataclass(frozen=True)
class ToolServer:
    """One scenario's tools and initial data."""

    system: Any  # upstream's SandboxToolsSystem; only ever copied
    writers: frozenset[str]  # the tools whose code can change a table
    unstable: Callable[[type], list[str]]  # the fields of a table's class that upstream never compares
    state_hash: Callable[[Any], str]  # upstream's own, of a database


@cache
def import_server(folder: Path, scenario: str, code_digest: str) -> ToolServer:
    """`code_digest` keeps the cache from answering for a checkout that has changed."""
    _silence_logs()
    try:
        with importing(folder, PACKAGE, _stand_ins()):
            system = importlib.import_module(f"{PACKAGE}.mcp_{scenario}").sandbox_system
            core = importlib.import_module(f"{PACKAGE}.utils.sandbox_tools_system")
            hashing = importlib.import_module(f"{PACKAGE}.utils.db_utils")
            modules = {name: sys.modules[type(tool).__module__] for name, tool in system._tool_map.items()}
            writers = frozenset(name for name, module in modules.items() if _WRITE.search(inspect.getsource(module)))
            vars(core)["_g_typesense"] = Typesense()
            for name in modules.keys() & _CLOCK_READERS:
                vars(modules[name])["datetime"] = _PinnedClock
            return ToolServer(system, writers, core.UnstableField.extract_names, hashing.calculate_database_hash)
    except Exception as error:
        problem = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"The {scenario} tools in {folder} can't be imported ({problem}). {RESTORE}") from None


def run_without_loop(call: Coroutine[Any, Any, Any]) -> Any:
    """Run one of upstream's tools, which are declared async but never wait, without an event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        return done.value
    call.close()
    raise NotImplementedError("A ThinkingBox-Bench tool waited for something, which none in the release does.")


class _PinnedClock(datetime):
    @classmethod
    def now(cls, tz: tzinfo | None = None) -> Self:
        return cls.fromtimestamp(NOW.timestamp(), tz)


class _FastMcpStub:
    """Takes the place of the fastmcp classes that the servers use to publish their tools."""

    def __init__(self, *_: object, **__: object) -> None: ...

    def add_tool(self, _: object) -> None: ...

    def tool(self, **_: object) -> Callable[[object], object]:
        return lambda function: function


def _stand_ins() -> dict[str, ModuleType]:
    names = "fastmcp", "fastmcp.server.tasks.config", "fastmcp.tools.function_tool", "typesense"
    modules = {name: ModuleType(name) for name in names}
    for module in modules.values():
        vars(module).update(FastMCP=_FastMcpStub, TaskConfig=_FastMcpStub, FunctionTool=_FastMcpStub)
    return modules


def _silence_logs() -> None:
    """Upstream logs a traceback for each call that an agent gets wrong."""
    logger = logging.getLogger(PACKAGE)
    logger.setLevel(logging.CRITICAL)
    logger.handlers, logger.propagate = [logging.NullHandler()], False
