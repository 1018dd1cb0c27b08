"""The project's own Python files that some files import, directly or not.

They are found by reading the code, so an import inside a function counts whether or not it has run.
"""

import ast
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_ENGINE = Path(__file__).parents[1]
_PROJECT_MARKERS = (".git", "pyproject.toml")
_MODULE_IN_STRING = re.compile(r"\w+(\.\w+)+(?=(:\w+)?$)", re.ASCII)  # such as "mysite.settings" or "shop.api:app"


class Module(NamedTuple):
    root: Path  # the folder that it is imported from
    file: Path


def project_modules(files: Collection[Path]) -> set[Module]:
    """The files themselves are among them. Installed libraries are not followed."""
    starts = {file.resolve() for file in files}
    found: set[Module] = set()
    for start in sorted(starts):
        finder = _Finder(start, starts)
        waiting = [Module(_package_root(start), start)]
        while waiting:
            module = waiting.pop()
            if module not in found and not _is_library(module.file):
                found.add(module)
                waiting += finder.imported_by(module)
    return found


class _Finder:
    """Looks in the folders from a file's own up to its project's, and then wherever Python would."""

    def __init__(self, start: Path, starts: Collection[Path]) -> None:
        self._starts = starts
        self._roots: list[Path] = []
        for folder in start.parents:
            self._roots += [folder, folder / "src"]
            if any((folder / marker).exists() for marker in _PROJECT_MARKERS):
                break
        self._found: dict[str, list[Module]] = {}

    def imported_by(self, module: Module) -> Iterator[Module]:
        try:
            tree = ast.parse(module.file.read_bytes())
        except (SyntaxError, ValueError, OSError):
            return  # importing it gives the better message
        for node in ast.walk(tree):
            match node:
                case ast.Import():
                    for alias in node.names:
                        yield from self._absolute(alias.name)
                case ast.ImportFrom():
                    names = [f"{node.module}.{alias.name}" if node.module else alias.name for alias in node.names]
                    for name in names:
                        yield from _relative(module, node.level, name) if node.level else self._absolute(name)
                case ast.Constant(value=str(text)) if len(text) < 200 and (named := _MODULE_IN_STRING.match(text)):
                    modules = self._absolute(named[0])
                    if len(modules) > 1:  # or else "config.json" would name config.py
                        yield from modules

    def _absolute(self, name: str) -> list[Module]:
        """The modules that importing a name runs, from the root that holds the most of them."""
        parts = name.split(".")
        if name not in self._found and parts[0] not in sys.stdlib_module_names:
            self._found[name] = self._best([*self._roots, *_importable_roots(parts[0])], parts)
        return self._found.get(name, [])

    def _best(self, roots: Sequence[Path], parts: Sequence[str]) -> list[Module]:
        # A backend's folder may have the same name as the app's package, and is not what `import shop.tools` means.
        choices = [[Module(root, f) for f in _files(root, parts) if f not in self._starts] for root in roots]
        return max(choices, key=len, default=[])


def _relative(module: Module, level: int, name: str) -> list[Module]:
    package = module.file.parents[min(level, len(module.file.parents)) - 1]
    files = [package / "__init__.py", *_files(package, name.split("."))]
    return [Module(module.root, file) for file in files if file.is_file()]


def _files(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Each package's `__init__.py` along a dotted name, and the module that it leads to."""
    for part in parts:
        if (folder / part / "__init__.py").is_file():
            yield folder / part / "__init__.py"
        elif (folder / f"{part}.py").is_file():
            yield folder / f"{part}.py"
            return
        folder /= part


def _importable_roots(name: str) -> list[Path]:
    """By `sys.path` and editable installs. Not by `importlib.util.find_spec`, which goes by what has been imported."""
    for finder in sys.meta_path:
        if spec := finder.find_spec(name, None):
            places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
            return [Path(place).parent.resolve() for place in places]
    return []


def _package_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _is_library(file: Path) -> bool:
    installed = "site-packages" in file.parts or "dist-packages" in file.parts
    return installed or file.is_relative_to(_ENGINE) or file.is_relative_to(sysconfig.get_path("stdlib"))
