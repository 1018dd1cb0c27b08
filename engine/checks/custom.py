"""A check that a task names in its `checks`, and that its author wrote in Python."""

from pathlib import Path

from engine.checks.protocol import Check
from engine.errors import InputError
from engine.usercode import load_function


def load_check(name: str, folder: Path, where: str) -> Check:
    kind = load_function(name, folder, where)
    if not (isinstance(kind, type) and Check in kind.__mro__):
        raise InputError(f'{where}: "{name}" is not a subclass of Check.')
    check: Check = kind()
    return check
