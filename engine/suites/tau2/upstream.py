"""Importing upstream's domains. Its top level would load litellm, which takes seconds, and read a `.env` file."""

import importlib
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from engine.errors import InputError
from engine.suites.importing import importing

RESTORE = "Check out the tag v1.0.1 of https://github.com/sierra-research/tau2-bench, with all of its files."

_NEEDED = ("addict", "docstring_parser", "pydantic", "toml", "yaml")
_MODULES = (
    "data_model.tasks",
    "domains.airline.environment",
    "domains.retail.environment",
    "domains.telecom.environment",
    "domains.telecom.tools",
    "domains.banking_knowledge.environment",
    "domains.banking_knowledge.retrieval",
)


@cache
def import_upstream(checkout: Path, code_digest: str) -> dict[str, Any]:
    """Its modules, by their names within the package. `code_digest` keeps the cache from giving stale ones."""
    if missing := [module for module in _NEEDED if find_spec(module) is None]:
        raise InputError(
            f'kind = "tau2" needs {", ".join(missing)}, which Python can\'t find. Run: pip install "statecheck[tau2]"'
        )
    try:
        with (
            importing(checkout / "src", "tau2", _stand_ins(checkout)),
            patch.dict(os.environ, TAU2_DATA_DIR=str(checkout / "data")),
        ):
            return {name: importlib.import_module(f"tau2.{name}") for name in _MODULES}
    except Exception as error:
        problem = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"The domains in {checkout} can't be imported ({problem}). {RESTORE}") from None


def _stand_ins(checkout: Path) -> dict[str, ModuleType]:
    silent = SimpleNamespace(debug=_ignore, info=_ignore, warning=_ignore, error=_ignore)
    contents: dict[str, dict[str, Any]] = {
        "tau2": {"__path__": [str(checkout / "src" / "tau2")]},
        "tau2.knowledge.embeddings_cache": {"get_cached_docs": _ignore, "set_cached_docs": _ignore},
        "loguru": {"logger": silent},
        "deepdiff": {"DeepDiff": _ignore},
        "dotenv": {"load_dotenv": _ignore},
    }
    modules = {name: ModuleType(name) for name in contents}
    for name, module in modules.items():
        vars(module).update(contents[name])
    return modules


def _ignore(*_: object, **__: object) -> None: ...
