"""Importing a user's Python files by path. Such a file imports its neighbours with `from .name import …`."""

import importlib
import sys
import traceback
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from engine.errors import InputError
from engine.files.text import read_text
from engine.records.values import digest


def code_digest(folder: Path) -> str:
    """A hash of the folder's Python files, however they were saved."""
    return digest({path.name: read_text(path) for path in folder.glob("[!.]*.py")})


def import_file(path: Path, version: str) -> ModuleType:
    """Import a file as part of a private package, so that it can import its neighbours with `from .name import …`.

    Each version of the folder is a package of its own, so a long-lived process never runs stale code.
    """
    if "." in path.stem or path.suffix != ".py":
        raise InputError(f"{path} can't be imported. Rename it to have one dot, and to end in .py.")
    package = f"_statecheck_{digest(str(path.parent.resolve()), version)}"
    if package not in sys.modules:
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(path.parent.resolve())]
        sys.modules[package] = module_from_spec(spec)
        importlib.invalidate_caches()
    # Cached bytecode would litter the folder, and can outlive an edit made within the same second.
    writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f"{package}.{path.stem}")
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise user_code_error(path, error) from None
    finally:
        sys.dont_write_bytecode = writing


def user_code_error(path: Path, error: BaseException) -> InputError:
    """An exception from the user's code, as one line that names the last place in that code."""
    folder = str(path.parent.resolve())
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    own = [f"{name}, line {line}" for name, line in places if name.startswith(folder)]
    return InputError(f"{own[-1] if own else path}: {type(error).__name__}: {error}{_advice(path, error)}")


def _advice(path: Path, error: BaseException) -> str:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing == "statecheck":
        return ". The package is named engine: write `from engine import …`."
    if missing and (path.parent / f"{missing}.py").is_file():
        return f". To import the file beside it, write `from .{missing} import …`."
    return ""


def entry_points(command: list[str], home: Path) -> list[Path]:
    """The Python files that a command names, as in `server.py`, `-m shop` or `shop.main:app`."""
    modules = [word.partition(":")[0] for word in command if 0 < len(word) < 200]
    paths = [home / module for module in modules if module.endswith(".py")]
    stems = [module if "/" in module else module.replace(".", "/") for module in modules]
    paths += [home / f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py", "/__main__.py")]
    return [path for path in paths if path.is_file()]
