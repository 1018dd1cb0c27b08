"""Functions and classes that a campaign or a task names, and the hash that pins them."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.files.text import read_text
from engine.records.values import digest
from engine.sandbox.modules import import_file


def load_function(name: str, folder: Path, where: str) -> Callable[..., Any]:
    """From `file.py:function`, or `package.module:function`."""
    module_name, _, attribute = name.rpartition(":")
    if not module_name or not attribute:
        raise InputError(f'{where} must read "file.py:function" or "package.module:function", not "{name}".')
    path = folder / module_name
    home = str((path.parent if path.suffix == ".py" else folder).resolve())
    if home not in sys.path and not module_name.startswith("engine."):
        sys.path.append(home)  # so that it can import its neighbours, as it could if it were run
    if path.suffix == ".py":
        if not path.is_file():
            raise InputError(f"{where}: there is no file {path}. Paths are relative to the campaign file.")
        module = import_file(path, file_digest(path))
    else:
        try:
            module = importlib.import_module(module_name)
        except Exception as error:
            raise InputError(f"{where}: {module_name} can't be imported: {type(error).__name__}: {error}") from None
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(function):
        raise InputError(f'{where}: {module_name} has no function "{attribute}".')
    return function


def file_named(name: str, folder: Path) -> Path:
    """The file behind a name that `load_function` has loaded."""
    module_name = name.rpartition(":")[0]
    if module_name.endswith(".py"):
        return folder / module_name
    return Path(inspect.getfile(importlib.import_module(module_name)))


def function_file(function: Callable[..., Any]) -> Path:
    return Path(inspect.getfile(inspect.unwrap(function)))


def function_digest(function: Callable[..., Any], where: str) -> str:
    try:
        return file_digest(function_file(function))
    except (TypeError, InputError):
        raise InputError(f"{where}: its code can't be read, so it can't be pinned. Declare a version.") from None


def file_digest(path: Path) -> str:
    return digest(sorted(sources(path).values()))


def sources(path: Path) -> dict[Path, str]:
    """A Python file, and the files in or below its folder that it imports, directly or not."""
    texts: dict[Path, str] = {}
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) not in texts:
            texts[file] = read_text(file)
            waiting += _imported(texts[file], {path.parent, file.parent})
    return texts


def _imported(source: str, folders: set[Path]) -> list[Path]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []  # importing it gives the better message
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names += [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
    stems = [folder.joinpath(*name.split(".")) for folder in folders for name in names if name]
    return [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
