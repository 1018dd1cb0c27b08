"""Importing a benchmark's code from a checkout, and leaving no trace of it in `sys.modules`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


@contextmanager
def importing(folder: Path, package: str, stand_ins: Mapping[str, ModuleType]) -> Iterator[None]:
    """The user's own code may need the real modules, or another checkout, so all is put back afterwards."""

    def take_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name in stand_ins or name.partition(".")[0] == package]
        return {name: sys.modules.pop(name) for name in names}

    displaced, no_bytecode = take_out(), sys.dont_write_bytecode
    sys.modules.update(stand_ins)
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # the checkout is the user's
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(str(folder))
        take_out()
        sys.modules.update(displaced)
