"""Reading TOML and JSON strictly."""

import json
import math
import re
import tomllib
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.files.shapes import convert
from engine.files.text import read_text

__all__ = ["MAX_DEPTH", "convert", "is_deeper_than", "parse_json", "read_json", "read_toml"]

MAX_DEPTH = 64

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# "prompts\new.md" is valid TOML, and holds a newline.
_MANGLED_PATH = re.compile(
    r'^[ \t]*(?:\w+_)?(?:path|output|instructions|file|folder)[ \t]*=[ \t]*"[^"\s\\]+\\[btnfr][^"\s]*"', re.MULTILINE
)
_LONG_KEY = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|{_STRING}|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""", re.MULTILINE
)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if _LONG_KEY.search(text):  # tomllib takes quadratic time over these
        raise _too_deep(path)
    if found := _MANGLED_PATH.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}, line {line}: \\ starts an escape. Write the path with / or in 'single quotes'.")
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if is_deeper_than(document, MAX_DEPTH):
        raise _too_deep(path)
    return document


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, line: int | None = None) -> Any:
    """Parse a whole file, or one `line` of it. Repeated keys and non-finite numbers are refused."""
    where = f"{path}, line {line}" if line else path
    try:
        document = json.loads(text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise _too_deep(where) from None
    except json.JSONDecodeError as error:
        place = f"{path}, line {line or error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON. {error.msg.removesuffix(' at')}.") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if is_deeper_than(document, MAX_DEPTH):
        raise _too_deep(where)
    return document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'an object has the key "{key[:80]}" twice. Keep one.')
        found[key] = value
    return found


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number[:40]} is not a finite number. Write null for a missing value.")
    return value


def is_deeper_than(document: Any, depth: int) -> bool:
    """Whether its objects and lists are nested more than so many levels deep."""
    level = [document]
    for _ in range(depth + 1):
        nested = [node for node in level if isinstance(node, dict | list)]
        if not nested:
            return False
        level = [child for node in nested for child in (node.values() if isinstance(node, dict) else node)]
    return True


def _too_deep(where: Path | str) -> InputError:
    return InputError(f"{where} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
